"""A task from pixels, with the real mapper watching."""

from dataclasses import replace

import numpy as np
import pytest

import qsr
from qsr.acting.robot import Code
from qsr.acting.simulated import MappingRobot
from qsr.acting.simulated_arm import SimulatedArm
from qsr.acting.tasks.planning import Situation
from qsr.acting.tasks.running import Chore
from qsr.acting.tasks.stowaways import add_stowaways
from qsr.geometry.grids import Pose2
from qsr.scene.operations import Remove
from qsr.settings import load_settings
from qsr.sim.robot import SimulatedRobot

SETTINGS = load_settings(overrides={"robot.profile": "sim"}).robot


def called(things, label):
    (found,) = [thing for thing in things if thing.label == label]
    return found


def test_the_mapper_follows_a_thing_that_is_carried_to_another_place(mapped, walk):
    body = SimulatedRobot(walk.home, Pose2(3, 2.6, -1.57))
    arm = SimulatedArm(body, SETTINGS)
    with qsr.Mapper(mapped, frame="world", resume=True) as mapper:
        robot, before = MappingRobot(body, mapper, SETTINGS, 2.0), called(mapper.scene, "mug")
        chore = Chore(mapper.store, robot, arm, SETTINGS)
        assert chore.run(chore.plan("pick up the mug")).holding == before.id
        robot.look_at(np.array(before.center))
        assert chore.run(chore.plan("put it on the floor")).code is Code.NONE
        true = called(body.home.objects, "mug")
        robot.look_at(true.bounds.mean(axis=0))
    assert (arm.unsafe, true.support) == ([], None)
    assert called(mapper.scene, "mug").id == before.id
    assert called(mapper.scene, "mug").center == pytest.approx(true.bounds.mean(axis=0), abs=0.06)


def test_what_was_mapped_as_a_part_of_a_table_becomes_a_load(mapped):
    with qsr.MapStore.open(mapped) as store:
        table, vase = called(store.scene, "coffee table"), called(store.scene, "vase")
        count, world = len(store.scene), Situation(store.scene).world
        add_stowaways(store, world, world.row(table.id))
        assert len(store.scene) == count

        points = np.vstack([store.evidence(item.id).points for item in (table, vase)])
        merged = {table.id: replace(store.evidence(table.id), points=points)}
        store.commit([Remove(vase.id, table.id)], author="test", evidence=merged)
        world = Situation(store.scene).world
        add_stowaways(store, world, world.row(table.id))
        world, new = Situation(store.scene).world, called(store.scene, "object")
    assert new.center == pytest.approx(vase.center, abs=0.06)
    assert world.row(new.id) in world.loads(world.row(table.id))
