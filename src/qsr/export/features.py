"""Each point's position, instance and language feature, as NumPy arrays."""

from typing import IO

import numpy as np

from qsr.errors import InputError
from qsr.export.labelled import LabelledCloud
from qsr.geometry.arrays import Floats
from qsr.scene import sensed
from qsr.scene.scene_map import SceneMap


def write_npz(file: IO[bytes], scene: SceneMap, cloud: LabelledCloud) -> None:
    """An object's points share its feature, so the table is stored once: see `feature_row`."""
    if not len(cloud):
        raise InputError("the map holds boxes but no points; give a --cloud or a --recording to label")
    chunks = [(points.positions, cloud.colors(points, ids, real=True), ids) for points, ids in cloud]
    positions, colors, ids = (np.concatenate(column) for column in zip(*chunks, strict=True))
    numbers = sorted(cloud.objects)
    objects = [cloud.objects[number] for number in numbers]
    model, embeddings = _embeddings(scene)
    features = np.zeros((1 + len(objects), max(map(len, embeddings.values()), default=0)), np.float16)
    for row, item in enumerate(objects, 1):
        features[row] = embeddings.get(str(item.id), 0)
    np.savez_compressed(
        file,
        position=positions,
        color=colors,
        object_id=ids.astype(np.int32),
        feature_row=np.searchsorted(numbers, ids, side="right").astype(np.int32),
        features=features,
        labels=np.array(["", *(item.label for item in objects)]),
        map_ids=np.array(["", *(str(item.id) for item in objects)]),
        feature_model=model,
        frame=scene.frame,
        up=scene.up,
        scale=scene.scale,
    )


def _embeddings(scene: SceneMap) -> tuple[str, dict[str, Floats]]:
    """The model that embedded the most objects, and the unit vector of each by its id."""
    if scene.history is None:
        return "", {}
    with scene.history.reading() as database:
        model = sensed.commonest_embedding_model(database)
        views = sensed.read_embeddings(database, scene.objects, model)
    sums = {str(id): each.sum(axis=0) for id, each in views.items()}
    return model, {id: total / max(float(np.linalg.norm(total)), 1e-9) for id, total in sums.items()}
