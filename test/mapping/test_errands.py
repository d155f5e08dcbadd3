"""From words to arrival in the simulator, from pixels, with the real models."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

import qsr
from qsr.acting.errand import Errand
from qsr.acting.robot import Code, Stance
from qsr.acting.simulated import MappingRobot
from qsr.geometry.grids import FREE, LETHAL, Grid, Pose2
from qsr.geometry.poses import transform
from qsr.scene.operations import Add, Edit
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.objects import upright
from qsr.sim.robot import SimulatedRobot
from qsr.sim.space import distances

SETTINGS = load_settings(overrides={"robot.profile": "sim"}).robot


def run(path, body, errand):
    with qsr.Mapper(path, frame="world", resume=True) as mapper:
        outcome = errand(Errand(mapper.scene, MappingRobot(body, mapper, SETTINGS), SETTINGS))
    assert body.collisions == 0
    return outcome, mapper.scene


def named(home, label):
    return next(thing for thing in home.objects if thing.label == label)


def without(home, *labels, adding=()):
    return replace(home, objects=(*(thing for thing in home.objects if thing.label not in labels), *adding))


def assert_beside_and_facing(body, thing):
    assert distances(body.pose.position, [thing.bounds])[0] < 1
    x, y = thing.bounds.mean(axis=0)[:2] - body.pose.position
    assert body.pose.offset(body.pose._replace(yaw=np.arctan2(y, x)))[1] < 0.3


def test_it_arrives_and_sees_the_object(mapped, walk):
    body = SimulatedRobot(walk.home)
    outcome, _ = run(mapped, body, lambda errand: errand.go_to("go to the armchair"))
    assert (outcome.code, outcome.seen) == (Code.NONE, True)
    assert_beside_and_facing(body, named(walk.home, "armchair"))


def test_what_has_gone_is_no_arrival_and_leaves_the_map(mapped, walk):
    outcome, scene = run(mapped, SimulatedRobot(without(walk.home, "ball")), lambda e: e.go_to("the ball"))
    assert outcome.code is Code.GONE
    assert outcome.id == scene.history.removals()[0].object.id
    assert "ball" not in {item.label for item in scene}


def test_what_the_camera_cannot_find_is_no_arrival_but_stays_in_the_map(mapped, walk):
    class Dazzled(SimulatedRobot):
        def frame(self):
            frame = super().frame()
            images = frame.load()
            points = transform(frame.camera_to_world, images.camera.unproject(images.depth))
            near = np.linalg.norm(points - named(walk.home, "ball").bounds.mean(axis=0), axis=2) < 0.4
            return replace(frame, load=lambda: replace(images, depth=np.where(near, 0, images.depth)))

    outcome, scene = run(mapped, Dazzled(walk.home), lambda errand: errand.go_to("the ball"))
    assert (outcome.code, scene.get(outcome.id).label) == (Code.GONE, "ball")
    assert "cannot see it" in outcome.text


def test_what_was_moved_is_searched_for(mapped, walk):
    ball = replace(named(walk.home, "ball"), pose=upright(named(walk.home, "armchair").pose[:3, 3]))
    body = SimulatedRobot(without(walk.home, "ball", "armchair", adding=[ball]))
    outcome, _ = run(mapped, body, lambda errand: errand.go_to("the ball", search=True))
    assert outcome.code is Code.NONE
    assert_beside_and_facing(body, ball)


def test_without_search_or_time_it_does_not_roam(mapped, walk):
    body = SimulatedRobot(walk.home)
    assert run(mapped, body, lambda errand: errand.go_to("the piano"))[0].code is Code.NOT_FOUND
    assert run(mapped, body, lambda errand: errand.go_to("?", search=True))[0].code is Code.NOT_FOUND
    assert body.time == 0
    outcome, _ = run(mapped, body, lambda errand: errand.go_to("the piano", search=True, seconds=5))
    assert outcome.code is Code.OUT_OF_TIME
    assert 5 <= body.time < 7
    assert not body.driving


class Unsettling:
    """A robot that is at its goal at once, and whose every look puts object 1 at the next of `places`."""

    def __init__(self, store, places):
        self._store, self._places = store, iter(places)
        self._pose, self.drives = Pose2(1, 1), 0

    def now(self):
        return 0.0

    def stance(self):
        return Stance(self._pose)

    def costmap(self):
        return Grid(np.full((80, 200), FREE, np.int8), 0.05, Pose2(0, 0))

    def drive(self, goal, go_on):
        self._pose, self.drives = goal, self.drives + 1

    def look_at(self, point):
        if (x := next(self._places, None)) is not None:
            self._store.commit([Edit(1, {"center": (x, 3, 1)})], author="fusion")
        return True


@pytest.mark.parametrize(
    ("places", "drives", "end"),
    [(cycle([3.4, 3]), 2, 3), ([4.5, 6, 7.5], 4, 7.5)],
    ids=["wavers", "is carried off"],
)
def test_a_box_that_wavers_in_place_is_reached_and_one_that_moves_is_followed(tmp_path, places, drives, end):
    shelf = qsr.SceneObject(id=1, label="bookshelf", center=(3, 3, 1), size=(1, 0.4, 2))
    with qsr.MapStore.create(tmp_path) as store:
        store.commit([Add(shelf)], author="fusion")
        robot = Unsettling(store, places)
        outcome = Errand(qsr.open_map(tmp_path), robot, SETTINGS).go_to("the bookshelf")
    assert (outcome.code, robot.drives) == (Code.NONE, drives), outcome.text
    assert robot.stance().pose.offset(Pose2(end, 3))[0] < 1.5


@pytest.mark.slow
def test_exploring_maps_a_home_that_it_knew_nothing_of(tmp_path):
    home = make_home(2, rooms=2)
    body = SimulatedRobot(home, known=False)
    outcome, scene = run(tmp_path, body, Errand.explore)
    assert outcome.code is Code.NONE
    centers = np.array([item.center[:2] for item in scene])
    found = distances(centers, [thing.bounds for thing in home.objects]).min(axis=0) < 0.1
    assert found.mean() > 0.85


def test_without_a_costmap_it_explores_on_the_floor_that_it_sees(walk, tmp_path):
    body = SimulatedRobot(walk.home)
    with qsr.Mapper(tmp_path) as mapper:
        robot = MappingRobot(body, mapper, SETTINGS)
        robot.costmap = lambda: None
        assert Errand(mapper.scene, robot, SETTINGS).explore(seconds=30).code in (Code.NONE, Code.OUT_OF_TIME)
    assert body.travelled > 0.5
    assert body.collisions == 0


def test_the_laser_sees_legs_but_the_body_hits_the_top():
    home = make_home(1, rooms=2)
    table, body = named(home, "table"), SimulatedRobot(without(home, "chair"))
    middle, grid = table.bounds.mean(axis=0)[:2], body.costmap()
    assert grid.sample(grid.cells, middle) == FREE
    corners = table.bounds[:, :2]
    assert (grid.window(corners, 0).cells == LETHAL).sum() >= 4
    assert body.set_goal(Pose2(*middle)) is not None
    assert not body.step(60)
    assert body.collisions == 1
    assert distances(body.pose.position, [table.bounds])[0] == pytest.approx(0.22, abs=0.08)
