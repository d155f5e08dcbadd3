"""The detector's boxes as sets of segments, followed from view to view as instances."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.mapping.parts import INSTANCE, INSTANCE_BELIEF
from qsr.mapping.segments import Kind, Segments
from qsr.models.detector import Detection


@dataclass(frozen=True)
class Claims:
    """Which detection each segment belongs to."""

    detections: list[Detection]
    of_segment: Ints
    """An index into `detections`, or -1."""


def claim_segments(segments: Segments, detections: list[Detection]) -> tuple[Segments, Claims]:
    """Give each segment to the smallest box that holds it. Boxes may also cut new segments."""
    segments = replace(segments, labels=segments.labels.copy())
    height, width = segments.labels.shape
    owners = np.full(len(segments.kinds) + len(detections), -1)
    free = np.ones(len(owners), bool)
    for index in np.argsort([np.prod(d.box[2:] - d.box[:2]) for d in detections]):
        left, top, right, bottom = detections[index].box * [width, height, width, height]
        pad = 2 + 0.04 * max(right - left, bottom - top)
        window = _window(left - pad, top - pad, right + pad, bottom + pad)
        members = _members(segments, window, free & (owners < 0), 0.8)
        # What is largely in this box is not a larger box's either: a table's box frames its chairs.
        free[_members(segments, window, free, 0.5)] = False
        rows, columns = np.nonzero(np.isin(segments.labels[window], members))
        if len(rows) and np.ptp(rows) * np.ptp(columns) > 0.35 * (right - left) * (bottom - top):
            owners[members] = index
        elif segments.surface.view.estimated:
            if _cut_at_depth(segments, _window(left, top, right, bottom), owners < 0):
                owners[len(segments.kinds)] = index
                segments = replace(segments, kinds=np.append(segments.kinds, Kind.SOLID))
        elif detections[index].score > 0.9 and _cut_flush(segments, _window(left, top, right, bottom)):
            owners[len(segments.kinds)] = index
            segments = replace(segments, kinds=np.append(segments.kinds, Kind.FLAT))
    return segments, Claims(detections, owners[: len(segments.kinds)])


def _window(left: float, top: float, right: float, bottom: float) -> tuple[slice, slice]:
    return slice(max(0, round(top)), round(bottom)), slice(max(0, round(left)), round(right))


def _members(segments: Segments, window: tuple[slice, slice], unclaimed: Mask, least_share: float) -> Ints:
    count, surface = len(segments.kinds), segments.surface
    labels = segments.labels[window].ravel()
    inside = np.bincount(labels, minlength=count)
    fits = (inside > least_share * np.bincount(segments.labels.ravel(), minlength=count)) & unclaimed[:count]
    members = np.flatnonzero(fits[1:] & (segments.kinds[1:] < Kind.FLOOR)) + 1
    if not len(members):
        return members
    # A box also frames what is behind and before the thing, which is about as deep as it is wide.
    depths = np.bincount(labels, surface.depth[window].ravel(), count)[members] / inside[members]
    middle = np.median(np.repeat(depths, inside[members]))
    reach = 0.05 + 0.6 * max(surface.depth[window].shape) * middle / surface.view.camera.fx
    return np.extract(np.abs(depths - middle) < reach, members)


def _cut_at_depth(segments: Segments, window: tuple[slice, slice], unclaimed: Mask) -> bool:
    """Make a new segment of what is as far away as a box's middle, where stereo has blurred its outline."""
    labels, depth = segments.labels[window], segments.surface.depth[window]
    free = (labels > 0) & unclaimed[labels] & (segments.kinds[labels] != Kind.FLOOR)
    height, width = labels.shape
    core = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    if labels.size < 50 or free[core].mean() < 0.3:
        return False
    middle = np.median(depth[core][free[core]])
    reach = 0.04 + 0.4 * max(height, width) * middle / segments.surface.view.camera.fx
    labels[free & (np.abs(depth - middle) < reach)] = len(segments.kinds)
    return True


def _cut_flush(segments: Segments, window: tuple[slice, slice]) -> bool:
    """Make a new segment of a box that lies flush in a larger one, like an oven in a row of cabinets."""
    labels = segments.labels[window]
    if labels.size < 100:
        return False
    host = np.bincount(labels.ravel()).argmax()
    mask = labels == host
    if host == 0 or segments.kinds[host] == Kind.FLOOR or mask.mean() < 0.6:
        return False
    if np.linalg.norm(segments.surface.normals[:, window[0], window[1]][:, mask].mean(axis=1)) < 0.9:
        return False
    labels[mask] = len(segments.kinds)
    return True


class Instances:
    """Numbers the things that the detector has boxed, and keeps its votes for their names."""

    def __init__(self) -> None:
        self.votes: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def new(self) -> int:
        instance = len(self.votes) + 1
        self.votes[instance] = Counter()
        return instance

    def vote(self, surfels: Floats, rows: Ints, segment_of_row: Ints, claims: Claims) -> None:
        """Update the instance of `surfels[rows]`, which the detector has just seen."""
        detection_of_row = claims.of_segment[segment_of_row]
        held = surfels[rows, INSTANCE].astype(np.intp)
        seen_as, weight = np.zeros(len(rows)), np.full(len(rows), 0.15)
        for index, detection in enumerate(claims.detections):
            inside = detection_of_row == index
            if not inside.any():
                continue
            known = held[inside & (held > 0)]
            instance = int(np.bincount(known).argmax()) if len(known) else 0
            shared = np.count_nonzero(known == instance)
            if not instance or shared < 0.5 * np.count_nonzero(held == instance):
                instance = self.new()
            self.votes[instance][detection.label] += round(100 * detection.score)
            seen_as[inside], weight[inside] = instance, detection.score**2
        belief = surfels[rows, INSTANCE_BELIEF] + np.where(seen_as == held, weight, -weight) * (
            held + seen_as > 0
        )
        surfels[rows, INSTANCE] = np.where(belief < 0, seen_as, held)
        surfels[rows, INSTANCE_BELIEF] = np.minimum(np.abs(belief), 3) * (surfels[rows, INSTANCE] > 0)
