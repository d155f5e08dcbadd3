"""The planner's search for places to put a thing: with room, on a support, the likeliest first."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qsr.acting.tasks.site import Site, sweep
from qsr.acting.tasks.steps import Blocked, Task
from qsr.acting.tasks.world import BESIDE, World
from qsr.geometry.arrays import Floats, Mask

_ROOM = 0.04
"""Left free round a thing, and between it and an edge."""
_TIGHT = 0.01
_MOST_SURFACES = 6


class Spots(NamedTuple):
    centers: Floats
    """(N, 3), best first."""
    support: int | None


def find_spots(site: Site, world: World, row: int, task: Task, *, carried: bool) -> Iterator[Spots]:
    """Groups of spots to try in turn. Raises `Blocked` if the target is of no use."""
    target = world.row(task.target) if task.target in world else None
    if task.where == "back" and task.spot:
        center = world.from_map(task.spot) + (0 if target is None else world.center(target))
        if target is None or not site.collisions(world, row, center, target):
            yield Spots(center[None], target)
        if target is not None:
            yield from _on(world, row, target, world.xy[target])
    elif task.where in ("on", "in") and target is not None:
        yield from _on_or_in(site, world, row, target, task, carried)
    elif task.where == "next_to" and target is not None:
        yield from _beside(site, world, row, target, carried)
    else:
        yield from _anywhere(site, world, row, task, target, carried)


def far_apart(centers: Floats, gap: float) -> Iterator[Floats]:
    while len(centers):
        yield centers[0]
        centers = centers[np.linalg.norm(centers - centers[0], axis=1) > gap]


def _on_or_in(site: Site, world: World, row: int, target: int, task: Task, carried: bool) -> Iterator[Spots]:
    item, physique, id = world.items[target], world.physique, world.items[row].id
    if target == row or not world.solid[target]:
        if physique.is_a(item, "rug", "floor"):
            yield _floor(site, world, row, world.xy[target], float(world.half[target].min()))
            return
        raise Blocked("no_support", id, f"{world.name(row).capitalize()} cannot go on {world.name(target)}.")
    if not carried:
        raise Blocked("too_heavy", id, f"I can push {world.name(row)}, but not lift it.")
    if task.where == "in" and physique.is_open(item):
        middle = world.center(target)
        middle[2] = max(middle[2], world.low[target] + 0.02 + world.height(row) / 2)
        yield Spots(middle[None], target)
    elif task.where == "in" and not physique.is_a(item, "shelf", "seat", "bed"):
        raise Blocked("shut", id, f"I cannot open {world.name(target)}, or put things into it.")
    else:
        for margin in (_ROOM, _TIGHT):
            yield from _on(world, row, target, world.xy[row], margin)


def _on(world: World, row: int, support: int, near: Floats, margin: float = _ROOM) -> Iterator[Spots]:
    extent = np.abs(world.sides[support] @ world.sides[row].T) @ world.half[row]
    # The rim of a seat's box is its back and its arms.
    rim = 0.2 if world.physique.is_a(world.items[support], "sofa", "armchair", "bed") else margin
    free = np.maximum(world.half[support] - extent - rim, 0)
    if (world.half[support] < 0.8 * extent).any():
        return
    x, y = (np.linspace(-side, side, min(2 * math.ceil(side / margin) + 1, 41)) for side in free)
    local = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    spots = world.xy[support] + local @ world.sides[support]
    # A round top has no corners, and a box does not show whether it is round.
    beyond = np.linalg.norm((np.abs(local) + extent) / world.half[support].clip(0.01), axis=1) > 1
    costs = 0.3 * np.linalg.norm(spots - near, axis=1) + 2 * beyond
    for level in world.levels(support):
        kept = _has_room(world, row, spots, level, support, margin)
        kept &= ~(beyond & world.physique.has(world.items[support], "round"))
        yield Spots(_ranked(world, row, spots[kept], costs[kept], level), support)


def _floor(site: Site, world: World, row: int, near: Floats, radius: float) -> Spots:
    steps = np.linspace(-radius, radius, 41)
    spots = near + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    bottom = float(world.low[row]) if world.is_on_floor(row) else world.floor
    spots = spots[_has_room(world, row, spots, bottom, None, site.margin + _TIGHT)]
    spots = spots[site.is_off_walls(world, row, spots, site.margin + _TIGHT)]
    # With no floor to go by, there may be a wall wherever the objects end.
    bounds = world.outlines(range(len(world.items))).reshape(-1, 2)
    outside = np.maximum(bounds.min(axis=0) - spots, spots - bounds.max(axis=0)).max(axis=1) > 0
    costs = np.linalg.norm(spots - world.xy[row], axis=1) + 3 * (outside & (not site.has_floor))
    return Spots(_ranked(world, row, spots, costs, bottom), None)


def _beside(site: Site, world: World, row: int, target: int, carried: bool) -> Iterator[Spots]:
    support = world.support(target) if carried else None
    radius = float(np.linalg.norm(world.half[target]) + np.linalg.norm(world.half[row])) + BESIDE
    if support is None:
        groups, widest = [_floor(site, world, row, world.xy[target], radius)], BESIDE - 0.1
    else:
        groups, widest = list(_on(world, row, support, world.xy[target])), BESIDE / 2
    for centers, under in groups:
        gaps = world.gaps(row, centers[:, :2], [target])[:, 0]
        # Diagonally, the gap along an axis is less than the real one.
        real = world.distances(centers[:, :2], [target])[:, 0] - world.half[row].max()
        for farthest in (widest / 2, widest):
            yield Spots(centers[(gaps > 0) & (np.maximum(gaps, real) < farthest)], under)


def _anywhere(
    site: Site, world: World, row: int, task: Task, cleared: int | None, carried: bool
) -> Iterator[Spots]:
    """On a firm surface or else the floor; in the task's room, and off the way that is being cleared."""
    physique, near = world.physique, world.xy[row]
    rows = np.flatnonzero(world.solid)
    rows = rows[np.argsort(world.distances(near[None], rows)[0], kind="stable")]
    nearby = [other for other in rows.tolist() if other not in (row, cleared)]
    if task.where == "room":
        nearby = [other for other in nearby if world.items[other].room == task.text]
        near = world.xy[nearby].mean(axis=0) if nearby else near
    is_low = world.is_on_floor(row) and task.where != "room"
    surfaces = [
        other
        for other in (nearby[:150] if carried and task.where != "floor" and not is_low else ())
        if physique.bears(item := world.items[other])
        and not physique.is_poor_support(item)
        and physique.is_a(item, "furniture")
        and world.high[other] < world.floor + site.robot.arm_heights[1]
    ]
    for support in [*surfaces[:_MOST_SURFACES], None]:
        for centers, _ in (
            [_floor(site, world, row, near, 2.5)] if support is None else _on(world, row, support, near)
        ):
            centers = centers[_is_aside(site, world, row, task, centers[:, :2])]
            if task.where == "room":
                centers = centers[:: len(centers) // 100 + 1]
                centers = centers[[world.room_at(center, row) == task.text for center in centers]]
            yield Spots(centers, support)


def _is_aside(site: Site, world: World, row: int, task: Task, spots: Floats) -> Mask:
    clear = np.ones(len(spots), bool)
    if task.where == "aside" and world.solid[row] and not task.way:
        clear &= world.gaps(row, spots, [row])[:, 0] > 0.1
    if task.way and task.pose and task.target in world and len(spots):
        way = sweep(world.from_map(task.way)[:, :2])[::2]
        shifts = way - way[0]
        behind = (spots[:, None] - shifts).reshape(-1, 2)
        clear &= world.gaps(row, behind, [world.row(task.target)]).reshape(len(spots), -1).min(axis=1) > 0.15
        discs, radius = site.swept_by_robot(task.pose, shifts)
        behind = (discs - spots[:, None] + world.xy[row]).reshape(-1, 2)
        distances = world.distances(behind, [row]).reshape(len(spots), -1).min(axis=1)
        clear &= distances > radius + site.robot.goal_tolerance + 0.1
    return clear


def _has_room(
    world: World, row: int, spots: Floats, bottom: float, support: int | None, margin: float = _ROOM
) -> Mask:
    others = [other for other in world.around(row, spots, bottom) if other != support]
    return np.asarray((world.gaps(row, spots, others) > margin).all(axis=1))


def _ranked(world: World, row: int, spots: Floats, costs: Floats, bottom: float) -> Floats:
    heights = np.full(len(spots), bottom + world.height(row) / 2)
    return np.column_stack([spots[np.argsort(costs, kind="stable")], heights])
