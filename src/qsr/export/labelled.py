"""A cloud whose points carry the ids of a map's objects."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsr.errors import InputError
from qsr.export.cloud import Grid, Points
from qsr.export.cloud_file import CloudFile
from qsr.export.labelling import clean, fill, vote
from qsr.export.legend import NOTHING, id_colors, own_colors
from qsr.export.map_points import MapPoints
from qsr.export.views import Views, points_of
from qsr.frames.recording import Recording
from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.poses import transform
from qsr.mapping.settings import MappingSettings
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap

_log = logging.getLogger(__name__)
CELL = 0.02
_LEAST_LABELLED = 0.25


@dataclass(frozen=True)
class LabelledCloud:
    """Loop over it for all its points in chunks, in the map's frame, each with its ids."""

    objects: dict[int, SceneObject]
    """By the number that their points carry."""
    thinned: Points
    """One point to a cell, with the ids that the source gave it, if any."""
    ids: Ints
    """For `thinned`."""
    file: tuple[CloudFile, Grid, Floats] | None = None
    """A user's cloud, its cells, and its transform into the map."""

    def __len__(self) -> int:
        return len(self.ids) if self.file is None else self.file[1].count

    def __iter__(self) -> Iterator[tuple[Points, Ints]]:
        if self.file is None:
            yield self.thinned, self.ids
            return
        chunks, grid, to_map = self.file
        for chunk in chunks:
            yield chunk.moved(to_map), self.ids[grid.rows(chunk.positions)]

    def summary(self) -> dict[str, float]:
        """Counts of points, and shares of cells."""
        cells = max(len(self.ids), 1)
        return {
            "points": len(self),
            "skipped": self.file[0].skipped if self.file else 0,
            "on_objects": int(np.count_nonzero(self.ids > NOTHING)) / cells,
            "on_structure": int(np.count_nonzero(self.ids < NOTHING)) / cells,
        }

    def colors(self, points: Points, ids: Ints, *, real: bool) -> Image:
        """To show points in: one for each id, or with `real` their own, failing that their object's."""
        if not real:
            return id_colors(ids)
        return own_colors(ids, self.objects) if points.colors is None else points.colors


def label_cloud(
    scene: SceneMap,
    cloud: Path | str | None = None,
    recording: Recording | None = None,
    *,
    cell: float = CELL,
    max_range: float = MappingSettings().max_range,
) -> LabelledCloud:
    """Label the PLY or PCD file `cloud`, or else the depth of `recording`, or else give the map's own voxels.

    Points within one `cell` (metres) share an id.
    """
    if not 0.001 <= cell <= 1:
        raise InputError(f"the cell should be from 0.001 to 1 metre, not {cell}")
    mapped = MapPoints(scene)
    file = None
    if cloud is not None:
        grid = Grid(chunks := CloudFile(cloud), cell)
        file = chunks, grid, _frame_of(grid.points.positions, mapped)
        points = grid.points.moved(file[2])
    views = None if recording is None else Views(recording, mapped, max_range)
    if file is None:
        if views is None:
            own = mapped.points
            return LabelledCloud(mapped.objects, own, np.zeros(0, np.int32) if own.ids is None else own.ids)
        points = Grid(map(points_of, views), cell).points
    ids = label_points(points.positions, mapped, views)
    if (share := np.mean(ids != NOTHING)) < _LEAST_LABELLED:
        hint = f"Is it in metres, and in the map's frame ({scene.frame})?"
        if not share:
            raise InputError(f"no point of the cloud lies on anything in the map. {hint}")
        if len(mapped.points):
            _log.warning("Only %.1f%% of the cloud lies on anything in the map. %s", 100 * share, hint)
    return LabelledCloud(mapped.objects, points, ids, file)


def label_points(positions: Floats, mapped: MapPoints, views: Views | None) -> Ints:
    ids = mapped.ids_at(positions) if views is None else vote(positions, views, mapped)
    return clean(positions, fill(positions, ids))


def _frame_of(positions: Floats, mapped: MapPoints) -> Floats:
    """A cloud that was saved before the map's frame moved fits better once it is moved too."""
    as_given, moved = (mapped.agreement(p) for p in (positions, transform(mapped.sensed_to_map, positions)))
    if moved <= as_given:
        return np.eye(4)
    _log.warning("The cloud is in the frame that the map began in, and was moved into its present one.")
    return mapped.sensed_to_map
