"""Cuts a view into the room's structure, convex pieces of things, and flat things that only colour shows."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Ints, Mask
from qsr.mapping.flat_things import flat_things
from qsr.mapping.surface import Plane, Surface, connected
from qsr.mapping.view import CONTRAST_WEIGHTS

_LEAST_PIXELS = 12
_EDGE_CONTRAST = 12


class Kind(IntEnum):
    SOLID = 0
    TOP = 1
    """A level surface that things could stand on."""
    FLAT = 2
    """A patch of a plane with a colour of its own: a picture, a magazine, a recessed light."""
    FLOOR = 3
    WALL = 4
    CEILING = 5


@dataclass(frozen=True)
class Segments:
    surface: Surface
    labels: Ints
    """A segment number for each pixel; 0 is none."""
    kinds: Ints
    """The `Kind` of each segment number."""
    floor: float | None


def segment(surface: Surface, floor: float | None, known_structure: Floats) -> Segments:
    """`floor` is the height at which the floor was last seen."""
    view = surface.view
    planes = surface.planes(least_area=0.06)
    floor = _floor_height(surface, planes, floor)
    labels, kinds = np.zeros(view.depth.shape, np.int32), [Kind.SOLID]

    def claim(mask: Mask, kind: Kind) -> None:
        labels[mask] = len(kinds)
        kinds.append(kind)

    if floor is not None:
        claim(surface.valid & (np.abs(surface.points[2] - floor) < 0.01 + surface.tolerance), Kind.FLOOR)
    backgrounds: list[Plane] = []
    walls: list[Plane] = []
    for plane in planes:
        kind = _kind_of(plane, surface, floor, known_structure)
        if kind == Kind.WALL and any(_hangs_on(plane, wall) for wall in walls):
            continue
        if kind != Kind.SOLID:
            claim(plane.mask, kind)
        if kind == Kind.WALL:
            walls.append(plane)
            # The same wall, seen between legs and through shelves.
            claim(_of_its_color(connected(surface.lying_in(plane) & (labels == 0)), plane, view.lab), kind)
        if plane.area > 0.25 and kind != Kind.FLOOR:
            backgrounds.append(plane)
    pieces = _convex_pieces(surface, surface.valid & (labels == 0))
    labels = np.where(pieces > 0, pieces + len(kinds) - 1, labels)
    kinds += [Kind.SOLID] * int(pieces.max())
    for mask in flat_things(surface, backgrounds):
        claim(mask, Kind.FLAT)
    return Segments(surface, labels, np.array(kinds), floor)


def _floor_height(surface: Surface, planes: list[Plane], last: float | None) -> float | None:
    """The lowest level plane with nothing under it. Until a lower one shows, that may be a table."""
    camera = surface.view.position[2]
    if last is not None and not 0 < camera - last < 2.4:
        last = None
    heights = surface.points[2, ::4, ::4][surface.valid[::4, ::4]]
    lowest = np.percentile(heights, 2) if heights.size else np.inf
    level = [p for p in planes if p.normal[2] > 0.97 and p.area > 0.15 and p.center[2] < lowest + 0.12]
    if last is not None and lowest < last - 0.3 and not level and camera - lowest < 2.4:
        return None
    for plane in level:
        height = float(plane.center[2])
        # A higher plane is furniture, unless it is too wide for that: then we climbed a step.
        if camera - height < 2.4 and (last is None or height < last + 0.08 or plane.area > 5):
            return height
    return last


def _kind_of(plane: Plane, surface: Surface, floor: float | None, known_structure: Floats) -> Kind:
    ground = surface.view.position[2] - 1.2 if floor is None else floor
    if plane.normal[2] > 0.95:
        return Kind.FLOOR if floor is not None and plane.center[2] < floor + 0.08 else Kind.TOP
    if plane.area < 0.3:
        return Kind.SOLID
    known = known_structure[plane.mask].sum() > 0.4 * plane.area
    if plane.normal[2] < -0.7 and (known or plane.center[2] > ground + 2.1):
        return Kind.CEILING
    if abs(plane.normal[2]) < 0.15 and (known or (plane.area > 0.6 and _is_wall(plane, surface, ground))):
        return Kind.WALL
    return Kind.SOLID


def _hangs_on(plane: Plane, wall: Plane) -> bool:
    """From afar a picture passed for its wall; a nearer view shows it standing proud."""
    proud = wall.normal @ (plane.center - wall.center)
    return bool(
        plane.normal @ wall.normal > 0.97 and 0.005 < proud < 0.15 and plane.area < min(1.5, wall.area / 2)
    )


def _is_wall(plane: Plane, surface: Surface, ground: float) -> bool:
    """Taller than furniture; or, for a camera that looks down, wide and high with nothing behind it."""
    x, y, heights = surface.points[:, ::2, ::2][:, plane.mask[::2, ::2]]
    if heights.max() > ground + 2.25:
        return bool(np.ptp(heights) > 1.4)
    if (
        heights.max() < ground + 1.1
        or np.ptp(heights) < 0.9
        or np.ptp(x * plane.normal[1] - y * plane.normal[0]) < 1.3
    ):
        return False
    points = surface.points[:, ::4, ::4][:, surface.valid[::4, ::4]]
    offsets = plane.normal @ points - plane.normal @ plane.center
    # Far behind is another room, through a door. Close behind is the wall that this stands against.
    backed = np.mean((offsets < -0.2) & (offsets > -0.9) & (points[2] > ground + 0.3))
    return bool(backed < 0.01 and np.mean(points[2][np.abs(offsets) < 1] > heights.max() + 0.15) < 0.01)


def _of_its_color(regions: Ints, plane: Plane, lab: Image) -> Mask:
    """The regions that have the plane's colour; the others hang on it."""
    inside = regions > 0
    differences = (
        np.abs(lab[inside] - np.median(lab[::3, ::3][plane.mask[::3, ::3]], axis=0)) @ CONTRAST_WEIGHTS
    )
    sizes = np.bincount(regions[inside], minlength=1)
    alike: Mask = (sizes >= _LEAST_PIXELS) & (np.bincount(regions[inside], differences, 1) < 14 * sizes)
    return alike[regions]


def _convex_pieces(surface: Surface, free: Mask) -> Ints:
    """Things meet at hollows and steps in depth; what is all hollows and steps, like a plant, stays whole."""
    inner = free & surface.continuous & ~surface.concave
    if surface.view.estimated:  # Stereo rounds hollows and steps off, so colour has to show them.
        inner &= ~_color_edges(surface.view.lab)
    pieces = _without_specks(connected(inner), 2 * _LEAST_PIXELS)
    for _ in range(3):
        _spread(pieces, surface, free)
    rough = _without_specks(_joined_in_depth(surface, free & (pieces == 0)), _LEAST_PIXELS)
    return np.where(rough > 0, rough + pieces.max(), pieces)


def _color_edges(lab: Image) -> Mask:
    """Outlines of regions, without those of print and grain."""
    change = cv2.morphologyEx(cv2.medianBlur(lab, 7), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(change @ CONTRAST_WEIGHTS > _EDGE_CONTRAST)


def _spread(labels: Ints, surface: Surface, free: Mask) -> None:
    """Give unlabelled pixels the label of the neighbour nearest in depth."""
    width = labels.shape[1]
    flat, depth = labels.ravel(), surface.depth.ravel()
    pixels = np.flatnonzero(free.ravel() & (flat == 0))
    neighbours = (pixels[:, None] + [-1, 1, -width, width]).clip(0, flat.size - 1)
    jumps = np.where(flat[neighbours] > 0, np.abs(depth[neighbours] - depth[pixels, None]), np.inf)
    best = np.arange(len(pixels)), jumps.argmin(axis=1)
    flat[pixels] = np.where(jumps[best] < surface.step.ravel()[pixels], flat[neighbours[best]], 0)


def _joined_in_depth(surface: Surface, mask: Mask) -> Ints:
    """Connected regions of `mask`, on a doubled grid whose odd cells say which neighbours are joined."""
    depth, step = surface.depth, 1.5 * surface.step
    grid = np.zeros((2 * mask.shape[0], 2 * mask.shape[1]), bool)
    grid[::2, ::2] = mask
    grid[::2, 1:-1:2] = mask[:, 1:] & mask[:, :-1] & (np.abs(np.diff(depth, axis=1)) < step[:, 1:])
    grid[1:-1:2, ::2] = mask[1:] & mask[:-1] & (np.abs(np.diff(depth, axis=0)) < step[1:])
    return connected(grid)[::2, ::2]


def _without_specks(labels: Ints, least: int) -> Ints:
    keep = np.bincount(labels.ravel()) >= least
    keep[0] = False
    renumbered: Ints = (np.cumsum(keep) * keep).astype(np.int32)[labels]
    return renumbered
