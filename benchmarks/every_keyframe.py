"""The every-keyframe baseline: the recipe of ConceptGraphs and DualMap, on QSR's models and geometry.

The detector runs on every frame that is 0.25 m or 15 degrees from the last, every proposal gets an image
embedding, and an object is named from the mean of its proposals' embeddings.
"""

import numpy as np
from scipy.spatial import KDTree

from qsr.geometry.poses import motion
from qsr.mapping.album import cut_out
from qsr.mapping.fusion import FusionUpdater
from qsr.mapping.grouping import LEAST_SOLID_ANGLE
from qsr.mapping.looks import MARGIN, SIDE, Look, bounds_of
from qsr.mapping.segments import Kind


def keyframes(frames):
    last = None
    for frame in frames:
        if frame.camera_to_world is None:
            continue
        distance, angle = (np.inf, 0) if last is None else motion(last, frame.camera_to_world)
        if distance >= 0.25 or angle >= np.radians(15):
            last = frame.camera_to_world
            yield frame


class EveryKeyframeUpdater(FusionUpdater):
    review_every = np.inf  # Its embeddings are kept, so one review at the end is enough, and quickest.

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.proposals = []

    def examine(self, segments, unexamined_share):
        segments, claims = super().examine(segments, 1.0)
        surface, numbers = segments.surface, np.arange(len(segments.kinds))
        # A proposal is a detection's segments, or a segment that no detection holds.
        proposal_of = np.where(claims.of_segment >= 0, len(numbers) + claims.of_segment, numbers)
        proposal_of[(segments.kinds >= Kind.FLOOR) | (numbers == 0)] = 0
        image = proposal_of[segments.labels]
        pixels = np.bincount(image.ravel())
        kept = np.flatnonzero(pixels[1:] > LEAST_SOLID_ANGLE * surface.view.camera.fx**2) + 1
        clouds = [surface.points[:, image == proposal].T for proposal in kept]
        pictures = [cut_out(surface.view, points, SIDE, MARGIN) for points in clouds]
        for points, embedding in zip(clouds, self.looks.embedder.embed_pictures(pictures), strict=True):
            self.proposals.append((points[:: len(points) // 50 + 1], len(points) * embedding))
        return segments, claims

    def name_all(self, candidates, budget):
        owners = np.repeat(np.arange(len(candidates)), [len(piece.points) for piece in candidates])
        tree = KDTree(np.concatenate([piece.points for piece in candidates]))
        sums = {}
        for points, embedding in self.proposals:
            distances, nearest = tree.query(points, distance_upper_bound=0.05)
            votes = np.bincount(owners[nearest[np.isfinite(distances)]], minlength=1)
            if votes.max() > 0.5 * len(points):
                sums[votes.argmax()] = sums.get(votes.argmax(), 0) + embedding
        looks = {
            index: Look(total / np.linalg.norm(total), 100.0, (1,), bounds_of(candidates[index].points), b"")
            for index, total in sums.items()
        }
        return [self.named(candidates[index], look) for index, look in looks.items()], set()
