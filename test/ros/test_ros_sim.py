"""The simulated robot: alone, and from pixels to arrival with the mapper and the navigator."""

import json
import math

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist
from nav2_msgs.action import NavigateToPose
from nav_msgs.msg import Odometry
from qsr_interfaces.msg import SceneMap
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import LaserScan
from std_msgs.msg import UInt32

from mock_robot import Goals, qsr_command
from qsr.geometry.grids import FREE, LETHAL, Pose2
from qsr.sim.home import make_home
from qsr.sim.robot import SimulatedRobot
from qsr.sim.space import distances
from qsr_ros import convert
from qsr_ros.player import start_node
from qsr_ros.topics import LATCHED

HOME = {"seed": 0, "rooms": 1}


class Latest(dict):
    def __init__(self, player, topics):
        for name, (kind, qos) in topics.items():
            player.node.create_subscription(kind, name, lambda m, name=name: self.update({name: m}), qos)
        player.wait(lambda: len(self) == len(topics), timeout=120)

    @property
    def pose(self):
        return convert.on_the_floor(convert.pose_matrix(self["/odom"].pose.pose))


def stands_still(player, heard):
    """By the robot's own stamps, since a simulator that is starved of the processor also seems to."""

    def stamp():
        return Time.from_msg(heard["/odom"].header.stamp)

    pose, until = heard.pose, stamp() + Duration(seconds=0.3)
    player.wait(lambda: stamp() > until)
    return heard.pose == pose


TOPICS = {"/odom": (Odometry, 1), "/sim/collisions": (UInt32, LATCHED)}


def test_it_takes_goals_and_velocities_and_counts_collisions(player):
    player.watched.append(start_node("sim", HOME))
    heard = Latest(player, TOPICS | {"/scan": (LaserScan, 1)})
    navigate, start = Goals(player, NavigateToPose, "/navigate_to_pose"), heard.pose
    assert 0.3 < min(heard["/scan"].ranges) < 3

    outdoors = navigate.send(pose=convert.stamped(Pose2(50, 50), "map"))
    navigate.result(outdoors)
    assert outdoors.ended.result().status == GoalStatus.STATUS_ABORTED
    turn = navigate.send(pose=convert.stamped(start._replace(yaw=3), "map"))
    player.wait(lambda: navigate.feedback)
    turn.cancel_goal_async()
    navigate.result(turn)
    assert turn.ended.result().status == GoalStatus.STATUS_CANCELED

    forward = Twist(linear=convert.vector((0.5, 0, 0)))
    player.wait(lambda: player.publish({"/cmd_vel": forward}) or heard.pose.offset(start)[0] > 0.01)
    player.wait(lambda: stands_still(player, heard))
    assert heard["/sim/collisions"].data == 0

    # Without the solids, it plans as if a table were four legs.
    body = SimulatedRobot(make_home(**HOME))
    laser = body.costmap()
    deception = laser.distance_to(laser.cells == LETHAL) * (laser.cells == FREE) * (body.clearance < 0.1)
    under_a_table = Pose2(*laser.points(deception == deception.max())[0])
    crash = navigate.send(pose=convert.stamped(under_a_table, "map"))
    navigate.result(crash)
    assert crash.ended.result().status == GoalStatus.STATUS_ABORTED
    player.wait(lambda: heard["/sim/collisions"].data == 1)
    assert player.stop_nodes() == [0]


def test_from_pixels_to_arrival_on_simulated_time(player, tmp_path):
    common = {"map": str(tmp_path / "map"), "robot.profile": "sim", "use_sim_time": True}
    player.watched += [start_node(name, common) for name in ("mapper", "navigator")]
    player.watched.append(start_node("sim", common | HOME))
    heard = Latest(player, TOPICS | {"/qsr/map": (SceneMap, LATCHED)})
    player.wait(lambda: player.count("mapped"), timeout=300)
    assert heard["/odom"].header.stamp.sec < 1000

    code, printed = qsr_command(player, "go", "a plant", "--search", "--json")
    assert (code, json.loads(printed)["status"]) == (0, "arrived"), printed
    assert json.loads(printed)["seen"] and heard["/sim/collisions"].data == 0
    plant = next(thing for thing in make_home(**HOME).objects if thing.label == "plant")
    x, y = plant.bounds.mean(axis=0)[:2] - heard.pose.position
    assert distances(heard.pose.position, [plant.bounds]).min() < 1
    assert abs(math.remainder(math.atan2(y, x) - heard.pose.yaw, math.tau)) < 0.6

    code, printed = qsr_command(player, "explore", "--seconds", "2")
    assert code == 0 and "The map has" in printed
    assert player.stop_nodes() == [0, 0, 0]
