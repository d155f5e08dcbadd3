"""What a robot can lift or push at all, wherever the thing is."""

import math

from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.steps import Objection
from qsr.acting.tasks.world import World
from qsr.scene.holding import ASKER, HELD_BY

_LONGEST_CARRIED = 0.8


def against_lifting(world: World, row: int, robot: RobotSettings) -> Objection | None:
    item, physique = world.items[row], world.physique
    if objection := _against_handling(world, row, robot, robot.payload, "lifts"):
        return objection
    if (grip := physique.grip(item)) > robot.gripper_width:
        reason = f"it is {grip:.2f} m thick, and the gripper opens {robot.gripper_width:g} m"
        return _objection(world, row, "too_wide", reason)
    if (longest := max(item.size or (0.0,))) > _LONGEST_CARRIED:
        return _objection(world, row, "too_wide", f"at {longest:.2f} m it is too long to carry")
    return None


def lies_too_flat(world: World, row: int, robot: RobotSettings) -> bool:
    """Whether only its height would go between the fingers, so that they would have to get under it."""
    is_thin = math.isclose(world.physique.grip(world.items[row]), world.height(row), abs_tol=1e-3)
    has_rim = world.physique.has_rim(world.items[row])
    return bool(is_thin and not has_rim and 2 * world.half[row].min() > robot.gripper_width)


def against_pushing(world: World, row: int, robot: RobotSettings) -> Objection | None:
    item = world.items[row]
    if objection := _against_handling(world, row, robot, robot.push_limit, "pushes"):
        return objection
    if not world.is_on_floor(row):
        return _objection(world, row, "no_support", "it does not stand on the floor")
    if world.physique.has(item, "fragile") or item.size is None:
        return _objection(world, row, "fragile", "it might break if it were pushed")
    return None


def against_moving(world: World, row: int, robot: RobotSettings) -> Objection | None:
    """None if it can be either lifted or pushed."""
    lifting = against_lifting(world, row, robot)
    if lifting and world.is_on_floor(row) and not world.physique.has(world.items[row], "fragile"):
        return against_pushing(world, row, robot)
    return lifting


def _against_handling(
    world: World, row: int, robot: RobotSettings, most: float, verb: str
) -> Objection | None:
    item, physique = world.items[row], world.physique
    if robot.arm_side == "none":
        return _objection(world, row, "out_of_reach", "this robot has no arm")
    if item.attributes.get(HELD_BY) == ASKER:
        return _objection(world, row, "order", "it has been handed over")
    if physique.is_creature(item):
        return _objection(world, row, "fixed", "I do not handle people or animals")
    if physique.is_fixed(item) or not (world.solid[row] or HELD_BY in item.attributes):
        return _objection(world, row, "fixed", "it is fixed, or part of the building")
    if (mass := physique.mass(item)) > most:
        weighs = "it weighs" if physique.stated_mass(item) is not None else "I estimate it at"
        return _objection(
            world, row, "too_heavy", f"{weighs} {mass:.1f} kg, and this robot {verb} {most:g} kg"
        )
    return None


def _objection(world: World, row: int, kind: str, reason: str) -> Objection:
    return Objection(kind, world.items[row].id, f"I cannot move {world.name(row)}: {reason}.")
