import itertools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from filelock import FileLock

from qsr.errors import InputError, MapError, RecordingError
from qsr.field import Field, train_field
from qsr.field.alignment import align
from qsr.field.calibration import Calibration
from qsr.field.scoring import psnr
from qsr.field.training import Options
from qsr.geometry.poses import make_pose, transform, turn_about
from qsr.mapping.agreement import Agreement
from qsr.mapping.kept_frames import kept_frames
from qsr.mapping.mapper import Mapper
from qsr.mapping.settings import MappingSettings
from qsr.mapping.updater import Proposal
from qsr.scene.store import MapStore
from qsr.sim.recording import SimulatedRecording
from qsr.sim.tour import tour
from tiny_field import CAMERA, tiny_field

COARSE = Options(voxel=0.08, refine_poses=False)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_field(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def few(tiny):
    return replace(tiny.recording, frames=tiny.recording.frames[:3])


@pytest.fixture(scope="module")
def novel(tiny):
    """Poses between the training frames, with what is truly seen from them."""
    return [(pose, tiny.renderer.render(CAMERA, pose)) for pose in tour(tiny.home)[2::12]]


def busiest(novel):
    return max(novel, key=lambda each: np.count_nonzero(each[1].instances))


def test_new_views_have_the_true_colour_depth_ids_and_classes(tiny, novel):
    field, labels = Field.load(tiny.folder), {thing.id: thing.label for thing in tiny.home.objects}
    for pose, truth in novel:
        view = field.render(CAMERA, pose)
        assert psnr(view.color, truth.color) > 22
        assert np.median(abs(view.depth - truth.depth)) < 0.01
        assert np.mean(view.instance == truth.instances) > 0.97
        for id in np.unique(view.instance[view.instance > 0]):
            assert {field.classes[n] for n in view.classes[view.instance == id]} == {labels[id]}
        assert field.classes[np.bincount(view.classes[truth.instances == 0]).argmax()] in ("wall", "floor")


def test_training_improves_on_fusion_and_resumes(few, tmp_path):
    frame = few.frames[1]

    def quality(**arguments):
        field = train_field(few, tmp_path, options=COARSE, **arguments).field
        return psnr(field.render(CAMERA, frame.camera_to_world).color, frame.load().color), field.header.steps

    fused, _ = quality(steps=0)
    quality(steps=10, resume=True)
    trained, steps = quality(steps=20, resume=True)
    assert trained > fused + 1 and steps == 30
    with pytest.raises(InputError, match="other frames"):
        train_field(replace(few, frames=few.frames[::-1]), tmp_path, resume=True, steps=1)


def test_an_object_is_removed_or_moved_and_nothing_else_is(tiny, novel):
    pose, truth = busiest(novel)
    id = int(np.bincount(truth.instances.ravel())[1:].argmax()) + 1
    before, without = tiny.field.render(CAMERA, pose), tiny.field.render(CAMERA, pose, edits={id: None})
    assert id not in without.instance
    assert np.mean(abs(without.depth - before.depth)[before.instance != id] < 0.01) > 0.9
    # Moved together with the camera, it looks the same.
    lift = turn_about(pose[:3, 3], 0.1, np.array([0, 0, 0.3]))
    moved = tiny.field.render(CAMERA, lift @ pose, edits={id: lift})
    assert np.mean(moved.instance[before.instance == id] == id) > 0.9
    assert np.median(abs(moved.depth - before.depth)[before.instance == id]) < 0.005
    with pytest.raises(InputError, match="no object 9999"):
        tiny.field.render(CAMERA, pose, edits={9999: None})


def test_what_no_frame_saw_has_no_depth(tiny):
    view = tiny.field.render(CAMERA, make_pose((0, 0, 50), (0, 0, 0, 1)))
    assert not view.depth.any() and not view.instance.any() and np.ptp(view.color) <= 1


def test_alignment_recovers_a_pose_and_an_exposure(tiny, novel):
    pose, truth = busiest(novel)
    photo = (tiny.field.render(CAMERA, pose).color * 0.8).astype(np.uint8)
    wrong = pose @ make_pose((0, 0, 0), (0, 0.008, 0, 1))
    found, gains = align(tiny.field.volume, CAMERA, photo, wrong, wrong)
    points = transform(pose, CAMERA.unproject(truth.depth)).reshape(-1, 3)
    exact, before, after = (CAMERA.project(transform(np.linalg.inv(p), points)) for p in (pose, wrong, found))
    assert abs(after - exact).mean() < 0.5 * abs(before - exact).mean()
    assert gains == pytest.approx([0.8] * 3, abs=0.03)


def test_drift_is_carried_over_to_nearby_poses_and_jitter_is_not():
    recorded = np.array([make_pose((0.05 * n, 0, 0), (0, 0, 0, 1)) for n in range(60)])
    near, far = (make_pose((1.52, 0, z), (0, 0, 0, 1)) for z in (0, 5))
    drift, jitter = recorded.copy(), recorded.copy()
    drift[:, 1, 3] += 0.02
    jitter[:, 1, 3] += 0.02 * (-1) ** np.arange(60)
    drifting, jittering = (Calibration(recorded, each, np.ones((60, 3))) for each in (drift, jitter))
    assert drifting.corrected(near)[1, 3] == pytest.approx(0.02, abs=1e-3)
    assert abs(drifting.corrected(far)[1, 3]) < 1e-3 and abs(jittering.corrected(near)[1, 3]) < 1e-3


def test_the_budget_ends_training_and_an_interrupt_keeps_it(few, tmp_path):
    ticks = itertools.count()
    field = train_field(few, tmp_path, minutes=1, options=COARSE, clock=lambda: next(ticks)).field
    assert field.header.steps > 0 and 50 < next(ticks) <= 63

    def interrupt(progress):
        if progress.psnr:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_field(few, tmp_path, resume=True, on_progress=interrupt)
    assert Field.load(tmp_path).header.steps == field.header.steps + 1


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tiny, few, tmp_path):
    with pytest.raises(InputError, match="--resume"):
        train_field(few, tiny.folder)
    with pytest.raises(InputError, match="is no field"):
        train_field(few, tiny.map_path, resume=True)
    with FileLock(tiny.folder / ".lock"), pytest.raises(InputError, match="another process"):
        train_field(few, tiny.folder, resume=True)
    with pytest.raises(MapError, match="kept no keyframes"):
        train_field(tiny.map_path, tmp_path / "new")
    elsewhere = [replace(f, camera_to_world=make_pose((9, 9, 9), (0, 0, 0, 1))) for f in few]
    with pytest.raises(RecordingError, match="does not lie on the map"):
        train_field(replace(few, frames=elsewhere), tmp_path / "new", map_path=tiny.map_path)
    assert not (tmp_path / "new").exists()


def test_no_tensor_is_made_on_the_default_device_when_rendering(tiny, novel):
    """A stand-in for a GPU: such a tensor would meet the field's on another device."""
    expected = tiny.field.render(CAMERA, novel[0][0]).color
    with torch.device("meta"):
        assert np.array_equal(tiny.field.render(CAMERA, novel[0][0]).color, expected)


def test_the_commands_train_score_and_render(tiny, qsr_main, tmp_path):
    poses = tour(tiny.home)[:6]
    SimulatedRecording(tiny.home, camera=CAMERA, poses=poses, noise=None).write(tmp_path / "walk")
    train = "field train walk -o field --minutes 0.005 --voxel 0.08 --hold-out --json"
    summary = json.loads(qsr_main(*train.split(), cwd=tmp_path).stdout)
    assert summary["frames"] <= 5 and summary["held_out"]["frames"] == 1

    def render(folder, *flags):
        result = qsr_main(
            "field", "render", folder, "--pose", "walk/pose/4.txt", "-o", "a.png", *flags, cwd=tmp_path
        )
        return (
            result.stderr if result.returncode else cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED)
        )

    truth = tiny.renderer.render(CAMERA, poses[4])
    assert psnr(render(tiny.folder)[..., ::-1], truth.color) > 25
    assert np.median(abs(render(tiny.folder, "--show", "depth") / 1000 - truth.depth)) < 0.01
    assert np.mean(render(tiny.folder, "--show", "instance", "--raw") == truth.instances) > 0.97
    assert render(tiny.folder, "--show", "class", "--width", 32).shape == (24, 32, 3)
    assert "knows no objects" in render("field", "--show", "instance")
    assert "is not a field" in render("walk")
    (file := tmp_path / "field/field.safetensors").write_bytes(file.read_bytes()[:-100])
    assert "is damaged" in render("field")
    (tmp_path / "walk/pose/4.txt").write_text(json.dumps((2 * np.eye(4)).tolist()))
    assert "must only rotate and translate" in render(tiny.folder)


class Idle:
    """An updater that maps nothing, so that no model is loaded."""

    author, pending, wants_another_view = "idle", False, False

    def __init__(self, store, vocabulary):
        pass

    def propose(self, keyframe, view):
        return Proposal()

    def catch_up(self, completely):
        return Proposal()

    def agreement(self, view, before=None):
        return Agreement()


def map_keeping(path, frames, megabytes):
    settings = MappingSettings(keep_keyframes_mb=megabytes, poses="exact")
    with Mapper(path, settings=settings, updater=Idle, resume=True) as mapper:
        for index, frame in enumerate(frames):
            mapper.add(replace(frame, stamp=3.0 * index))
    with MapStore.open(path) as store:
        return kept_frames(path, store.keyframes())


def test_a_field_from_kept_keyframes_is_in_the_maps_present_frame(few, tmp_path):
    assert len(map_keeping(tmp_path / "map", few, 1)) == 3
    turn, frame = turn_about(np.zeros(3), 0.5, np.array([1.0, 2, 0])), few.frames[1]
    with MapStore.open(tmp_path / "map") as store:
        store.commit(author="test", frame_motion=turn)
    next((tmp_path / "map/keyframes").glob("3-*")).write_bytes(b"cut short")
    field = train_field(tmp_path / "map", tmp_path / "field", steps=0, options=COARSE).field
    view = field.render(CAMERA, turn @ frame.camera_to_world)
    assert len(field.poses) == 2 and np.median(abs(view.depth - frame.load().depth)) < 0.02
    assert psnr(view.color, frame.load().color) > 22


def test_kept_keyframes_stay_within_their_limit_and_cover_every_view(few, tmp_path):
    assert not map_keeping(tmp_path / "none", few, 0)
    map_keeping(tmp_path / "all", few, 1)
    size = sum(path.stat().st_size for path in (tmp_path / "all/keyframes").iterdir())
    map_keeping(tmp_path / "all", [few.frames[2]] * 4, 1.05 * size / 1e6)
    assert sum(path.stat().st_size for path in (tmp_path / "all/keyframes").iterdir()) <= 1.05 * size
    with MapStore.open(tmp_path / "all") as store:
        kept = kept_frames(tmp_path / "all", store.keyframes())
    assert np.allclose([f.camera_to_world for f in kept], [f.camera_to_world for f in few], atol=1e-6)
