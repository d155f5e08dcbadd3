"""What truly happens when a hand takes, sets down or pushes a thing. Nothing here changes a home.

A hand is a 4x4 pose, whose x is the way in and whose fingers close along y, and (3, 2, 3) boxes in that
frame: the finger at +y, the finger at -y, and the palm.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform
from qsr.sim.contact import STRUCTURE, TOLERANCE, Mesh, collision, first_contact, overlap
from qsr.sim.home import Home
from qsr.sim.materials import WHITE
from qsr.sim.objects import HomeObject, upright
from qsr.sim.robot import HEIGHT, RADIUS
from qsr.sim.shapes import box, cylinder
from qsr.sim.space import distances

TRAVEL, LIFT, SEARCH = 0.1, 0.05, 0.05
"""Metres: of the hand's way in, down and out; of a lift; and past a place's height, to find the support."""
_COMPLIANCE = 0.02
_LEAST_BITE, _PAD, _MOST_SLANT = 0.01, 0.004, math.radians(35)
_LONGEST_LIFTED = 1.1
_MOST_TILT, _FOOTING, _UNEVEN, _MOST_DROP = math.radians(10), 0.02, 0.015, 0.6
_PUSH_REACH = 0.15
_UP = np.array([0, 0, 1.0])
_AROUND = np.array([(math.cos(turn), math.sin(turn), 0) for turn in np.arange(8) * math.tau / 8])


class Failed(Exception):
    """The order does not work."""


class Unsafe(Failed):
    """It would do harm."""


class TooWide(Failed):
    pass


class Brushed(Failed):
    pass


class Missed(Failed):
    pass


def pick(home: Home, hand: Floats, boxes: Floats, around: Mesh | None = None) -> tuple[HomeObject, float]:
    """The thing as the fingers have centred it, and their gap. `around` saves finding what is near."""
    around = around or Mesh.of(home).near(hand[:3, 3], 1.0)
    local, swept = around.moved(np.linalg.inv(hand)), _swept(boxes)
    fingers = np.array([boxes[1, 0], boxes[0, 1]])
    owners = local.in_box(fingers)
    between = [thing for thing in home.objects if thing.id in owners and _is_loose(thing)]
    thing = min(between, key=lambda one: float(np.ptp(one.bounds, axis=0).max()), default=None)
    own = local.owners == (thing.id if thing else -1)
    _refuse(home, "the hand", _touched(local.where(~own), np.stack([*swept, fingers])))
    if thing is None:
        raise Missed("the fingers closed on nothing")
    if _touched(local.where(own), swept) is not None:
        raise _bump(thing, local.where(own), boxes)
    high, low = _grip(local.where(own), boxes)
    # It slides on what it stands on, though the hand may lean.
    level = hand[:3, 1] * (1, 1, 0)
    slide = -(high + low) / 2 * level / max(level @ level, 0.25)
    _refuse_a_load(home, thing)
    others, name = around.where(~own), f"the {thing.label}"
    beside = others.where(others.owners != thing.support)
    _refuse(home, name, collision(Mesh(thing.triangles), beside, slide))
    thing = replace(thing, pose=upright(slide) @ thing.pose)
    _refuse(home, name, collision(Mesh(thing.triangles), others, LIFT * _UP))
    _refuse(home, "the hand", collision(_hand_mesh(hand, boxes[2:]), others, LIFT * _UP))
    return thing, high - low


def place(home: Home, thing: HomeObject, hand: Floats, closed: Floats, opened: Floats) -> HomeObject:
    """The thing at rest. It comes with the pose that it has when the hand is at `hand`."""
    name, down = f"the {thing.label}", -(TRAVEL + SEARCH) * _UP
    if thing.pose[2, 2] < math.cos(_MOST_TILT):
        raise Unsafe(f"{name} would topple, since it is not upright")
    around = Mesh.of(home).near(thing.bounds, 1.0)
    carried, fist = Mesh(thing.triangles + TRAVEL * _UP), _hand_mesh(hand, closed).shifted(TRAVEL * _UP)
    _refuse(home, name, overlap(carried, around))
    _refuse(home, "the hand", overlap(fist, around))
    share, under = first_contact(carried, around, down)
    rise = TRAVEL + min(share, 1) * down[2]
    if rise > SEARCH:
        _refuse(home, name, under)
    if math.isinf(share):
        # Over a container's rim the hand may find it first, and stop there.
        rise = min(TRAVEL + min(first_contact(fist, around, down)[0], 1) * down[2], 0)
    _refuse(home, "the hand", collision(fist, around, (rise - TRAVEL) * _UP))
    to_hand, leaving = np.linalg.inv(upright(rise * _UP) @ hand), _swept(opened)
    _refuse(home, "the opening hand", _touched(around.moved(to_hand), leaving))
    if dropped := math.isinf(share):
        share, under = first_contact(Mesh(thing.triangles + rise * _UP), around, -_MOST_DROP * _UP)
        if math.isinf(share):
            raise Unsafe(f"{name} would fall")
        rise -= share * _MOST_DROP
    thing = replace(thing, pose=upright(rise * _UP) @ thing.pose)
    bearer = around.where(around.owners == under)
    if not (under != STRUCTURE and _is_within(thing, bearer)) and (dropped or not _is_borne(thing, bearer)):
        raise Unsafe(f"{name} would {'fall onto' if dropped else 'topple off'} {_name(home, under)}")
    own = Mesh(thing.triangles).moved(to_hand)
    if not dropped and _touched(own, leaving) is not None and not _gives_way(own, opened):
        raise Unsafe(f"the opening hand would knock {name} over")
    return replace(thing, support=under or None, room=_room_of(home, thing))


def push(home: Home, hand: Floats, base: Floats, way: Floats) -> HomeObject:
    """The thing at the end of `way`: (N, 3) level offsets, by which the base at x, y moves too."""
    standing = [thing for thing in home.objects if _on_floor(thing)]
    thing = min(standing, key=lambda one: _distance(one, hand[:3, 3]), default=None)
    if thing is None or _distance(thing, hand[:3, 3]) > _PUSH_REACH:
        raise Missed("there is nothing there to take hold of")
    _refuse_a_load(home, thing)
    others = Mesh.of(home, without=[thing.id])
    others = others.where(others.boxes[:, 1, 2] > 1e-6)
    body = cylinder(WHITE, RADIUS, HEIGHT - 0.03, (base[0], base[1], 0.03)).corners
    for start, end in pairwise([np.zeros(3), *way]):
        for name, corners in ((f"the {thing.label}", thing.triangles), ("the base", body)):
            _refuse(home, name, collision(Mesh(corners + start), others, end - start))
    thing = replace(thing, pose=upright(way[-1]) @ thing.pose)
    return replace(thing, room=_room_of(home, thing))


def _swept(boxes: Floats) -> Floats:
    swept = boxes.copy()
    swept[:, 0, 0] -= TRAVEL
    return swept


def _touched(local: Mesh, boxes: Floats) -> int | None:
    shrink = np.minimum(TOLERANCE, 0.4 * (boxes[:, 1] - boxes[:, 0]))
    cores = np.stack([boxes[:, 0] + shrink, boxes[:, 1] - shrink], axis=1)
    local = local.near(cores, 0)
    return next((min(owners) for core in cores if (owners := local.in_box(core))), None)


def _gives_way(own: Mesh, boxes: Floats) -> bool:
    """Whether the hand would clear the thing if it were off by no more than its compliance."""
    ways = np.vstack([np.eye(3)[1:], -np.eye(3)])
    nudges = _COMPLIANCE * np.vstack([share * ways for share in (0.25, 0.5, 0.75, 1)])
    return any(_touched(own, _swept(boxes) + nudge) is None for nudge in nudges)


def _bump(thing: HomeObject, own: Mesh, boxes: Floats) -> Failed:
    if all(_touched(own, finger[None]) is not None for finger in _swept(boxes)[:2]):
        return TooWide(f"the {thing.label} is wider than the open fingers")
    if _gives_way(own, boxes):
        return Brushed(f"the hand brushed the {thing.label}")
    return Unsafe(f"the hand would knock the {thing.label} over")


def _grip(own: Mesh, boxes: Floats) -> list[float]:
    """The y at which each finger first touches the thing."""
    (root, inner, low), (tip, _, high) = boxes[0]
    xs, zs = (axis.ravel() for axis in np.meshgrid(np.arange(tip, root, -0.002), np.linspace(low, high, 11)))
    rim = (xs == tip) | (zs == low) | (zs == high)
    faces = []
    for side in (1, -1):
        start = side * (inner + TOLERANCE)
        gaps, hit = own.cast(np.column_stack([xs, np.full(len(xs), start), zs]), (0, -side, 0))
        if not (gaps[xs <= tip - _LEAST_BITE] < 2 * abs(start)).any():
            raise Missed("the fingers closed on nothing")
        # What touches the flat of a pad, such as a vase's lip, is pressed squarely whatever its faces are.
        squareness = np.abs(own.normals[hit[gaps <= gaps.min() + _PAD], 1]).max()
        if gaps[rim].min() < gaps.min() + 1e-4 and squareness < math.cos(_MOST_SLANT):
            raise Missed("the fingers slipped off")
        faces.append(float(start - side * gaps.min()))
    return faces


def _hand_mesh(hand: Floats, boxes: Floats) -> Mesh:
    parts = [box(WHITE, tuple(high - low), (*(low + high)[:2] / 2, low[2])) for low, high in boxes]
    return Mesh(np.concatenate([part.corners for part in parts])).moved(hand)


def _foot(thing: HomeObject) -> Floats:
    """The point of its underside below its middle."""
    return np.append(transform(thing.pose, thing.model.bounds.mean(axis=0))[:2], thing.bounds[0, 2])


def _is_borne(thing: HomeObject, bearer: Mesh) -> bool:
    gaps, _ = bearer.cast(_foot(thing) + _FOOTING * _AROUND + _UNEVEN * _UP, -_UP)
    return bool(gaps.max() <= 2 * _UNEVEN)


def _is_within(thing: HomeObject, container: Mesh) -> bool:
    return bool(np.isfinite(container.cast(_foot(thing) + 0.01 * _UP, _AROUND)[0]).all())


def _is_loose(thing: HomeObject) -> bool:
    """Whether a hand may be meant for it. To touch anything else is a collision."""
    small = np.ptp(thing.bounds, axis=0).max() <= _LONGEST_LIFTED and thing.model.surface is None
    return bool(small and (thing.support or _on_floor(thing)))


def _on_floor(thing: HomeObject) -> bool:
    return thing.support is None and bool(thing.bounds[0, 2] < 0.02)


def _distance(thing: HomeObject, point: Floats) -> float:
    """To its own box."""
    local = transform(np.linalg.inv(thing.pose), point)
    return float(np.linalg.norm(local - local.clip(*thing.model.bounds)))


def _room_of(home: Home, thing: HomeObject) -> str:
    return home.rooms[distances(_foot(thing)[:2], [room.bounds for room in home.rooms]).argmin()].name


def _name(home: Home, id: int) -> str:
    return next((f"the {thing.label}" for thing in home.objects if thing.id == id), "a wall or the floor")


def _refuse(home: Home, mover: str, hit: int | None) -> None:
    if hit is not None:
        raise Unsafe(f"{mover} would hit {_name(home, hit)}")


def _refuse_a_load(home: Home, thing: HomeObject) -> None:
    if load := next((other for other in home.objects if other.support == thing.id), None):
        raise Unsafe(f"the {load.label} is on the {thing.label}")
