"""The `preview` node: pictures from a radiance field. It is a process of its own, so no answer waits."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from geometry_msgs.msg import PoseStamped
from qsr_interfaces.srv import Preview
from rclpy.callback_groups import ReentrantCallbackGroup
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from qsr.acting.robot import Halt, Stance
from qsr.errors import InputError, QsrError
from qsr.field import pictures
from qsr.field.previews import Previewer, PreviewRequest
from qsr.geometry.grids import Pose2
from qsr.scene.scene_map import SceneMap
from qsr_ros import convert, visuals
from qsr_ros.costmaps import CostmapInput
from qsr_ros.node import QsrNode, run
from qsr_ros.robot_pose import RobotPose
from qsr_ros.threads import Handover
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import Leash

_MOST_WAITING = 4
_OPTICAL_FRAME = "qsr_preview"


class PreviewNode(QsrNode):
    """It renders on another thread, so that TF and Ctrl-C are heard meanwhile."""

    def __init__(self) -> None:
        super().__init__("preview")
        if not (folder := str(self.parameter("field", ""))):
            raise InputError("give the folder that 'qsr field train' made, as the parameter 'field'")
        body = self.settings.robot
        self._previewer = Previewer.load(folder, robot=body, grounder=self.settings.grounder())
        self._robot = RobotPose(self, self.robot_frame)
        self._costmap = CostmapInput(self, body.costmap_topic, self._robot)
        self._worker, self._handover, self._asked = ThreadPoolExecutor(1), Handover(self), 0
        self._images = self.create_publisher(Image, "qsr/preview_image", LATCHED)
        self.create_service(Preview, "qsr/preview", self._on_preview, callback_group=ReentrantCallbackGroup())
        self.get_logger().info(f"previewing {self.map_folder} from the field in {folder}")

    def finish(self) -> bool:
        return self._handover.release()

    async def _on_preview(self, request: Preview.Request, _: Preview.Response) -> Preview.Response:
        if self._asked > _MOST_WAITING:
            return Preview.Response(status="busy", text="Too many previews are waiting.")
        self._asked += 1
        response = await self._handover.result(self._worker.submit(self._preview, request))
        self._asked -= 1
        if response and response.view:
            self._images.publish(response.image)
        return response or Preview.Response(status="stopped", text="The node is shutting down.")

    def _preview(self, request: Preview.Request) -> Preview.Response:
        try:
            scene = self.current_scene()
        except QsrError as error:
            return Preview.Response(status="no_map", text=str(error))
        try:
            wanted = self._read(request, scene)
            needs_floor = wanted.pose is None or wanted.instruction
            costmap = self._costmap.grid(scene.frame, Leash()) if needs_floor else None
            return self._response(self._previewer.preview(scene, wanted, costmap))
        except Halt as halt:
            return Preview.Response(status=halt.code.name.lower(), text=str(halt))
        except (QsrError, OSError) as error:
            return Preview.Response(status="bad_request", text=str(error))

    def _read(self, request: Preview.Request, scene: SceneMap) -> PreviewRequest:
        if len(request.move) != len(request.move_to):
            raise InputError("move_to needs one point for each id in move")
        start = convert.given_start(request)
        if start is None and (robot := self._robot.viewpoint(scene)):
            start = Stance(Pose2(robot[0], robot[1], robot[3]), robot[2])
        return PreviewRequest(
            text=request.text,
            id=request.id or None,
            among=request.among,
            start=start,
            pose=convert.pose_matrix(request.camera[0]) if request.camera else None,
            remove=request.remove,
            move=dict(zip(request.move, map(convert.xyz, request.move_to), strict=True)),
            instruction=request.instruction,
            width=request.width or pictures.WIDTH,
        )

    def _response(self, result: pictures.Preview) -> Preview.Response:
        response = Preview.Response(
            status=result.status,
            text=result.text,
            id="" if result.id is None else str(result.id),
            notes=list(result.notes),
            matches=convert.match_messages(result.matches),
        )
        if (picture := result.picture) is None:
            return response
        stamp, camera = self.get_clock().now().to_msg(), picture.camera
        header = Header(stamp=stamp, frame_id=_OPTICAL_FRAME)
        response.view, response.unknown = result.view, float(picture.unknown.mean())
        response.stale = list(map(str, picture.stale))
        response.image = visuals.image(picture.color, "rgb8", header)
        response.info = CameraInfo(
            header=header,
            width=camera.width,
            height=camera.height,
            distortion_model="plumb_bob",
            d=[0.0] * 5,
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=(camera.matrix @ np.eye(3, 4)).ravel(),
        )
        response.camera = PoseStamped(
            header=Header(stamp=stamp, frame_id=result.frame), pose=convert.full_pose(picture.pose)
        )
        return response


def main() -> None:
    run(PreviewNode)
    # Nothing is left to save, and Python's own exit would wait for the queue of pictures.
    os._exit(0)
