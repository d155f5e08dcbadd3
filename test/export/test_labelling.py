"""A box before a wall, seen by a camera that slides sideways."""

from pathlib import Path

import numpy as np
import pytest
import trimesh

from qsr import QsrError, SceneMap
from qsr.export.labelled import label_cloud
from qsr.export.labelling import clean, dbscan, fill, vote
from qsr.export.map_points import MapPoints
from qsr.export.views import Views
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.recording import Recording
from qsr.geometry.camera import Camera
from qsr.geometry.poses import make_pose, transform
from qsr.mapping.reframing import move_map
from qsr.scene.operations import Add
from qsr.scene.records import Evidence, Keyframe, SceneObject
from qsr.scene.store import MapStore

CAMERA = Camera(100, 100, 39.5, 29.5, 80, 60)
MOTION = make_pose((3, 0, -2), (0, 0.6, 0, 0.8))


def sheet(half, z):
    x, y = np.meshgrid(*[np.arange(0.01 - half, half, 0.02)] * 2)
    return np.column_stack([x.ravel(), y.ravel(), np.full(x.size, z)])


BOX, WALL = sheet(0.2, 1.01), sheet(1.2, 2.01)
POSES = [make_pose((x, 0, 0), (0, 0, 0, 1)) for x in (-0.3, 0, 0.3)]


def recording(poses=POSES, *, first_stamp=0, farther=0.0):
    def images(true):
        x, y, _ = np.moveaxis(transform(true, CAMERA.unproject(np.full((60, 80), 1.01))), -1, 0)
        depth = np.where((np.abs(x) < 0.2) & (np.abs(y) < 0.2), 1.01, 2.01) + farther
        return lambda: Rgbd(np.full((60, 80, 3), 77, np.uint8), depth.astype(np.float32), CAMERA)

    frames = [Frame(first_stamp + at, pose, images(POSES[at])) for at, pose in enumerate(poses)]
    return Recording(Path("slide"), "test", frames)


@pytest.fixture
def store(tmp_path):
    with MapStore.create(tmp_path / "map", up=(0, -1, 0)) as store:
        store.commit(
            [Add(SceneObject(id=7, label="box", center=(0, 0, 1), size=(0.4, 0.4, 0.02)))],
            author="test",
            evidence={7: Evidence(BOX, 0.02, 1, 0)},
            keyframes=[Keyframe(at + 1, at, pose, "camera") for at, pose in enumerate(POSES)],
            structure={("wall", (0, 0, 0)): WALL},
        )
        yield store


def saved(points, folder):
    trimesh.PointCloud(points).export(folder / "own.ply")
    return folder / "own.ply"


def test_only_views_whose_depth_matches_vote(store):
    mapped = MapPoints(store.scene)
    on_box, hidden, in_the_air, on_wall = (0, 0, 1.01), (0, 0, 1.5), (0, 0, 0.7), (0, 0.5, 2.01)
    ids = vote(np.array([on_box, hidden, in_the_air, on_wall]), Views(recording(), mapped, 5), mapped)
    assert ids.tolist() == [7, 0, 0, -2]


@pytest.mark.parametrize(
    "frames", [recording([np.eye(4)] * 3), recording(first_stamp=50)], ids=["wrong poses", "never mapped"]
)
def test_a_recording_follows_the_map_into_a_new_frame(store, frames):
    move_map(store, MOTION)
    cloud = label_cloud(store.scene, recording=frames)
    depths = transform(np.linalg.inv(MOTION), cloud.thinned.positions)[:, 2]
    assert np.array_equal(cloud.ids, np.where(depths < 1.5, 7, -2))
    assert (cloud.thinned.colors == 77).all()


@pytest.mark.parametrize("frame", [np.eye(4), MOTION], ids=["first frame", "present frame"])
def test_the_map_alone_labels_every_point_of_a_cloud_in_order(store, tmp_path, frame):
    move_map(store, MOTION)
    points = np.concatenate([WALL, BOX, BOX + 0.001, [(9, 9, 9)]])
    [(chunk, ids)] = label_cloud(store.scene, saved(transform(frame, points), tmp_path))
    assert np.allclose(chunk.positions, transform(MOTION, points), atol=1e-5)
    assert ids.tolist() == [-2] * len(WALL) + [7] * 2 * len(BOX) + [0]


def test_a_map_of_boxes_labels_by_the_smallest(tmp_path):
    shelf = {"id": "s", "label": "shelf", "center": (0, 0, 1), "size": (1, 1, 1)}
    scene = SceneMap.from_objects([shelf | {"id": 4, "label": "book", "size": (0.4, 0.4, 0.1)}, shelf])
    [(_, ids)] = label_cloud(scene, saved(np.concatenate([BOX, sheet(0.2, 1.4)]), tmp_path))
    assert ids.tolist() == [4] * len(BOX) + [5] * len(BOX)


def test_what_belongs_elsewhere_is_refused(store, tmp_path):
    with pytest.raises(QsrError, match="in metres"):
        label_cloud(store.scene, saved(BOX * 1000, tmp_path))
    with pytest.raises(QsrError, match="does not lie on the map"):
        label_cloud(store.scene, recording=recording(farther=0.4))


def test_filling_takes_the_majority_within_its_radius():
    points = np.array([0, 0.01, 0.03, 0.04, 1])[:, None] * (1, 0, 0)
    assert fill(points, np.array([0, 1, 2, 2, 0])).tolist() == [2, 1, 2, 2, 0]
    assert not fill(points, np.zeros(5, int)).any()


def test_cleaning_drops_strays_and_keeps_tiny_objects():
    points = np.concatenate([BOX, [(0, 0, 1.3), (5, 5, 5)]])
    assert clean(points, np.array([1] * len(BOX) + [1, 2])).tolist() == [1] * len(BOX) + [0, 2]


def test_dbscan_joins_through_cores_only():
    first, *_, border, noise = clusters = dbscan(np.array([0, 0.1, 0.2, 0.3, 1.25, 2.2])[:, None], 1, 4)
    assert (clusters[:4] == first).all() and border == first and noise == -1
