"""Colour without depth: the readers, stereo, and what the mapper makes of it. No model runs."""

import struct
import sys
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

import qsr
from qsr.errors import MapError, MissingExtraError, RecordingError
from qsr.export.labelled import label_cloud
from qsr.frames.check import check_recording
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.recording import RecordingSettings, open_recording
from qsr.frames.stills import photo_stills, photos_in, video_stills
from qsr.geometry.poses import motion, scaled_pose, transform
from qsr.mapping.offline import map_recording
from qsr.mapping.reconstruction import Reconstruction
from qsr.mapping.scaling import set_scale
from qsr.mapping.settings import MappingSettings
from qsr.mapping.updater import Proposal
from qsr.scene.operations import Add, Remove
from recording_writers import CAMERA, COLOR, INFO, MOUNT, Messages, pose, render

POSES = [pose((-0.6 + 0.02 * n, -0.5 + 0.12 * n, 0), yaw=8 - 2 * n) @ MOUNT for n in range(8)]
GRAIN = np.random.default_rng(0).uniform(20, 235, (3, 32, 32, 32))
UNIT = 0.25
"""Metres, of the COLMAP project."""


@cache
def view(n, camera=CAMERA):
    """Colour with a grain that stereo can match, true depth, and the points shown."""
    depth = render(POSES[n], camera)[1]
    points = transform(POSES[n], camera.unproject(depth))
    channels = [map_coordinates(g, np.moveaxis(points * 11, 2, 0), order=1, mode="grid-wrap") for g in GRAIN]
    return np.dstack(channels).astype(np.uint8), depth, points


def write_posed(folder, poses=POSES):
    for name in ("color", "pose", "intrinsic"):
        (folder / name).mkdir(parents=True)
    np.savetxt(folder / "intrinsic/intrinsic_color.txt", CAMERA.matrix)
    for n, at in enumerate(poses):
        Image.fromarray(view(n)[0]).save(folder / f"color/{n}.png")
        np.savetxt(folder / f"pose/{n}.txt", at)
    return folder


def write_colmap(folder, binary=False):
    model, lens = folder / "sparse/0", (130, 130, 80, 60)
    model.mkdir(parents=True), (folder / "images").mkdir()
    points = np.concatenate([view(n)[2][5::20, 5::20].reshape(-1, 3) for n in range(8)]) / UNIT
    images = []
    for n, at in enumerate(POSES):
        Image.fromarray(view(n)[0]).save(folder / f"images/shot {n}.png")
        inverse = np.linalg.inv(scaled_pose(at, 1 / UNIT))
        place = [*np.roll(Rotation.from_matrix(inverse[:3, :3]).as_quat(), 1), *inverse[:3, 3]]
        images.append((n + 1, place, f"shot {n}.png", [-1, *range(48 * n, 48 * n + 48)]))
    if not binary:
        (model / "cameras.txt").write_text(f"# cameras\n1 PINHOLE 160 120 {' '.join(map(str, lens))}\n")
        (model / "points3D.txt").write_text(
            "".join(f"{i} {x} {y} {z} 0 0 0 1\n" for i, (x, y, z) in enumerate(points))
        )
        lines = (
            f"{id} {' '.join(map(str, place))} 1 {name}\n{' '.join(f'0 0 {i}' for i in ids)}\n"
            for id, place, name, ids in images
        )
        (model / "images.txt").write_text("".join(lines))
        return folder
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ4d", 1, 1, 1, 160, 120, *lens))
    rows = [struct.pack("<Q3d3BdQ2I", i, *point, 0, 0, 0, 1, 1, 1, 0) for i, point in enumerate(points)]
    (model / "points3D.bin").write_bytes(struct.pack("<Q", len(rows)) + b"".join(rows))
    rows = [
        struct.pack(f"<I7dI{len(name)}sxQ", id, *place, 1, name.encode(), len(ids))
        + b"".join(struct.pack("<2dq", 0, 0, i) for i in ids)
        for id, place, name, ids in images
    ]
    (model / "images.bin").write_bytes(struct.pack("<Q", len(rows)) + b"".join(rows))
    return folder


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    kept = tmp_path_factory.mktemp("cache")
    return lambda path, **settings: open_recording(path, RecordingSettings(cache=kept, **settings))


def right_share(frame, n, factor=1):
    """Of all pixels, those with a depth within 5% of the truth."""
    images = frame.load()
    assert images.estimated
    return np.mean(np.abs(factor * images.depth / view(n)[1] - 1) < 0.05)


def test_rough_poses_are_refined_and_give_depth_and_up(tmp_path, opened):
    rough = [at @ pose(pitch=0.5 * (-1) ** n) for n, at in enumerate(POSES)]
    recording = opened(write_posed(tmp_path, rough))
    third, fourth = (frame.camera_to_world for frame in recording.frames[3:5])
    assert motion(np.linalg.inv(third) @ fourth, np.linalg.inv(POSES[3]) @ POSES[4])[1] < np.radians(0.25)
    assert right_share(recording.frames[4], 4) > 0.75
    report = check_recording(recording)
    assert not report.problems and report.scale_known and report.up[2] > 0.99
    assert "no depth images" in report.warnings[0]


@pytest.mark.parametrize("has_depth", [False, True])
def test_a_bag_is_read_without_depth(tmp_path, opened, has_depth):
    ros = Messages()
    stream = [(0, INFO, ros.info())]
    for n, at in enumerate(POSES):
        stream += [(n, COLOR, ros.image(view(n)[0], "rgb8", n)), (n, "/tf", ros.tf("odom", "optical", at, n))]
        stream += [(n, "/camera/depth/image_raw", ros.depth(np.ones((120, 160)), seconds=n))] * has_depth
    recording = opened(ros.write(tmp_path / "bag", stream), ignore_depth=has_depth)
    assert right_share(recording.frames[4], 4) > 0.75
    qsr.MapStore.create(tmp_path / "map", frame="odom").close()
    with pytest.raises(MapError, match="frame of their own"):
        map_recording(recording, tmp_path / "map", resume=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda at: at @ np.diag([1, -1, -1, 1]), "OpenGL"),
        (lambda at: scaled_pose(at, 1000), "must be in metres"),
        (lambda at: scaled_pose(at, 0), "stays in one place"),
    ],
)
def test_poses_that_stereo_cannot_use_are_refused(tmp_path, opened, change, cause):
    with pytest.raises(RecordingError, match=cause):
        opened(write_posed(tmp_path, list(map(change, POSES))))


@pytest.mark.parametrize("binary", [False, True])
def test_a_colmap_project_has_a_guessed_scale_unless_one_is_given(tmp_path, opened, binary):
    project = write_colmap(tmp_path, binary)
    given, guessed = opened(project, scale=UNIT), opened(project / "sparse/0")
    assert given.scale_known and not guessed.scale_known
    assert np.allclose([frame.camera_to_world for frame in given], POSES)
    assert given.frames[4].load().camera == CAMERA and right_share(given.frames[4], 4) > 0.75
    factor = POSES[0][2, 3] / guessed.frames[0].camera_to_world[2, 3]
    assert factor > 1.1 and right_share(guessed.frames[4], 4, factor) > 0.75
    (images,) = project.glob("sparse/0/images.*")
    images.write_bytes(images.read_bytes()[:30])
    with pytest.raises(RecordingError, match="damaged or cut short"):
        opened(project)


def test_photos_are_turned_upright_and_a_broken_one_is_skipped(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    Image.fromarray(np.rot90(view(0)[0])).save(tmp_path / "10.png", exif=exif)
    Image.fromarray(view(1)[0]).save(tmp_path / "9.png")
    (tmp_path / "11.jpg").write_text("no picture")
    first, second = photo_stills(photos_in(tmp_path), warnings := [])
    assert np.array_equal(first.color, view(1)[0]) and np.array_equal(second.color, view(0)[0])
    assert "11.jpg" in warnings[0]


def test_a_video_gives_its_sharpest_frames_and_needs_the_extra(tmp_path, opened, monkeypatch):
    video = cv2.VideoWriter(str(tmp_path / "walk.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 12, (160, 120))
    for n in range(6):
        video.write(view(n)[0] if n in (1, 5) else cv2.blur(view(n)[0], (7, 7)))
    video.release()
    assert [still.stamp for still in video_stills(tmp_path / "walk.avi")] == [1 / 12, 5 / 12]
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[rgb\]'"):
        opened(tmp_path / "walk.avi")


@pytest.mark.slow
def test_poses_are_found_for_photos_once(tmp_path, opened, monkeypatch):
    pytest.importorskip("pycolmap")
    camera = CAMERA.resized(400, 300)
    for n in range(8):
        Image.fromarray(view(n, camera)[0]).save(tmp_path / f"{n}.png")
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy
    poses = [frame.camera_to_world for frame in opened(tmp_path, intrinsics=intrinsics)]
    assert motion(poses[0], poses[-1])[1] == pytest.approx(np.radians(14), abs=0.02)
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    assert np.array_equal(opened(tmp_path, intrinsics=intrinsics).frames[-1].camera_to_world, poses[-1])


class Remover(Reconstruction):
    """The mapper's geometry alone, which names nothing."""

    author, pending = "test", False

    def propose(self, keyframe, view):
        self._observe(keyframe, view)
        return Proposal(self._gone)

    def _take_verdicts(self, gone, recolored):
        self._gone = [Remove(item.id) for item in gone]

    def catch_up(self, *, completely):
        return Proposal()


@pytest.mark.parametrize("estimated", [False, True])
def test_estimated_depth_removes_no_object_and_overrules_no_pose(tmp_path, estimated):
    with qsr.MapStore.create(tmp_path / "map") as store:
        ball = qsr.SceneObject(id=1, label="ball", center=(0.8, 0, 0.9), size=(0.2, 0.2, 0.2))
        store.commit([Add(ball)], author="test")
    settings = MappingSettings(poses="drifting")
    creeping = [pose((0.02 * n, 0, 0)) @ at for n, at in enumerate(POSES)]
    with qsr.Mapper(tmp_path / "map", resume=True, updater=Remover, settings=settings) as mapper:
        for n, at in enumerate(creeping):
            mapper.add(Frame(3.0 * n, at, lambda n=n: Rgbd(*view(n)[:2], CAMERA, estimated)))
        mapper.finish()
        as_given = all(np.allclose(k.camera_to_world, creeping[k.id - 1]) for k in mapper.store.keyframes())
    assert (len(mapper.scene), as_given) == ((1, True) if estimated else (0, False))


def test_a_recording_follows_its_map_to_the_new_scale(tmp_path, opened):
    recording = opened(write_colmap(tmp_path / "project"))
    recording = replace(recording, frames=recording.frames[4:5])
    (frame,) = recording
    images = frame.load()
    points = transform(frame.camera_to_world, images.camera.unproject(images.depth)[images.depth > 0])
    with qsr.MapStore.create(tmp_path / "map", scale="guessed") as store:
        store.start_run("test")
        store.commit(author="test", structure={("wall", (0, 0, 0)): points}, structure_voxel_size=0.02)
        with pytest.raises(MapError, match="mapper is writing"):
            set_scale(store, 1.3)
    with qsr.MapStore.open(tmp_path / "map") as store:
        set_scale(store, 1.3)
    fused = label_cloud(qsr.open_map(tmp_path / "map"), recording=recording).thinned.positions
    assert fused[:, 0].min() == pytest.approx(1.3 * points[:, 0].min(), abs=0.05)
