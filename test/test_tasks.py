"""Tasks carried out by the simulated robot on a map of true boxes. The tests play the mapper."""

from dataclasses import replace

import numpy as np
import pytest

import qsr
from qsr.acting.arm import ArmFailure, Mishap, Verb
from qsr.acting.robot import Code, Halt, Stance
from qsr.acting.simulated_arm import SimulatedArm
from qsr.acting.tasks.running import Chore
from qsr.models.settings import ModelSettings
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import Evidence
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.objects import upright
from qsr.sim.robot import SimulatedRobot

SETTINGS = load_settings(overrides={"robot.profile": "sim"}).robot
GROUNDER = qsr.Grounder(models=ModelSettings(sentences=""))
SOFA, TABLE, STAND, PLANT, MUG, BOTTLE = 1, 2, 3, 4, 11, 12


def living_room():
    home = make_home(3, rooms=1)
    bottle = next(thing for thing in make_home(0, rooms=2).objects if thing.label == "bottle")
    bottle = replace(
        bottle, id=BOTTLE, pose=upright((2.7, 1.6, 0.45)), support=TABLE, room=home.rooms[0].name
    )
    return replace(
        home, objects=(*(t for t in home.objects if t.id in (SOFA, TABLE, STAND, PLANT, MUG)), bottle)
    )


HOME = living_room()


def entry(thing):
    size = tuple(np.ptp(thing.bounds, axis=0))
    return qsr.SceneObject(id=thing.id, label=thing.label, center=tuple(thing.bounds.mean(axis=0)), size=size)


class Rig:
    """The robot. `on_look` is what its mapper does."""

    def __init__(self, store):
        self.store, self.body, self.on_look = store, SimulatedRobot(HOME), lambda: None
        self.arm = SimulatedArm(self.body, SETTINGS)

    def now(self):
        return self.body.time

    def stance(self):
        return Stance(self.body.pose, 0.0)

    def costmap(self):
        return self.body.costmap()

    def drive(self, goal, go_on):
        self.body.pose, self.body.time = goal, self.body.time + 5

    def look_at(self, point):
        look, self.on_look = self.on_look, lambda: None
        look()
        return True

    def look_around(self, go_on):
        pass

    def do(self, text, on_progress=lambda _: None):
        chore = Chore(self.store, self, self.arm, SETTINGS, GROUNDER, on_progress)
        result = chore.run(chore.plan(text))
        assert self.arm.unsafe == []
        return result

    def true(self, id):
        return next(thing for thing in self.body.home.objects if thing.id == id)

    def shift(self, id, by):
        pose = self.true(id).pose.copy()
        pose[:2, 3] += by
        things = (replace(t, pose=pose) if t.id == id else t for t in self.body.home.objects)
        self.body.change_home(replace(self.body.home, objects=tuple(things)))

    def assert_map_is_true(self):
        for thing in self.body.home.objects:
            item = self.store.scene.get(thing.id)
            assert item.center == pytest.approx(thing.bounds.mean(axis=0), abs=0.04)
            assert "held by" not in item.attributes


@pytest.fixture
def rig(tmp_path):
    with qsr.MapStore.create(tmp_path / "map") as store:
        store.commit([Add(entry(thing)) for thing in HOME.objects], author="test")
        yield Rig(store)


def test_a_table_is_cleared_moved_and_laid_again(rig):
    result = rig.do("move the coffee table next to the plant")
    assert (result.code, result.holding) == (Code.NONE, None)
    assert rig.true(TABLE).bounds[1, 1] > 3.4
    assert (rig.true(MUG).support, rig.true(BOTTLE).support) == (TABLE, TABLE)
    rig.assert_map_is_true()


def test_a_later_task_sets_down_what_is_held_whatever_a_person_pinned(rig):
    pinned = {"center": entry(rig.true(MUG)).center, "attributes": {"weight": "0.3 kg"}}
    rig.store.commit([Edit(MUG, pinned)], author=PERSON)
    assert rig.do("pick up the mug").holding == MUG
    assert rig.do("put it on the tv stand").code is Code.NONE
    assert rig.true(MUG).support == STAND
    assert rig.store.scene.get(MUG).attributes == {"weight": "0.3 kg"}
    rig.assert_map_is_true()


def test_it_replans_for_a_thing_that_has_moved_and_still_comes_back_to_the_start(rig):
    def seen_elsewhere():
        for id in (MUG, BOTTLE, TABLE):
            rig.shift(id, (-1.2, 0))
        moved = [Edit(id, {"center": entry(rig.true(id)).center}) for id in (MUG, BOTTLE, TABLE)]
        rig.store.commit(moved, author="test")

    start, reasons, rig.on_look = rig.body.pose, set(), seen_elsewhere
    result = rig.do("bring me the mug", lambda headway: reasons.add(headway.why))
    assert (result.code, result.replans, rig.body.pose) == (Code.NONE, 1, start)
    assert [thing.id for thing in rig.arm.given] == [MUG]
    assert any("mug" in reason for reason in reasons)


def test_another_mug_does_not_stand_in_for_one_that_has_gone(rig):
    other = entry(rig.true(MUG)).model_copy(update={"id": 50, "center": (0.3, 3, 0.53), "color": (200, 0, 0)})
    rig.store.commit([Edit(MUG, {"color": (0, 0, 200)})], author="test")
    rig.on_look = lambda: rig.store.commit([Remove(MUG), Add(other)], author="test")
    result = rig.do("bring me the mug")
    assert (result.code, rig.arm.holding(), rig.arm.given) == (Code.GONE, False, [])


def test_it_does_not_grasp_at_what_the_camera_no_longer_finds(rig):
    points = rig.true(MUG).bounds
    rig.store.commit(author="test", evidence={MUG: Evidence(points, 0.02, 1, 1.0)})
    result = rig.do("pick up the mug")
    assert (result.code, rig.arm.holding()) == (Code.GONE, False)
    assert "cannot see the mug" in result.text


def test_a_failed_grasp_is_followed_by_another(rig):
    handle, orders = rig.arm.handle, []

    def slipping(order, go_on):
        orders.append(order)
        if len(orders) == 1:
            raise ArmFailure(Mishap.MISSED, "It slipped.")
        handle(order, go_on)

    rig.arm.handle = slipping
    assert rig.do("pick up the mug").holding == MUG
    assert not np.allclose(orders[0].hand, orders[1].hand)


def test_a_mapper_that_saw_the_arm_at_work_leaves_one_object_with_its_id(rig):
    handle = rig.arm.handle

    def watched(order, go_on):
        handle(order, go_on)
        if order.verb is Verb.PICK:
            rig.store.commit([Remove(MUG)], author="test")
        else:
            rig.store.commit([Add(entry(rig.true(MUG)).model_copy(update={"id": 50}))], author="test")

    rig.arm.handle = watched
    assert rig.do("put the mug on the tv stand").code is Code.NONE
    assert [item.id for item in rig.store.scene if item.label == "mug"] == [MUG]
    rig.assert_map_is_true()


def test_a_stop_says_what_is_held_and_what_is_astray(rig):
    def stop_with_the_second(headway):
        if rig.arm.holding() and headway.step > 6:
            raise Halt(Code.CANCELLED, "Cancelled.")

    result = rig.do("move the coffee table next to the plant", stop_with_the_second)
    assert (result.code, result.holding) == (Code.CANCELLED, rig.arm.held.id)
    assert "I still hold" in result.text
    assert "I have not put" in result.text


def test_the_hand_is_believed_over_the_map(rig):
    rig.store.commit([Edit(BOTTLE, {"attributes": {"held by": "the robot"}})], author="test")
    assert rig.do("pick up the mug").holding == MUG
    assert rig.store.scene.get(BOTTLE).attributes == {}

    rig.store.commit([Edit(MUG, {"attributes": {}})], author="test")
    pose = rig.body.pose
    assert (rig.do("bring me the bottle").code, rig.body.pose) == (Code.ARM_FAILED, pose)


def test_a_load_that_cannot_be_grasped_is_refused_before_anything_moves(rig):
    book = qsr.SceneObject(id=50, label="book", center=(3.2, 1.55, 0.47), size=(0.3, 0.24, 0.04))
    rig.store.commit([Add(book)], author="test")
    result = rig.do("move the coffee table next to the plant")
    assert (result.code, result.done) == (Code.INFEASIBLE, ())
    assert "cannot grasp the book" in result.text


def test_what_the_map_has_in_its_place_already_is_looked_at(rig):
    rig.store.commit(author="test", evidence={MUG: Evidence(rig.true(MUG).bounds, 0.02, 1, 1.0)})
    assert [step.action for step in rig.do("put the mug on the coffee table").done][-1] == "look_at"
    rig.on_look = lambda: rig.store.commit([Remove(MUG)], author="test")
    assert rig.do("put the mug on the coffee table").code is Code.GONE
