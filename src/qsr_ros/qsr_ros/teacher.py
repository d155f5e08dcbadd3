"""Teaching by pointing: a name from `qsr/teach`, put where RViz is clicked or where the robot stands."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from qsr_interfaces.srv import Teach
from rclpy.node import Node
from rclpy.time import Time

from qsr.errors import InputError, QsrError
from qsr.frames.transforms import frame_name
from qsr.geometry.poses import transform
from qsr.scene.corrections import add_object, new_object
from qsr.scene.store import MapStore
from qsr_ros import convert
from qsr_ros.map_server import NO_MAP, MapServer
from qsr_ros.poses import PoseInput
from qsr_ros.robot_pose import RobotPose

_WAIT_SECONDS = 120.0  # RViz's clicks have other uses, so a forgotten name must not wait for ever


@dataclass(frozen=True)
class _Name:
    fields: dict[str, Any]
    place: bool
    expires: float


class Teacher:
    """`doubt` says why the robot's coordinates are not the map's at present, if they are not."""

    def __init__(
        self,
        node: Node,
        server: MapServer,
        poses: PoseInput,
        robot: RobotPose,
        doubt: Callable[[], str | None],
    ) -> None:
        self._log, self._server = node.get_logger(), server
        self._poses, self._robot, self._doubt = poses, robot, doubt
        self._waiting: _Name | None = None
        node.create_service(Teach, "qsr/teach", self._on_teach)
        node.create_subscription(PointStamped, "clicked_point", self._on_click, 10)

    def _on_teach(self, request: Teach.Request, response: Teach.Response) -> Teach.Response:
        self._waiting = None
        if not (request.label or request.here):
            return response
        if not (store := self._server.store):
            response.error_code, response.error_msg = response.NO_MAP, NO_MAP
            return response
        fields = {"label": request.label, "description": request.description}
        name = _Name(fields, request.place or request.here, time.monotonic() + _WAIT_SECONDS)
        try:
            new_object({**fields, "center": (0, 0, 0)})  # refused now, and not after the click
            if request.here:
                response.id = self._add(store, name, self._here(store), "where the robot stood")
            else:
                self._waiting, response.waiting = name, True
                self._log.info(f"click on {request.label!r} with RViz's Publish Point tool")
        except QsrError as error:
            response.error_code, response.error_msg = response.REFUSED, str(error)
        return response

    def _here(self, store: MapStore) -> tuple[float, ...]:
        if (viewpoint := self._robot.viewpoint(store.scene)) is None:
            raise InputError(f"TF has no fresh pose of the robot in '{store.scene.frame}'; see robot_frame")
        return viewpoint[:3]

    def _on_click(self, click: PointStamped) -> None:
        name, store = self._waiting, self._server.store
        if not (name and store):
            return
        if time.monotonic() > name.expires:
            self._waiting = None
            self._log.warning(f"the click came too late for {name.fields['label']!r}; call qsr/teach again")
            return
        target = frame_name(store.scene.frame)
        source = frame_name(click.header.frame_id) or target
        try:
            # The latest transform, which is what RViz drew with; its computer's clock may differ.
            if (pose := self._poses.offset(target, source, Time().to_msg())) is None:
                raise InputError(f"there is no TF path from '{source}' to '{target}'")
            center = transform(pose, np.array(convert.xyz(click.point)))
            self._add(store, name, tuple(center.tolist()), "clicked in RViz")
            self._waiting = None
        except QsrError as error:
            self._log.warning(f"the click added nothing: {error}")

    def _add(self, store: MapStore, name: _Name, center: tuple[float, ...], reason: str) -> str:
        if doubt := self._doubt():
            raise InputError(f"positions cannot be put in the map yet: {doubt}")
        fields = {**name.fields, "center": tuple(round(value, 3) for value in center)}
        item = add_object(store, fields, place=name.place, reason=reason)
        self._log.info(f"added {item.label!r} as object {item.id}")
        return str(item.id)
