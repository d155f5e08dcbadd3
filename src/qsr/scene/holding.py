"""Objects that stand nowhere, since the robot or a person has them in hand."""

from collections.abc import Mapping

from qsr.scene.records import SceneObject

HELD_BY = "held by"
ROBOT, ASKER = "the robot", "the asker"
GRIP = "grip"
"""How the robot holds it. The object's box and points stay where it was picked up, until it is set down."""


def holder(item: SceneObject) -> str | None:
    return item.attributes.get(HELD_BY)


def unheld(attributes: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if name not in (HELD_BY, GRIP)}
