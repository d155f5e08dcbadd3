"""A task's plan as messages, and as markers for RViz."""

from collections.abc import Iterable, Sequence

import numpy as np
from qsr_interfaces import msg
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from qsr.acting.tasks.steps import Plan, Step
from qsr.geometry.arrays import Floats, Vector
from qsr.grounding.answer import Match
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap
from qsr_ros import convert, visuals

_TEXT_HEIGHT = 0.1


def step_messages(steps: Iterable[Step]) -> list[msg.Step]:
    return [
        msg.Step(
            action=step.action,
            id="" if step.object is None else str(step.object),
            text=step.text,
            where=step.where or "",
            target="" if step.target is None else str(step.target),
            position=[convert.point(step.position)] if step.position else [],
            pose=[convert.pose_message(step.pose)] if step.pose else [],
            way=[convert.point(corner) for corner in step.way],
        )
        for step in steps
    ]


def is_as_shown(plan: Plan, shown: Sequence[msg.Step]) -> bool:
    """Poses are left out: they shift with the robot and with every view that refines a box."""

    def gist(steps: Sequence[msg.Step]) -> list[tuple[str, ...]]:
        return [(step.action, step.id, step.where, step.target) for step in steps]

    return gist(step_messages(plan.steps)) == gist(shown)


def rivals(plan: Plan, scene: SceneMap) -> tuple[Match, ...]:
    items = [item for id in plan.candidates if (item := scene.get(id))]
    return tuple(Match(one.id, one.label, one.center, one.size, 1.0, one.description) for one in items)


def markers(plan: Plan, scene: SceneMap, z: float, now: int | None = None) -> MarkerArray:
    """The steps from `now` on, that one in green: where the robot stands, and where things go."""
    header, up = Header(frame_id=plan.frame), np.array(scene.up) / np.linalg.norm(scene.up)
    drawn = [Marker(header=header, action=Marker.DELETEALL)]
    centers, captions = dict[ObjectId, Vector](), list[Floats]()
    for number, step in list(enumerate(plan.steps))[now:]:
        color = (
            ColorRGBA(r=0.15, g=0.9, b=0.35, a=0.8)
            if number == now
            else ColorRGBA(r=0.3, g=0.6, b=1.0, a=0.5)
        )
        common = {"header": header, "id": number, "color": color}
        if step.pose:
            pose, scale = convert.pose_message(step.pose, z), convert.vector((0.4, 0.06, 0.06))
            drawn.append(Marker(ns="stands", type=Marker.ARROW, pose=pose, scale=scale, **common))
        if step.object is None or (item := scene.get(step.object)) is None:
            continue
        start = centers.get(item.id, item.center)
        end = centers[item.id] = step.position or start
        if step.position:
            drawn.append(visuals.box(item.model_copy(update={"center": end}), 0, ns="ends", **common))
            points, scale = [*map(convert.point, step.way or (start, end))], convert.vector((0.02, 0, 0))
            drawn.append(Marker(ns="ways", type=Marker.LINE_STRIP, points=points, scale=scale, **common))
        spot = np.array(end) + up * (max(item.size or (0,)) / 2 + 2 * _TEXT_HEIGHT)
        while any(np.linalg.norm(spot - other) < _TEXT_HEIGHT for other in captions):
            spot = spot + up * 1.2 * _TEXT_HEIGHT
        captions.append(spot)
        label = Marker(
            ns="steps", type=Marker.TEXT_VIEW_FACING, text=f"{number + 1}. {step.action}", **common
        )
        label.pose.position, label.scale.z = convert.point(spot), _TEXT_HEIGHT
        drawn.append(label)
    return MarkerArray(markers=drawn)
