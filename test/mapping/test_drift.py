"""Maps from poses that drift or correct themselves, with the real models."""

from dataclasses import replace

import numpy as np
import pytest

import qsr
from qsr.geometry.poses import transform, turn_about
from qsr.mapping.settings import MappingSettings
from qsr.mapping.trail import Trail
from qsr.sim.objects import upright
from qsr.sim.recording import SimulatedRecording
from qsr.sim.sensor import odometry

LANDMARKS = ("sofa", "armchair", "tv", "ball")


def mapped_with(path, frames, reported, frame="world", **settings):
    with qsr.Mapper(path, frame=frame, settings=MappingSettings(**settings)) as mapper:
        for one, pose in zip(frames, reported, strict=True):
            mapper.add(replace(one, camera_to_world=pose))
    assert mapper.problem is None
    return mapper.scene


def worst_offset(scene, exact, to_present):
    """Of the landmarks, from where the robot's last pose says that they are."""
    return max(
        np.linalg.norm(item.center - transform(to_present, np.array(known.center)))
        for known in exact
        for item in scene
        if item.label == known.label and known.label in LANDMARKS
    )


def there_and_back(frames):
    frames = frames + frames[::-1]
    return frames, [frame.camera_to_world for frame in frames]


@pytest.mark.parametrize(
    ("frame", "errors"),
    [
        ("odom", {"degrees_per_metre": 4}),
        ("world", {"degrees_per_metre": 2.5}),
        ("spot/vision", {"degrees_per_metre": 0, "sinking": 0.06}),
    ],
)
def test_the_map_stays_whole_and_in_the_present_frame(first_map, frames, tmp_path, frame, errors):
    frames, true = there_and_back(frames)
    poses, exact = odometry(true, **errors), qsr.open_map(first_map)
    to_present = poses[-1] @ np.linalg.inv(true[-1])
    assert worst_offset(exact, exact, to_present) > 0.25
    scene = mapped_with(tmp_path, frames, poses, frame)
    assert len(scene) == pytest.approx(len(exact), abs=2)
    assert worst_offset(scene, exact, to_present) < 0.12
    with qsr.MapStore.open(tmp_path) as store:
        assert np.abs(store.structure("floor")[:, 2] - to_present[2, 3]).mean() < 0.08
        assert np.abs(store.keyframes()[0].camera_to_world - to_present @ true[0]).max() < 0.1


def test_a_map_in_odometry_is_not_trusted_until_it_has_been_seen_again(frames, tmp_path):
    mapped_with(tmp_path, frames[:30], [frame.camera_to_world for frame in frames[:30]], "odom")
    with qsr.Mapper(tmp_path, frame="odom", resume=True) as mapper:
        assert qsr.open_map(tmp_path).problem
        for frame in frames[:30]:
            mapper.add(frame)
        assert qsr.open_map(tmp_path).problem is None


def test_exact_poses_are_used_as_given(first_map, frames):
    given = {frame.stamp: frame.camera_to_world for frame in frames}
    with qsr.MapStore.open(first_map) as store:
        assert all(np.allclose(k.camera_to_world, given[k.stamp]) for k in store.keyframes())


def test_a_loop_walked_blind_is_closed_by_its_objects(first_map, frames, tmp_path):
    """The camera sees only floor on a long way round, and comes back half a metre and 12 degrees out."""
    frames, true = there_and_back(frames)
    images = frames[0].load()
    floor = replace(images, depth=np.full_like(images.depth, 1.2))
    way = np.sin(np.linspace(0, np.pi, 90))[:, None] * [0, -9, 0] + true[-1][:3, 3]
    down = [np.block([[np.diag([1, -1, -1]), place[:, None]], [np.eye(4)[3]]]) for place in way]
    errors = [
        turn_about(true[-1][:3, 3], share * np.radians(12), share * np.array([0.5, 0, 0]))
        for share in np.linspace(0, 1, len(down))
    ]
    away = [replace(frames[0], load=lambda: floor)] * len(down)
    again = [errors[-1] @ pose for pose in true]
    poses = true + [error @ pose for error, pose in zip(errors, down, strict=True)] + again
    scene, exact = mapped_with(tmp_path, frames + away + frames, poses, "odom"), qsr.open_map(first_map)
    assert len(scene) == pytest.approx(len(exact), abs=2)
    assert worst_offset(scene, exact, errors[-1]) < 0.12


def test_when_slam_takes_back_its_drift_the_map_follows_and_twins_merge(first_map, frames, tmp_path):
    frames, true = there_and_back(frames)
    poses = odometry(true[:-10], stretch=0, degrees_per_metre=0.7) + true[-10:]
    scene, exact = mapped_with(tmp_path, frames, poses, poses="exact"), qsr.open_map(first_map)
    assert len(scene) == pytest.approx(len(exact), abs=2)
    assert worst_offset(scene, exact, np.eye(4)) < 0.1


def test_a_localiser_that_was_wrong_from_the_start_takes_the_map_along(first_map, frames, tmp_path):
    wrong, true = upright((3, -2, 0), 1.0), [frame.camera_to_world for frame in frames]
    scene = mapped_with(tmp_path, frames, [wrong @ pose for pose in true[:50]] + true[50:])
    assert worst_offset(scene, qsr.open_map(first_map), np.eye(4)) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_closing_a_loop_undoes_a_steady_drift_all_along_it(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 200)
    radii = rng.uniform(4, 12, 2)
    true = [upright((radii[0] * np.cos(a), radii[1] * np.sin(a), 1), a) for a in angles]
    poses, trail = odometry(true, sinking=0.005), Trail()
    for keyframe, pose in enumerate(poses, 1):
        trail.add(keyframe, pose[:3, 3])
    bent = trail.close(1, true[-1] @ np.linalg.inv(poses[-1])).motions @ poses
    assert np.abs(np.subtract(poses, true)).max() > 0.8
    assert np.abs(bent - true).max() < 0.3


def test_a_head_that_swings_round_a_rearranged_room_is_not_lost(mapped, walk, frames):
    others = [thing for thing in walk.home.objects if thing.label not in ("sofa", "cushion", "bookshelf")]
    later = list(SimulatedRecording(replace(walk.home, objects=tuple(others)), poses=walk.poses))
    with qsr.Mapper(mapped, frame="world", resume=True) as mapper:
        for frame in frames[::-1]:
            mapper.add(frame)
        # Frames are lost in bursts, in each of which the camera turns far.
        for index in (index for index in range(len(later)) if index % 16 < 8):
            mapper.add(later[index])
            assert mapper.problem is None
    assert "sofa" not in {item.label for item in mapper.scene}
