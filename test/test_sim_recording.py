"""Rendering, sensor noise and recordings of simulated homes. Only tuning seeds are used."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from qsr.errors import MissingExtraError, QsrError
from qsr.geometry.poses import motion, transform
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.render import KINECT, Renderer
from qsr.sim.sensor import SensorNoise
from qsr.sim.tour import camera_pose, tour

SMALL = KINECT.resized(160, 120)


@pytest.fixture(scope="module")
def home():
    return make_home(0, rooms=1)


@pytest.fixture(scope="module")
def poses(home):
    return tour(home)[::4]


@pytest.mark.parametrize(("seed", "rooms"), [(1, 2), (2, 5)])
def test_the_tour_sees_everything_and_depth_lands_in_the_true_boxes(seed, rooms):
    home = make_home(seed, rooms)
    recording, renderer = SimulatedRecording(home), Renderer(home)
    boxes = {entry["id"]: entry for entry in recording.truth()["objects"]}
    assert set(boxes) == {thing.id for thing in home.objects}
    for pose in recording.poses[::6]:
        view = renderer.render(SMALL, pose)
        points = transform(pose, SMALL.unproject(view.depth))
        assert (view.depth > 0).mean() > 0.999
        for number in set(np.unique(view.instances)) - {0}:
            offsets = np.abs(points[view.instances == number] - boxes[number]["center"])
            assert (offsets <= np.array(boxes[number]["size"]) / 2 + 0.001).all()


def test_depth_is_along_the_optical_axis(home):
    view = Renderer(replace(home, objects=())).render(SMALL, camera_pose((2, 2, 1.2), 0, -np.pi / 2))
    assert np.allclose(view.depth, 1.2, atol=1e-5) and not view.instances.any()


def test_a_view_of_nothing_is_black_and_has_no_depth(home):
    view = Renderer(home).render(KINECT.resized(64, 64), camera_pose((50, 0, 1), 0))
    assert view.color.shape == (64, 64, 3)
    assert not (view.color.any() or view.depth.any() or view.instances.any())


def test_things_look_the_colour_that_the_truth_names():
    home = make_home(2, rooms=1)
    renderer = Renderer(home)
    views = [renderer.render(SMALL, pose) for pose in tour(home)[::2]]
    primaries = [thing for thing in home.objects if thing.color in ("red", "green", "blue")]
    assert primaries
    for thing in primaries:
        pixels = np.concatenate([view.color[view.instances == thing.id] for view in views])
        assert ("red", "green", "blue")[np.median(pixels, axis=0).argmax()] == thing.color, thing.label


def test_objects_can_be_moved_and_removed(home, poses):
    sofa, table = home.objects[:2]
    raised = table.pose.copy()
    raised[2, 3] += 0.5
    changed = replace(home, objects=(replace(table, pose=raised), *home.objects[2:]))
    truth = {entry["id"]: entry for entry in SimulatedRecording(changed, poses=poses * 3).truth()["objects"]}
    assert sofa.id not in truth
    assert truth[table.id]["center"][2] == pytest.approx(table.bounds[:, 2].mean() + 0.5, abs=1e-3)


def test_a_seed_gives_the_same_pixels_in_any_order_and_on_any_thread(home, poses):
    first = list(SimulatedRecording(home, camera=SMALL, poses=poses))
    second = list(SimulatedRecording(make_home(0, rooms=1), camera=SMALL, poses=poses))
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(lambda frame: frame.load(), second[::-1]))[::-1]
    for frame, twin, images in zip(first, second, loaded, strict=True):
        assert np.array_equal(frame.camera_to_world, twin.camera_to_world)
        assert np.array_equal(frame.load().color, images.color)
        assert np.array_equal(frame.load().depth, images.depth)
    redrawn = next(iter(SimulatedRecording(home, camera=SMALL, poses=poses, noise_seed=1)))
    assert not np.array_equal(redrawn.load().depth, loaded[0].depth)


def test_noise_is_small_and_can_be_turned_off(home, poses):
    [noisy], [exact] = (SimulatedRecording(home, poses=poses[:1], noise=n) for n in (SensorNoise(), None))
    assert np.array_equal(exact.camera_to_world, poses[0])
    distance, angle = motion(noisy.camera_to_world, poses[0])
    assert 0 < distance < 0.02 and 0 < angle < 0.01
    images, ideal = noisy.load(), exact.load()
    assert images.depth.dtype == np.float32 and images.color.dtype == np.uint8
    assert 0.5 < np.abs(images.color.astype(int) - ideal.color).mean() < 5
    assert 0 < np.median(np.abs(images.depth - ideal.depth)) < 0.03


def _sensed(depth):
    exact = np.broadcast_to(depth, (480, 640)).astype(np.float32)
    return SensorNoise().depth(exact, KINECT, np.random.default_rng(0))


def test_depth_noise_grows_with_range_squared_and_is_quantised():
    near, far = _sensed(1.0), _sensed(4.0)
    assert far.std() / near.std() == pytest.approx(16, rel=0.25)
    assert far.mean() == pytest.approx(4, abs=0.005)
    assert len(np.unique(far)) < 10


def test_depth_is_lost_out_of_range_at_outlines_and_at_grazing_angles():
    assert not _sensed(0.3).any() and not _sensed(7.0).any()
    step = _sensed(np.where(np.arange(640) < 320, 1.0, 2.0))
    assert np.flatnonzero((step == 0).any(axis=0)).tolist() == [319, 320]
    slope = (np.arange(640) - KINECT.cx) / KINECT.fx
    tilted = [_sensed(2 / (1 + np.tan(np.radians(angle)) * slope).clip(0.01))[:, 320] for angle in (60, 87)]
    assert tilted[0].all() and (tilted[1] > 0).mean() < 0.2


def test_a_written_recording_holds_the_same_frames(home, poses, tmp_path):
    recording = SimulatedRecording(home, camera=SMALL, poses=poses)
    recording.write(tmp_path)
    assert json.loads((tmp_path / "truth.json").read_text()) == recording.truth()
    assert np.allclose(np.loadtxt(tmp_path / "intrinsic/intrinsic_depth.txt")[:3, :3], SMALL.matrix)
    for index, frame in enumerate(recording):
        images = frame.load()
        assert np.allclose(np.loadtxt(tmp_path / f"pose/{index}.txt"), frame.camera_to_world, atol=1e-6)
        assert np.allclose(
            np.array(Image.open(tmp_path / f"depth/{index}.png")) / 1000, images.depth, atol=6e-4
        )
        assert np.abs(np.array(Image.open(tmp_path / f"color/{index}.jpg"), int) - images.color).mean() < 4


def test_an_interrupted_write_leaves_nothing(home, poses, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        SimulatedRecording(home, camera=SMALL, poses=poses).write(tmp_path / "home", on_frame=interrupt)
    assert not list(tmp_path.iterdir())


def test_a_pose_that_is_not_rigid_is_refused(home):
    with pytest.raises(QsrError, match="pose"):
        Renderer(home).render(SMALL, np.zeros((4, 4)))


def test_a_missing_ray_caster_names_the_extra(home, monkeypatch):
    for module in ("embreex.mesh_construction", "open3d"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match="'sim' extra"):
        Renderer(home)


def test_the_command_writes_a_recording_and_never_overwrites(qsr_main, tmp_path):
    folder = tmp_path / "home"
    assert qsr_main("simulate", "-o", folder, "--seed", 5, "--rooms", 1).returncode == 0
    truth = (folder / "truth.json").read_text()
    assert "sofa" in truth and Image.open(folder / "color/63.jpg").size == (640, 480)
    again = qsr_main("simulate", "-o", folder, "--rooms", 1)
    assert again.returncode == 1 and "already exists" in again.stderr and "Traceback" not in again.stderr
    assert (folder / "truth.json").read_text() == truth
