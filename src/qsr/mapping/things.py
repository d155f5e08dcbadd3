"""Named candidates: which are pieces of one object, and which are objects at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from qsr.geometry.boxes import inside
from qsr.mapping.grouping import BESIDE, hangs_from, shape_odds
from qsr.mapping.looks import Look, bounds_of
from qsr.mapping.naming import Naming
from qsr.mapping.pieces import Piece, contacts, within_reach

_LEAST_ODDS = -0.6
_EVEN_ODDS = -1.2


@dataclass(frozen=True)
class Thing:
    piece: Piece
    look: Look
    naming: Naming


def join_namesakes(things: list[Thing], name: Callable[[Piece, Look], Thing]) -> list[Thing]:
    """Join neighbours that look like one kind of thing, as long as one such thing could be that large."""
    things = [thing for thing in things if thing.naming.objectness > 0.2]
    sets, grown = DisjointSet(range(len(things))), dict(enumerate(things))
    for a, b in _neighbours(things):
        small, large = sorted((sets[a], sets[b]), key=lambda root: grown[root].piece.area)
        if small != large and (whole := _as_one(grown[small], grown[large], name)):
            sets.merge(a, b)
            del grown[small], grown[large]
            grown[sets[a]] = whole
    return list(grown.values())


def _as_one(small: Thing, large: Thing, name: Callable[[Piece, Look], Thing]) -> Thing | None:
    def joined() -> Thing:
        weights = [thing.piece.area * thing.naming.confidence**2 + 1e-12 for thing in (small, large)]
        blend = np.average([small.look.embedding, large.look.embedding], axis=0, weights=weights)
        look = replace(large.look, embedding=blend / np.linalg.norm(blend))
        return name(Piece.joining([large.piece, small.piece]), look)

    if _is_under_top(small, large) or _is_under_top(large, small):
        return joined()
    if _alike(small, large):
        return whole if _is_one(small, large, whole := joined()) else None
    if _is_stacked(small, large):
        whole = joined()
        return whole if whole.naming.misfit < max(small, large, key=_odds).naming.misfit + 0.2 else None
    return None


def _neighbours(things: list[Thing]) -> list[tuple[int, int]]:
    """Those that touch, then namesakes a gap apart: depth misses stems and thin legs."""
    pieces = [thing.piece for thing in things]
    namesakes = [
        (a, b) for a, b in within_reach(pieces, 0.2) if things[a].naming.term == things[b].naming.term
    ]
    # Pillows hide where a headboard meets its bed.
    namesakes += [
        (a, b)
        for a, b in within_reach(pieces, 0.8)
        if _is_panel_of(things[a], things[b]) or _is_panel_of(things[b], things[a])
    ]
    return [(a, b) for a, b, _ in contacts(pieces, 0.1)] + namesakes


def _is_panel_of(panel: Thing, body: Thing) -> bool:
    """A board that is named like a bulky thing beside it is no second one."""
    (length, depth, _), bulk = panel.piece.box.size, body.piece.box.size
    return bool(
        panel.naming.term == body.naming.term
        and bulk[1] > max(0.35, 4 * depth)
        and length < 1.2 * bulk[0]
        and panel.piece.share_inside(body.piece, np.array([0.5 * bulk[0]] * 2 + [np.inf])) > 0.8
    )


def _is_under_top(body: Thing, top: Thing) -> bool:
    return not _is_slab(top) and hangs_from(body.piece, top.piece)


def _is_stacked(a: Thing, b: Thing) -> bool:
    """Something unconvincing straight under a sure thing is its foot, as with a lamp or a plant."""
    foot, body = sorted((a, b), key=lambda thing: thing.piece.box.center[2])
    return (
        foot.naming.confidence < 0.4 < body.naming.confidence
        and _odds(body) > 0
        and foot.piece.box.size[0] < 1.3 * body.piece.box.size[0]
        and foot.piece.box.top < body.piece.box.center[2]
        and foot.piece.blends_in < 0.3
        and foot.piece.share_inside(body.piece, BESIDE) > 0.8
    )


def _is_slab(thing: Thing) -> bool:
    """A top that is a thing of its own, such as a countertop."""
    return thing.naming.term.height[0] < 0.1 and thing.naming.confidence > 0.5 and thing.piece.length > 0.6


def _alike(small: Thing, large: Thing) -> bool:
    if any(_is_slab(a) and hangs_from(b.piece, a.piece) for a, b in [(small, large), (large, small)]):
        return False
    if small.naming.term == large.naming.term:
        return True
    theirs = {**large.naming.resembles, large.naming.term.name: 1.0}
    return any(min(chance, theirs.get(name, 0)) > 0.25 for name, chance in small.naming.resembles.items())


def _is_one(small: Thing, large: Thing, whole: Thing) -> bool:
    if whole.naming.misfit > large.naming.misfit + 0.7:
        return False
    if small.piece.support in large.piece.parts and small.naming.term != large.naming.term:
        return False
    if _is_panel_of(small, large) or _is_panel_of(large, small):
        return True
    both_detected = small.piece.instance and large.piece.instance
    # One above the other, like a plant and its pot, is one thing; side by side may be two.
    stacked = not large.piece.box.bottom < small.piece.box.center[2] < large.piece.box.top
    as_column = small.naming.term == large.naming.term and (stacked or not both_detected)
    if small.piece.share_inside(large.piece, BESIDE if as_column else 0.05) > 0.6:
        return True
    areas = [thing.piece.box.size[:2].prod() for thing in (whole, small, large)]
    if small.naming.term == large.naming.term and 0.5 < areas[0] < 1.25 * max(areas[1:]):
        return True  # Furniture does not stand in its twin.
    if both_detected:
        return small.piece.area < 0.3 * large.piece.area and small.naming.misfit > 2
    # Two that are each a plausible whole are two, as in a row of books.
    return (
        small.naming.misfit > 1.5
        or small.piece.area < 0.35 * large.piece.area
        or whole.naming.misfit < large.naming.misfit - 0.5
    )


def without_duplicates(things: list[Thing]) -> list[Thing]:
    """Leave out what lies within a larger thing and only repeats it: a drawer front, a seat, a branch."""
    bounds = np.array([bounds_of(thing.piece.points) for thing in things]).reshape(-1, 2, 3)
    within = inside(bounds.mean(axis=1), bounds)
    return [
        thing
        for thing, hosts in zip(things, within, strict=True)
        if not any(_repeats(thing, things[host]) for host in np.flatnonzero(hosts))
    ]


def _repeats(thing: Thing, host: Thing) -> bool:
    piece = thing.piece
    if piece.area > 0.5 * host.piece.area or piece.share_inside(host.piece, 0.04) < 0.8:
        return False
    if "picture" in host.naming.kinds or host.naming.term.name == "poster":
        return bool(piece.box.size[1] < 0.06)  # It is what the picture shows.
    if thing.naming.term == host.naming.term:
        return _odds(thing) < _odds(host)
    return (
        piece.support is None
        and not piece.instance
        and _odds(thing) < min(0, _odds(host))
        and (piece.contrast(host.piece) < 12 or thing.naming.confidence < 0.4)
    )


def is_object(thing: Thing, already_mapped: bool) -> bool:
    """What is in the map gets the benefit of the doubt, so that it does not come and go."""
    return thing.naming.objectness > 0.4 and _odds(thing) > _LEAST_ODDS - 0.6 * already_mapped


def overturns(thing: Thing, judged: float) -> bool:
    """Whether it is an object though this share of its surface was earlier found to be none."""
    return judged < 0.05 or thing.naming.confidence * wholeness(thing) > min(0.7, 0.25 + 1.3 * judged)


def _odds(thing: Thing) -> float:
    """The log odds that this is a whole object: a logistic fit to mapped scenes with known truth."""
    naming = thing.naming
    return (
        shape_odds(thing.piece)
        + 1.8 * naming.confidence
        + 2.2 * naming.objectness
        - 0.8 * naming.misfit
        - 1.5
    )


def wholeness(thing: Thing) -> float:
    """How likely it is that this is all of an object, and nothing more."""
    return float(expit(_odds(thing) - _EVEN_ODDS))


def is_in_doubt(thing: Thing) -> bool:
    """Whether a second look could change its name, or whether it is mapped."""
    return thing.naming.confidence < 0.6 and _odds(thing) > _LEAST_ODDS - 1.0
