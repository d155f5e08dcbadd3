"""Folds one keyframe's segments into the parts: what is known, what is new and what has gone."""

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.cells import cell_keys
from qsr.mapping import parts as column
from qsr.mapping.instances import Claims, Instances
from qsr.mapping.parts import SPACING, STRUCTURE_SPACING, Parts
from qsr.mapping.segments import Kind, Segments
from qsr.mapping.view import View

_MOST_BELIEF = 4.0


class Association:
    """The parts that one view can see, compared with its depth."""

    def __init__(self, parts: Parts, view: View, keyframe: int, left_over: Mask) -> None:
        """`left_over` marks the pixels that show what an earlier run found to be no object."""
        self._parts, self._view = parts, view
        self._anchors = np.where(left_over, 0, keyframe).ravel()
        self._ids = np.array(in_view(parts, view), np.intp)
        self._surfels, self._slots = parts.gather(self._ids.tolist())
        sighting = view.sight(self._surfels[:, column.POSITION])
        through = view.sees_through(sighting)
        # The foot of a thing that has gone still matches what it stood on, so it goes with the rest.
        slots, exposed = self._slots[sighting.index], sighting.gap > -1
        gone = np.bincount(slots, through) > 3 + 0.4 * np.bincount(slots, exposed)
        through |= exposed & gone[slots] & (self._ids[slots] > 0)
        matched = (np.abs(sighting.gap) < 1) & ~through
        self._rows, self._pixels = sighting.index[matched], sighting.pixel[matched]
        self._seen_through = sighting.index[through]

    def known_structure(self) -> Floats:
        """For each pixel, the area of mapped wall or ceiling that it stands for."""
        area = np.zeros(self._view.depth.shape, np.float32)
        area.ravel()[self._pixels[self._surfels[self._rows, column.KIND] > Kind.FLOOR]] = STRUCTURE_SPACING**2
        return area

    def unexamined_share(self, segments: Segments) -> float:
        """How much of the image is things that the detector has not yet seen this well."""
        labels, surface = segments.labels.ravel(), segments.surface
        count = len(segments.kinds)
        done = np.minimum(self._surfels[self._rows, column.EXAMINED] * surface.depth.ravel()[self._pixels], 1)
        seen = labels[self._pixels]
        share = np.bincount(seen, done, count) / np.maximum(np.bincount(seen, minlength=count), 1)
        # Many small segments are what the detector can sort out; one large one it cannot improve.
        pixels = np.minimum(np.bincount(labels, minlength=count), 0.005 * labels.size)
        return float(((1 - share) * pixels * (segments.kinds < Kind.FLOOR))[1:].sum() / labels.size)

    def apply(
        self, segments: Segments, instances: Instances, claims: Claims | None
    ) -> tuple[set[int], set[int]]:
        """Update the parts. Returns those that changed, and those of them that the view shows."""
        surfels, owners = self._surfels, self._ids[self._slots]
        seen = segments.labels.ravel()[self._pixels]
        rows, pixels, seen = self._rows[seen > 0], self._pixels[seen > 0], seen[seen > 0]
        proposed, heirs = self._match(segments, rows, seen)
        observed = _observe(segments, pixels, self._anchors)
        surfels[self._rows, column.MISSES] = 0
        surfels[self._seen_through, column.MISSES] += 1
        touched = {*np.unique(owners[rows]).tolist(), *np.unique(owners[self._seen_through]).tolist()}
        self._vote(owners, rows, observed, self._owners(observed, proposed[seen]))

        fresh = self._uncovered(segments, pixels)
        added = _observe(segments, fresh, self._anchors)
        rows = np.concatenate([rows, len(surfels) + np.arange(len(fresh))])
        surfels = np.concatenate([surfels, added])
        owners = np.concatenate([owners, self._owners(added, heirs[segments.labels.ravel()[fresh]])])
        if claims is not None:
            pixels = np.concatenate([pixels, fresh])
            instances.vote(surfels, rows, segments.labels.ravel()[pixels], claims)
            surfels[rows, column.EXAMINED] += 1 / segments.surface.depth.ravel()[pixels]
        found = set(np.unique(owners[rows]).tolist())
        touched |= found
        self._store(surfels, owners, touched)
        return touched, found

    def _match(self, segments: Segments, rows: Ints, seen: Ints) -> tuple[Ints, Ints]:
        """For each segment: the part that it votes for, and the part that gets its new surface."""
        count, slots = len(segments.kinds), len(self._ids) + 1
        # All structure counts as one part, in the last slot.
        slot = np.where(self._ids[self._slots[rows]] < 0, slots - 1, self._slots[rows])
        overlap = (
            np.bincount(seen * slots + slot, minlength=count * slots).reshape(count, slots).astype(float)
        )
        overlap[:, -1] *= (STRUCTURE_SPACING / SPACING) ** 2 / 2
        area = np.bincount(segments.labels.ravel(), segments.surface.area.ravel(), count)
        touching = _touching(segments)
        main_segment = overlap.argmax(axis=0)
        proposed, heirs = np.zeros((2, count), np.intp)
        for label in np.flatnonzero((segments.kinds < Kind.FLOOR) & (area > 0)):
            best = overlap[label].argmax()
            known = overlap[label, best] >= max(
                2, 0.1 * min(area[label] / SPACING**2, overlap[:, best].sum())
            )
            if known and best != slots - 1:
                # Two segments of one part that do not touch are only cut apart by something in front.
                rival = main_segment[best]
                split = rival != label and touching[label, rival]
                heirs[label] = self._ids[best]
                proposed[label] = self._parts.new_id() if split else heirs[label]
            else:
                proposed[label] = heirs[label] = self._parts.new_id()
        return proposed, heirs

    def _owners(self, surfels: Floats, part_of_segment: Ints) -> Ints:
        structure = np.flatnonzero(surfels[:, column.KIND] >= Kind.FLOOR)
        owners = part_of_segment.copy()
        owners[structure] = self._parts.tile_ids(surfels[structure, column.POSITION])
        return owners

    def _vote(self, owners: Ints, rows: Ints, observed: Floats, proposed: Ints) -> None:
        """Each surfel stays with the part that most views, and the nearest most of all, put it in."""
        old, held = self._surfels[rows], owners[rows]
        agree = (held == proposed) | ((held < 0) & (proposed < 0))
        weight = observed[:, column.BELIEF]
        # Only some views show a flat thing, so the others count for little against it.
        weight = np.where(~agree & (old[:, column.KIND] == Kind.FLAT), 0.15 * weight, weight)
        belief = old[:, column.BELIEF] + np.where(agree, weight, -weight)
        flips = belief < 0
        old[:, column.BELIEF] = np.minimum(np.abs(belief), _MOST_BELIEF)
        old[:, column.SIGHTINGS] += 1
        retyped = flips | (agree & (observed[:, column.KIND] > old[:, column.KIND]))
        old[retyped, column.KIND] = observed[retyped, column.KIND]
        closer = observed[:, column.RANGE] < 0.8 * old[:, column.RANGE]
        if self._view.is_grey:
            observed = observed.copy()
            observed[:, column.COLOR] = old[:, column.COLOR]
        renewed = closer & (old[:, column.RANGE] < column.UNKNOWN_RANGE)
        # A thin thing that is laid on a surface takes over its surfels, and only colour shows that it is new.
        renewed |= (
            flips & (np.abs(observed[:, column.COLOR] - old[:, column.COLOR]).max(axis=1) > 60) & (held > 0)
        )
        old[renewed, column.KEYFRAME] = observed[renewed, column.KEYFRAME]
        old[closer, : column.RANGE + 1] = observed[closer, : column.RANGE + 1]
        self._surfels[rows] = old

        # A part that mostly goes over to another takes its unseen side along.
        slots, count = self._slots[rows], len(self._ids)
        lost = np.bincount(slots[flips & (proposed > 0)], minlength=count)
        sizes = np.bincount(self._slots, minlength=count)
        absorbed = (
            (lost > 0.7 * np.bincount(slots, minlength=count)) & (lost > 0.25 * sizes) & (self._ids > 0)
        )
        starts = np.cumsum(sizes) - sizes
        for slot in np.flatnonzero(absorbed):
            winners, votes = np.unique(proposed[flips & (slots == slot)], return_counts=True)
            if winners[votes.argmax()] > 0 and votes.max() > 0.8 * votes.sum():
                owners[starts[slot] : starts[slot] + sizes[slot]] = winners[votes.argmax()]
        owners[rows[flips]] = proposed[flips]

    def _uncovered(self, segments: Segments, matched: Ints) -> Ints:
        """Pixels that need a surfel, one to a cell."""
        surface, labels = segments.surface, segments.labels.ravel()
        structure = segments.kinds[labels] >= Kind.FLOOR
        spacing = np.where(structure, np.float32(STRUCTURE_SPACING), np.float32(SPACING))
        empty = np.ones(segments.labels.shape, np.uint8)
        empty.ravel()[matched] = 0
        distance = (cv2.distanceTransform(empty, cv2.DIST_L2, 3) * surface.footprint).ravel()
        pixels = np.flatnonzero((labels > 0) & (distance > spacing))
        keys = cell_keys(surface.points.reshape(3, -1)[:, pixels].T, spacing[pixels, None])
        return pixels[np.unique(keys, return_index=True)[1]]

    def _store(self, surfels: Floats, owners: Ints, touched: set[int]) -> None:
        ids = np.array(sorted(touched), np.intp)
        kept = np.flatnonzero(np.isin(owners, ids) & (surfels[:, column.MISSES] < 2))
        kept = kept[np.argsort(owners[kept], kind="stable")]
        ends = np.searchsorted(owners[kept], ids, side="right")
        gathered = set(self._ids.tolist())
        for part, rows in zip(ids.tolist(), np.split(kept, ends), strict=False):
            block = surfels[rows]
            if part not in gathered and part in self._parts:
                block = np.concatenate([self._parts[part].surfels, block])
            self._parts.put(part, block)


def in_view(parts: Parts, view: View) -> list[int]:
    rays, ids = view.corner_rays, parts.near(*view.reach)
    low, high = parts.bounds(ids)
    inward = np.cross(rays[[0, 2, 3, 1]], rays[[2, 3, 1, 0]])
    deepest = ((low + high) / 2 - view.position) @ inward.T + (high - low) / 2 @ np.abs(inward).T
    return [ids[i] for i in np.flatnonzero((deepest >= 0).all(axis=1))]


def _observe(segments: Segments, pixels: Ints, anchors: Ints) -> Floats:
    """A surfel for each pixel."""
    surface = segments.surface
    surfels = np.zeros((len(pixels), column.COLUMNS), np.float32)
    surfels[:, column.POSITION] = surface.points.reshape(3, -1)[:, pixels].T
    surfels[:, column.NORMAL] = surface.normals.reshape(3, -1)[:, pixels].T
    surfels[:, column.COLOR] = surface.view.small_color.reshape(-1, 3)[pixels]
    depth = surface.depth.ravel()[pixels]
    surfels[:, column.RANGE] = depth
    surfels[:, column.KIND] = kind = segments.kinds[segments.labels.ravel()[pixels]]
    surfels[:, column.BELIEF] = np.clip((2 / depth) ** 2, 0.2, 2) * np.where(kind == Kind.FLAT, 2, 1)
    surfels[:, column.SIGHTINGS] = 1
    surfels[:, column.KEYFRAME] = anchors[pixels]
    return surfels


def _touching(segments: Segments) -> Mask:
    """Which pairs of segments meet without a step in depth."""
    labels, depth, step = segments.labels, segments.surface.depth, segments.surface.step
    touching = np.zeros((len(segments.kinds),) * 2, bool)
    for a, b in [(np.s_[:, 2:], np.s_[:, :-2]), (np.s_[2:, :], np.s_[:-2, :])]:
        meet = (labels[a] != labels[b]) & (np.abs(depth[a] - depth[b]) < 3 * step[a])
        touching[labels[a][meet], labels[b][meet]] = True
    return touching | touching.T
