"""Grasps as a service's reply, and as markers for RViz."""

from geometry_msgs.msg import PoseStamped
from qsr_interfaces.srv import Grasps as GraspsService
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from qsr.acting.errand import Outcome
from qsr.acting.grasps import Grasps
from qsr.acting.hand import hand_boxes
from qsr.acting.settings import RobotSettings
from qsr.geometry.poses import transform
from qsr_ros.convert import full_pose, match_messages, point, vector


def response(found: Grasps) -> GraspsService.Response:
    header, grasps = Header(frame_id=found.frame), found.grasps
    return GraspsService.Response(
        status=found.status,
        text=found.text,
        id="" if found.id is None else str(found.id),
        poses=[PoseStamped(header=header, pose=full_pose(one.pose)) for one in grasps],
        bases=[PoseStamped(header=header, pose=full_pose(one.base)) for one in grasps],
        sides=[one.side for one in grasps],
        widths=[float(one.width) for one in grasps],
        openings=[float(one.opening) for one in grasps],
        scores=[float(one.score) for one in grasps],
        matches=match_messages(found.matches),
    )


def refusal(outcome: Outcome) -> GraspsService.Response:
    return GraspsService.Response(status=outcome.code.name.lower(), text=outcome.text)


def cleared(frame: str) -> MarkerArray:
    return MarkerArray(markers=[Marker(header=Header(frame_id=frame), action=Marker.DELETEALL)])


def markers(found: Grasps, robot: RobotSettings) -> MarkerArray:
    """A hand and an arrow for the base, for each grasp. All but the best are faint. They replace the last."""
    drawn = list(cleared(found.frame).markers)
    for rank, grasp in enumerate(found.grasps):
        color = ColorRGBA(r=0.15, g=0.9, b=0.35, a=0.2 if rank else 0.9)
        common = {"header": Header(frame_id=found.frame), "ns": f"grasp {rank + 1}", "color": color}
        drawn.append(
            Marker(type=Marker.ARROW, pose=full_pose(grasp.base), scale=vector((0.4, 0.05, 0.05)), **common)
        )
        for number, (low, high) in enumerate(hand_boxes(robot, grasp.opening), 1):
            pose = full_pose(grasp.pose)
            pose.position = point(transform(grasp.pose, (low + high) / 2))
            drawn.append(Marker(id=number, type=Marker.CUBE, pose=pose, scale=vector(high - low), **common))
    return MarkerArray(markers=drawn)
