"""Where two fingers can close on a shape, whatever stands near it: round it, on its rim, or on an edge."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qsr.acting.hand import TIP, Side, hand_frame
from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import Shape
from qsr.geometry.arrays import Floats
from qsr.geometry.fitting import UprightBox
from qsr.geometry.poses import transform

_LEAST_BITE = 0.02
_OVER_SUPPORT = 0.012
_TURNS = 24
_MOST_SLANT = 0.5
_RIM_WALL, _RIM_OPENING = 0.015, 0.07
_RIM_BITES = {0.035: 0.8, 0.05: 0.75, 0.022: 0.65}
"""How far each is trusted: the height of a rim is known only to a voxel."""
_UPRIGHT = 0.15
_EDGE_BITE, _LEAST_SLAB = 0.055, 0.15
_DOWN = np.array([0, 0, -1.0])


@dataclass(frozen=True, eq=False)
class Pinch:
    pose: Floats
    """4x4, from the hand's frame."""
    side: Side
    width: float
    slant: float
    """The tangent of the angle by which the faces are off square."""
    widest: float = math.inf
    """The most that the fingers may open, where one goes inside the thing."""
    trust: float = 1.0
    """Below 1 where the hold rests on a guess at what was not seen."""


def pinches(shape: Shape, robot: RobotSettings) -> Iterator[Pinch]:
    edges = list(_on_an_edge(shape, robot))
    yield from edges
    yield from _on_the_rim(shape, robot)
    # The guess at the far side holds only for what stands upright.
    if not any(abs(edge.pose[2, 1]) > _UPRIGHT for edge in edges):
        ways = _ways_in(UprightBox.around(shape.points), shape, robot)
        yield from filter(None, (_across(shape, robot, *way) for way in ways))


def _ways_in(box: UprightBox, shape: Shape, robot: RobotSettings) -> Iterator[tuple[Side, Floats, float]]:
    """Frames near the object's middle, and how far past each the fingertips may go."""
    heights = _heights(box, shape, robot)
    middle = np.append(shape.round.axis, box.center[2]) if shape.round else box.center
    for step in range(_TURNS):
        level, left = _bearings(box.yaw + step * math.tau / _TURNS)
        for height in heights:
            yield "side", hand_frame(level, left, np.append(middle[:2], height)), TIP
        if step < _TURNS // 2:
            for share in (0, -0.25, 0.25) if step == 0 and not shape.round else (0,):
                frame = hand_frame(_DOWN, left, middle + share * box.size[0] * level)
                yield "above", frame, min(TIP, middle[2] - shape.bottom - _OVER_SUPPORT)
                # A shallow hold, for a thing between lower ones, or one that widens.
                if box.size[2] > 0.08:
                    yield "above", frame, 0.04 - box.size[2] / 2


def _heights(box: UprightBox, shape: Shape, robot: RobotSettings) -> list[float]:
    """Of a level hand."""
    half = max(robot.palm_size[1], robot.finger_size[1]) / 2
    lowest = shape.bottom + _OVER_SUPPORT + half + shape.error / 2
    heights = box.bottom + box.size[2] * np.array([0.35, 0.5, 0.7, 0.85])
    if shape.round:
        # A neck or a waist may be short, so try the narrowest place in each stretch.
        fine = np.arange(box.bottom + 0.15 * box.size[2], box.top, 0.005)
        widths = shape.round.radius_at(fine[:, None] + np.linspace(-0.03, 0.03, 7)).max(axis=1)
        stretches = np.array_split(np.arange(len(fine)), min(len(fine) // 5 + 1, 12))
        heights = fine[[stretch[widths[stretch].argmin()] for stretch in stretches]]
    return [height for height in np.unique(heights.clip(lowest)).tolist() if height < box.top - 0.01]


def _across(shape: Shape, robot: RobotSettings, side: Side, frame: Floats, deepest: float) -> Pinch | None:
    local = (shape.points - frame[:3, 3]) @ frame[:3, :3]
    # Points this far beside the hand count, since the surface between them is not known.
    gap, (x, y, z) = 0.005 + 1.5 * shape.error, local.T
    between = np.abs(z) <= robot.finger_size[1] / 2 + gap
    if not between.any():
        return None
    before_palm = np.abs(z) <= max(robot.palm_size[1], robot.finger_size[1]) / 2 + gap
    tips = min(
        deepest, x[before_palm].min() + robot.finger_length - 0.02 - shape.headroom * (side == "above")
    )
    if tips - x[between].min() < _LEAST_BITE:
        return None
    # What lies just past the tips counts too: on a widening thing they would slip off.
    is_held = between & (x <= tips + (0.05 if side == "side" else 0.01 if shape.round else 0.03))
    held, low, high = local[is_held], y[is_held].min(), y[is_held].max()
    contacts = [held[held[:, 1] < low + 0.006], held[held[:, 1] > high - 0.006]]
    if max(contact[:, 0].min() for contact in contacts) > tips:
        return None
    apart = np.abs(contacts[1].mean(axis=0) - contacts[0].mean(axis=0))
    slant = float(apart[0 if side == "side" else 2] / max(high - low, 0.04))
    pose = frame.copy()
    pose[:3, 3] = transform(frame, np.array([tips - TIP, (low + high) / 2, 0]))
    if shape.round and side == "side" and tips < _LEAST_BITE / 2:
        return None
    if shape.round:
        slant = max(slant, _taper(shape, float(pose[2, 3])))
    return Pinch(pose, side, float(high - low), slant) if slant <= _MOST_SLANT else None


def _taper(shape: Shape, height: float) -> float:
    """The slope of a turned shape where pads at this height touch it first."""
    assert shape.round
    heights = height + np.linspace(-0.02, 0.02, 5)
    touch = heights[shape.round.radius_at(heights).argmax()]
    below, above = shape.round.radius_at(touch + np.array([-0.02, 0.02]))
    # Under a widening the thing hangs safely.
    return float(max(below - above, (above - below) / 2) / 0.04) * 0.8


def _on_the_rim(shape: Shape, robot: RobotSettings) -> Iterator[Pinch]:
    """One finger inside a bowl, a vase or a mug and one outside, leaning as its wall does."""
    if not shape.round or not shape.is_open:
        return
    top = float(shape.round.heights[-1])
    outer, lower = shape.round.radius_at(top - np.array([0, 0.04]))
    lean = float(np.clip(math.atan2(outer - lower, min(0.04, top - float(shape.round.heights[0]))), 0, 0.45))
    handle = shape.points[shape.round.beyond(shape.points) > 0.01]
    for bite, trust in _RIM_BITES.items():
        outer_tip = top - bite * math.cos(lean) - (_RIM_OPENING / 2 + robot.finger_size[0]) * math.sin(lean)
        if outer_tip < shape.bottom + _OVER_SUPPORT or bite > robot.finger_length - 0.02:
            continue
        inner = outer - bite * math.sin(lean)
        # The inner finger's corners must clear the far wall.
        far = math.sqrt(max((inner - shape.error - 0.005) ** 2 - (robot.finger_size[1] / 2) ** 2, 0))
        widest = 2 * (inner + far - robot.finger_size[0])
        for step in range(_TURNS // 2):
            out, _ = _bearings(2 * step * math.tau / _TURNS)
            way_in = math.cos(lean) * _DOWN - math.sin(lean) * out
            closing = math.cos(lean) * out + math.sin(lean) * _DOWN
            edge = np.append(shape.round.axis, top) + outer * out
            pose = hand_frame(way_in, closing, edge + (bite - TIP) * way_in)
            if not (np.linalg.norm(handle - edge, axis=1) < 0.06).any():
                yield Pinch(pose, "above", _RIM_WALL, 0, min(widest, _RIM_OPENING), trust)


def _on_an_edge(shape: Shape, robot: RobotSettings) -> Iterator[Pinch]:
    """On the top or an end of something flat that stands or leans, such as a cushion or a laptop's lid."""
    if shape.round or not len(shape.unseen):
        return
    upper = shape.seen[shape.seen[:, 2] > shape.bottom + 0.05]
    if len(upper) < 20:
        return
    normal = np.linalg.svd(upper - upper.mean(axis=0), full_matrices=False)[2][2]
    if abs(normal[2]) > 0.5:
        return
    along = np.cross(normal, _DOWN) / math.hypot(*normal[:2])
    down = np.cross(along, normal)
    extents = np.ptp(upper @ np.column_stack([along, down, normal]), axis=0)
    if extents[:2].min() < max(_LEAST_SLAB, 1.5 * extents[2]):
        return
    ways: list[tuple[Side, Floats, Floats]] = [
        ("above", down, along),
        ("side", along, down),
        ("side", -along, down),
    ]
    for side, way_in, across in ways:
        for share in (0, -0.2, 0.2):
            frame = hand_frame(way_in, normal, upper.mean(axis=0) + share * np.ptp(upper @ across) * across)
            if pinch := _over_edge(shape, robot, side, frame):
                yield replace(pinch, trust=0.7)


def _over_edge(shape: Shape, robot: RobotSettings, side: Side, frame: Floats) -> Pinch | None:
    """The far side is taken to mirror the near one, about the edge."""
    local = (shape.seen - frame[:3, 3]) @ frame[:3, :3]
    local = local[np.abs(local[:, 2]) <= robot.palm_size[0] / 2]
    if not len(local):
        return None
    first = local[:, 0].min()
    # Only the near half of the edge was seen, so its middle is where the points end.
    edge = local[local[:, 0] < first + 0.025, 1]
    middle = np.quantile(
        edge, 0.8 if np.median(edge) > np.median(local[local[:, 0] < first + 0.12, 1]) else 0.2
    )
    tips = first + min(_EDGE_BITE, robot.finger_length - 0.04)
    width = 2 * float(np.quantile(np.abs(local[local[:, 0] <= tips, 1] - middle), 0.9))
    pose = frame.copy()
    pose[:3, 3] = transform(frame, np.array([tips - TIP, middle, 0]))
    if pose[2, 3] < shape.bottom + _OVER_SUPPORT + max(robot.palm_size):
        return None
    return Pinch(pose, side, max(width, 0.01), 0)


def _bearings(yaw: float) -> tuple[Floats, Floats]:
    return np.array([math.cos(yaw), math.sin(yaw), 0]), np.array([-math.sin(yaw), math.cos(yaw), 0])
