"""Joins parts into candidate objects, by the detector's instances and then by shape."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from qsr.mapping import parts as column
from qsr.mapping.pieces import Piece, contacts, within_reach
from qsr.mapping.segments import Kind

LEAST_SOLID_ANGLE = 0.0012
"""Steradians: about 18 pixels square to a Kinect. Anything smaller cannot be named."""
_LEAST_SHAPE_ODDS = -2.4
"""Below this, hardly any look could make an object of it."""
BESIDE = np.array([0.05, 0.05, np.inf])
"""A margin that makes a box a column."""


def group(pieces: list[Piece]) -> list[Piece]:
    """Candidates, from a piece for each part."""
    by_instance: defaultdict[int, list[Piece]] = defaultdict(list)
    for piece in pieces:
        if not _is_trim(piece):
            by_instance[piece.instance].append(piece)
    loose, detected = by_instance.pop(0, []), []
    for members in by_instance.values():
        body = _body(members)
        detected.append(Piece.joining(body))
        loose += [piece.without_instance() for piece in members if not any(piece is kept for kept in body)]
    joined = detected + loose
    for reach in (0.04, 0.06):
        joined = _join(joined, contacts(joined, reach), _belong_together)
    return _join(joined, [(a, b, 0.0) for a, b in within_reach(joined, 0.12)], _is_on_pole)


def _join(
    pieces: list[Piece],
    pairs: list[tuple[int, int, float]],
    belong_together: Callable[[Piece, Piece, float], bool],
) -> list[Piece]:
    """Join pairs in turn; each test sees the smaller and the larger as they have grown so far."""
    sets, grown = DisjointSet(range(len(pieces))), dict(enumerate(pieces))
    for a, b, contact in pairs:
        small, large = sorted((sets[a], sets[b]), key=lambda root: grown[root].area)
        if small != large and belong_together(grown[small], grown[large], contact):
            sets.merge(a, b)
            grown[sets[a]] = Piece.joining([grown.pop(large), grown.pop(small)])
    return list(grown.values())


def _is_trim(piece: Piece) -> bool:
    """Skirting, frames, beams and scraps of wall: not worth a model's time."""
    floor, wall, ceiling = piece.on_structure
    middle, longest = piece.sides
    if piece.kind == Kind.FLAT or piece.instance or piece.is_picture_like:
        return False
    sparse = piece.area < 0.3 * middle * longest
    return bool(
        (max(floor, wall, ceiling) > 0.6 and longest > 0.4 and (middle < 0.16 or sparse))
        or (piece.blends_in > 0.6 and (piece.area < 0.3 or ceiling > 0.3))
        or (ceiling > 0.25 and longest > 1.3)
    )


def _body(members: list[Piece]) -> list[Piece]:
    """An instance's parts, less what its boxes only happened to frame or what lies on it."""
    sets = DisjointSet(range(len(members)))
    whole = Piece.joining(members)
    standing = [piece for piece in members if piece.support in whole.parts and _is_guest(piece, whole)]
    kept = [not (_is_guest(piece, whole) or _tops_one_of(piece, standing)) for piece in members]
    for a, b, _ in contacts(members, reach=0.08):
        if kept[a] and kept[b]:
            sets.merge(a, b)
    main = max(sets.subsets(), key=lambda subset: sum(members[i].area for i in subset))
    core = Piece.joining([members[i] for i in sorted(main)])
    return [
        piece
        for i, piece in enumerate(members)
        if i in main
        or (
            kept[i]
            and piece.area < 0.3 * core.area
            and piece.share_inside(core, 0.1 * core.length + BESIDE) > 0.7
        )
    ]


def _is_guest(piece: Piece, whole: Piece) -> bool:
    if piece.area > 0.3 * whole.area:
        return False
    stands_out = (
        whole.length > 1.0
        and 0.15 < piece.length < 0.5 * whole.length
        and piece.contrast(whole) > 18
        and not _is_stick(piece)
    )
    return stands_out or piece.support in whole.parts


def _tops_one_of(piece: Piece, guests: list[Piece]) -> bool:
    """The neck of a vase is no more a part of the table than its belly is."""
    return any(
        guest.box.center[2] < piece.box.bottom < guest.box.top + 0.05
        and piece.share_inside(guest, BESIDE) > 0.7
        for guest in guests
    )


def _belong_together(small: Piece, large: Piece, contact: float) -> bool:
    if small.support in large.parts and large.length > 0.4:
        return False
    if small.instance and large.instance:  # Two only if they merely touch; not if they interleave.
        return contact > 0.5 and small.area > 0.15 * large.area
    similar = small.contrast(large) < 10
    may_be_wall = large.area > 0.5 and large.kind != Kind.TOP and not large.instance
    if may_be_wall and not similar and small.area > 0.03:
        return False
    if small.length > 0.3 * large.length and small.share_inside(large, 0.03) > 0.7 and contact > 0.4:
        return True  # One surface, labelled twice.
    if small.instance:
        return False
    if small.kind == Kind.FLAT:  # Print on a small thing is part of it; on a table it is a thing.
        return (small.share_inside(large, 0.05) > 0.8 and large.length < 0.6) or large.kind == Kind.FLAT
    if _is_detail(small, large, similar):
        return True
    if hangs_from(small, large) or hangs_from(large, small):
        # A top and a solid front may be a counter and its cabinets: their names will tell.
        return small.area < 0.3
    return large.length < 0.3 and small.length < 0.3 and (similar or contact > 0.3)


def _is_detail(small: Piece, large: Piece, similar: bool) -> bool:
    """A speck on it, an inner part of its colour, or its leg."""
    return (
        (small.area < 0.012 and (similar or small.share_inside(large, 0.03) > 0.7))
        or (similar and large.length < 2.2 and small.share_inside(large, 0.05) > 0.8)
        or (
            _is_stick(small) and max(small.blends_in, large.blends_in) < 0.3 and (similar or large.area < 0.3)
        )
    )


def _is_on_pole(a: Piece, b: Piece, contact: float) -> bool:
    """A lampshade hides where its pole meets it, so the two never touch."""
    pole, head = sorted((a, b), key=lambda piece: piece.box.center[2])
    return bool(
        pole.box.size[2] > max(0.3, 2.5 * pole.box.size[0])
        and pole.area < 0.25 * pole.box.size[2]
        and abs(pole.box.top - head.box.bottom) < 0.12
        and head.length < 0.8
        and head.box.contains(pole.box.center[None], BESIDE - 0.05)[0]
    )


def _is_stick(piece: Piece) -> bool:
    """A leg, a pole or a rail is seldom a thing of its own."""
    middle, longest = piece.sides
    return bool(longest > 0.15 and middle < min(0.1, 0.35 * longest))


def hangs_from(piece: Piece, top: Piece) -> bool:
    """Legs, rims and sides under a top."""
    return bool(
        top.kind == Kind.TOP
        and piece.kind != Kind.TOP
        and not piece.instance
        and abs(piece.box.top - top.box.top) < 0.08
        and piece.box.center[2] < top.box.top - 0.06
        and piece.share_inside(top, BESIDE) > 0.7
    )


def is_worth_naming(piece: Piece) -> bool:
    sightings = piece.surfels[:, column.SIGHTINGS]
    solid_angle = piece.area / np.median(piece.surfels[:, column.RANGE]) ** 2
    confirmed = piece.instance or np.percentile(sightings, 75) >= 2
    return bool(
        confirmed
        and len(sightings) >= 10
        and piece.length > 2 * column.SPACING
        and solid_angle > LEAST_SOLID_ANGLE
        and shape_odds(piece) > _LEAST_SHAPE_ODDS
    )


def shape_odds(piece: Piece) -> float:
    """What geometry adds to the log odds of being a whole object: large, compact and steadily segmented."""
    middle, longest = piece.sides
    belief = piece.surfels[:, column.BELIEF].mean()
    return float(
        0.45 * np.log(piece.area)
        - 1.6 * np.log((longest + 0.02) / (middle + 0.02))
        + 0.7 * np.log(belief + 1e-3)
        + 1.1 * bool(piece.instance)
        + 1.0 * (piece.support is not None and piece.kind != Kind.FLAT)
    )
