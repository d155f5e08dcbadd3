"""The layout of simulated homes. Only tuning seeds are used."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import ndimage

from qsr.errors import QsrError
from qsr.geometry.poses import is_rigid, motion
from qsr.sim.home import make_home
from qsr.sim.tour import tour


@pytest.fixture(scope="module", params=range(10))
def home(request):
    return make_home(request.param, rooms=request.param % 5 + 1)


def test_nothing_cuts_into_anything_else(home):
    for a, b in combinations(home.objects, 2):
        shared = np.minimum(a.bounds[1], b.bounds[1]) - np.maximum(a.bounds[0], b.bounds[0])
        assert shared.min() < 1e-6 or (a.label, b.support) == ("sofa", a.id), (a.label, b.label)


def test_everything_is_inside_its_room(home):
    rooms = {room.name: room.bounds for room in home.rooms}
    for thing in home.objects:
        low, high = rooms[thing.room]
        assert (thing.bounds > low - 1e-6).all() and (thing.bounds < high + 1e-6).all(), thing.label


def test_things_stand_on_the_floor_or_their_support_or_hang_on_a_wall(home):
    by_id = {thing.id: thing for thing in home.objects}
    rooms = {room.name: room.bounds for room in home.rooms}
    for thing in home.objects:
        if thing.support:
            support = by_id[thing.support]
            heights = np.concatenate([part.corners[..., 2].ravel() for part in support.model.parts])
            assert np.abs(heights - thing.bounds[0, 2]).min() < 1e-3, thing.label
            assert (thing.bounds[0, :2] > support.bounds[0, :2]).all(), thing.label
            assert (thing.bounds[1, :2] < support.bounds[1, :2]).all(), thing.label
        elif thing.label in ("picture", "clock"):
            assert np.abs(thing.bounds - rooms[thing.room])[:, :2].min() < 1e-6
        else:
            assert thing.bounds[0, 2] == pytest.approx(0, abs=0.003), thing.label


def test_a_robot_can_drive_from_any_room_up_to_every_object(home):
    corners = np.concatenate([room.bounds[:, :2] for room in home.rooms])
    axes = map(np.arange, corners.min(axis=0), corners.max(axis=0), (0.05, 0.05))
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    regions, _ = ndimage.label(home.clearance(grid) > 0.35)
    reached = grid[regions == np.bincount(regions[regions > 0]).argmax()]
    rooms = {room.name: room.bounds[:, :2] for room in home.rooms}
    for thing in home.objects:
        low, high = rooms[thing.room]
        spots = reached[((reached > low) & (reached < high)).all(axis=1)]
        gap = np.linalg.norm(spots - spots.clip(*thing.bounds[:, :2]), axis=1).min()
        assert gap < (2.0 if thing.label in ("picture", "clock") else 1.5), thing.label


def test_the_tour_is_smooth_and_keeps_clear_of_things(home):
    poses = tour(home)
    steps = np.array([motion(a, b) for a, b in pairwise(poses)])
    positions = np.array(poses)[:, :3, 3]
    assert all(map(is_rigid, poses))
    assert steps[:, 0].max() <= 0.15 and np.degrees(steps[:, 1].max()) <= 12
    assert home.clearance(positions[:, :2]).min() > 0.25
    assert np.allclose(positions[:, 2], 1.2)
    assert 60 <= len(poses) / len(home.rooms) <= 120


def test_a_seed_is_one_home():
    assert make_home(3).truth() == make_home(3).truth() != make_home(4).truth()


def test_four_rooms_hold_every_navigation_goal_and_homes_vary():
    labels = [{thing.label for thing in make_home(seed, rooms=4).objects} for seed in range(3)]
    assert set.intersection(*labels) >= {"chair", "bed", "plant", "toilet", "tv", "sofa"}
    assert len(set.union(*labels)) >= 25


def test_glimpsed_things_are_unlabelled_and_unseen_ones_are_left_out():
    home = make_home(0, rooms=1)
    truth = home.truth({1: 3, 2: 2})
    assert [entry["id"] for entry in truth["objects"]] == [1]
    [glimpsed] = truth["unlabelled"]
    assert glimpsed["center"] == pytest.approx(home.objects[1].bounds.mean(axis=0), abs=1e-4)


@pytest.mark.parametrize(("seed", "rooms", "cause"), [(0, 0, "1 to 5"), (0, 6, "1 to 5"), (-1, 1, "seed")])
def test_impossible_homes_are_refused(seed, rooms, cause):
    with pytest.raises(QsrError, match=cause):
        make_home(seed, rooms)
