"""A home on a later day."""

from dataclasses import replace

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.sim.home import Home
from qsr.sim.objects import HomeObject, upright

_LEAST_MOVE = 1.0


def changed(home: Home, among: set[int], *, removed: int = 2, moved: int = 2) -> Home:
    """Take away some of the objects `among`, and move others to where those stood, if they fit there."""
    rng = np.random.default_rng(home.seed)
    loose = [thing for thing in _loose(home) if thing.id in among]
    loose = [loose[index] for index in rng.permutation(len(loose))]
    things = {thing.id: thing for thing in home.objects}
    for _ in range(min(removed, len(loose))):
        gone = things.pop(loose.pop().id)
        for thing in loose if moved else []:
            if _can_replace(thing, gone):
                things[thing.id] = _in_place_of(thing, gone, rng)
                loose.remove(thing)
                moved -= 1
                break
        if not loose:
            break
    return replace(home, objects=tuple(things.values()))


def relocated(home: Home, thing: HomeObject, rng: np.random.Generator) -> Home | None:
    """With `thing` in the place of another, which has gone. None if it cannot be moved, or fits nowhere."""
    loose = _loose(home)
    places = [other for other in loose if _can_replace(thing, other)]
    if thing not in loose or not places:
        return None
    gone = places[rng.integers(len(places))]
    others = [other for other in home.objects if other not in (thing, gone)]
    return replace(home, objects=(*others, _in_place_of(thing, gone, rng)))


def _loose(home: Home) -> list[HomeObject]:
    supports = {thing.support for thing in home.objects}
    return [
        thing
        for thing in home.objects
        if thing.id not in supports
        and (thing.support is not None or thing.bounds[0, 2] < 0.02)
        and 0.08 < _sides(thing)[2] < 1.3
        and _sides(thing)[:2].max() < 1.0
    ]


def _can_replace(thing: HomeObject, gone: HomeObject) -> bool:
    return bool(
        _sides(thing)[:2].max() < _sides(gone)[:2].max() + 0.1
        and np.linalg.norm(thing.pose[:3, 3] - gone.pose[:3, 3]) > _LEAST_MOVE
        and thing.label != gone.label
        and (thing.support is None) == (gone.support is None)
    )


def _in_place_of(thing: HomeObject, gone: HomeObject, rng: np.random.Generator) -> HomeObject:
    pose = upright(gone.pose[:3, 3], rng.uniform(-np.pi, np.pi))
    return replace(thing, pose=pose, room=gone.room, support=gone.support)


def _sides(thing: HomeObject) -> Floats:
    sides: Floats = np.ptp(thing.bounds, axis=0)
    return sides
