"""Spot as spot_ros2 presents it, in a simulated home, on a `Player`'s node.

Names, encodings, QoS and the TF tree follow the driver's source, and the images' rotations the SDK's.
The cameras' places and lenses are estimates.
"""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
from geometry_msgs.msg import Pose
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from spot_msgs import msg
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from qsr.acting.settings import RobotSettings
from qsr.geometry.camera import Camera
from qsr.geometry.grids import FREE, LETHAL, UNKNOWN, along
from qsr.geometry.poses import make_pose, transform
from qsr.sim.render import Renderer
from qsr.sim.robot import SimulatedRobot
from qsr.sim.sensor import SensorNoise
from qsr.sim.tour import camera_pose
from qsr_ros import convert, visuals
from qsr_ros.player import transform_message
from qsr_ros.sim_actions import SimNavigation
from qsr_ros.spot_nav2 import default_prefix
from qsr_ros.topics import LATCHED

KEPT = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STANDING_HEIGHT, FLOOR_AT_BOOT, SINKING = 0.52, 7.0, 0.02
FISHEYE, DEPTH = Camera(165, 165, 159.5, 119.5, 320, 240), Camera(80, 80, 79.5, 44.5, 160, 90)
HAND = Camera(276, 276, 159.5, 119.5, 320, 240)
NOISE = SensorNoise(min_range=0.2, depth_spread=0.004)


def placed(x=0.0, y=0.0, z=0.0, **turns):
    return make_pose((x, y, z), Rotation.from_euler("ZYX", [turns.get(a, 0) for a in "abc"]).as_quat())


def mount(position, yaw, pitch, roll):
    return camera_pose(position, *np.radians([yaw, pitch])) @ placed(a=math.radians(roll))


# The front cameras look across each other, and lie on their sides.
MOUNTS = {
    "frontleft": mount((0.41, 0.04, 0.02), -33, -21, 78),
    "frontright": mount((0.41, -0.04, 0.02), 33, -21, 102),
    "left": mount((-0.12, 0.11, 0.04), 90, -17, 0),
    "right": mount((-0.12, -0.11, 0.04), -90, -17, 180),
    "back": mount((-0.42, 0, 0.01), 180, -17, 0),
}
BESIDE_DEPTH, IN_WRIST = placed(x=0.04), mount((0.14, 0, 0.03), 0, -10, 0)
ODOM = placed(3, -2, 1, a=0.7)
KNEES = [(-0.05, side * 0.32, -0.1) for side in (1, -1)]


class SpotDriver:
    """Its status topics and services. It is ready until a test changes that."""

    def __init__(self, player, name=""):
        self.player, self.prefix, self.root = player, default_prefix(name), f"/{default_prefix(name)}"
        self.calls, self.lean, self._stored, self._leaning_until = [], np.eye(4), np.eye(4), 0
        self.reset()
        node = player.node
        player.qos |= {f"{self.root}status/{topic}": LATCHED for topic in ("estop", "power_states")}
        node.create_service(Trigger, f"{self.root}stop", self._on_stop)
        node.create_service(Trigger, f"{self.root}stand", self._on_stand)
        node.create_service(GetParameters, f"{self.root}spot_ros2/get_parameters", self._on_parameters)
        node.create_subscription(Pose, f"{self.root}body_pose", self._on_body_pose, 1)
        node.create_timer(0.1, self._report)

    def reset(self):
        self.owner, self.pressed, self.powered, self.standing = "ros_spotcore:spot_ros2-71", "", True, True
        self.plugged = self.grabs = self.silent = False

    def _on_stop(self, *_):
        self.calls.append("stop")
        return Trigger.Response(success=True)

    def _on_body_pose(self, pose):
        self._stored = convert.pose_matrix(pose)
        self.calls.append("lean" if pose.orientation.w < 1 else "straight")

    def _on_stand(self, *_):
        self.calls.append("stand")
        self.lean, self._leaning_until = self._stored, time.monotonic() + 0.7
        return Trigger.Response(success=True)

    def _on_parameters(self, request, _):
        known = {"get_lease_on_action": ParameterValue(type=1, bool_value=self.grabs)}
        return GetParameters.Response(values=[known[name] for name in request.names])

    def _report(self):
        owner = msg.LeaseOwner(client_name=self.owner)
        leases = [msg.LeaseResource(resource=name, lease_owner=owner) for name in ("all-leases", "body")]
        estops = [
            msg.EStopState(name=name, type=kind, state=1 if name == self.pressed else 2)
            for name, kind in (("hardware_estop", 1), ("payload_estop", 1), ("software_estop", 2))
        ]
        settled = time.monotonic() > self._leaning_until
        status = {
            "leases": msg.LeaseArray(resources=leases),
            "estop": msg.EStopStateArray(estop_states=estops),
            "power_states": msg.PowerState(
                motor_power_state=1 + self.powered, shore_power_state=2 - self.plugged
            ),
            "feedback": msg.Feedback(standing=self.standing and settled, sitting=not self.standing),
        }
        if not self.silent:
            self.player.publish({f"{self.root}status/{topic}": one for topic, one in status.items()})


class MockSpot(SpotDriver):
    """With a body and cameras. `vision` has the home's x and y, but its z is not the floor's, and sinks."""

    def __init__(self, player, home, name="", *, arm=True, pictures=True):
        super().__init__(player, name)
        self.body, self.renderer = SimulatedRobot(home), Renderer(home)
        self.wrist = placed(0.4, 0, 0.26) if arm else None
        self.navigation, self.blind, self.cameras_at = None, set(), {}
        self.pictures = pictures
        self._thread, self._job, self._due, self._stepped = ThreadPoolExecutor(1), None, 0, time.monotonic()
        self._views, self._publishers = {}, {}
        links = [(np.eye(4), "body", "head"), (IN_WRIST, "arm_link_wr1", "hand_color_image_sensor")][
            : 1 + arm
        ]
        for camera, pose in MOUNTS.items():
            links += [(pose, "head", camera), (BESIDE_DEPTH, camera, f"{camera}_fisheye")]
        player.qos["/tf_static"] = LATCHED
        player.publish({"/tf_static": self._transforms(links, Header().stamp)})
        # The stitched view has no depth, and must not be taken for a camera.
        self._publisher("camera/frontmiddle_virtual/image", Image)
        self._timer = player.node.create_timer(0.1, self._step)

    def close(self):
        self._timer.cancel()
        self._thread.shutdown()

    @property
    def floor_z(self):
        return FLOOR_AT_BOOT - SINKING * self.body.travelled

    def _transforms(self, links, stamp):
        named = [(pose, self.prefix + parent, self.prefix + child) for pose, parent, child in links]
        return TFMessage(transforms=[transform_message(*link, stamp) for link in named])

    def _step(self):
        now, stamp = time.monotonic(), self.player.node.get_clock().now().to_msg()
        unharmed, self._stepped = self.body.step(min(now - self._stepped, 0.5)), now
        if self.navigation:
            self.navigation.step(unharmed)
        if self.body.driving:
            self.lean = self._stored
        ground = convert.pose_matrix(convert.pose_message(self.body.pose))
        body, vision = ground @ placed(z=STANDING_HEIGHT) @ self.lean, placed(z=-self.floor_z)
        back = np.linalg.inv(body)
        # By default the tree's root is `odom`, and `vision` hangs below the body.
        links = [(np.linalg.inv(ODOM) @ body, "odom", "body"), (back @ vision, "body", "vision")]
        links += [
            (back @ ground, "body", "gpe"),
            (back @ ground @ placed(z=STANDING_HEIGHT), "body", "flat_body"),
        ]
        limbs = np.array(KNEES)
        if self.wrist is not None:
            joints = {"arm_link_sh1": placed(0.29, 0, 0.19), "arm_link_el0": placed(0.3, 0, 0.4)}
            joints |= {"arm_link_wr0": self.wrist, "arm_link_wr1": self.wrist}
            joints["hand"] = self.wrist @ placed(x=0.2)
            links += [(pose, "body", joint) for joint, pose in joints.items()]
            limbs = np.vstack([limbs, self.wrist[:3, 3], joints["hand"][:3, 3]])
        self.player.publish({"/tf": self._transforms(links, stamp)})
        if now > self._due and (not self._job or (self._job.done() and not self._job.result())):
            self._due = now + 1
            self._job = self._thread.submit(self._film, body, self.wrist, transform(body, limbs), stamp)

    def _film(self, body, wrist, limbs, stamp):
        for camera, pose in MOUNTS.items():
            if camera not in self.blind:
                self.cameras_at[camera, stamp.sec, stamp.nanosec] = body @ pose
                depth = self._view(camera, DEPTH, body @ pose, limbs)[1]
                self._send(f"depth/{camera}", depth, DEPTH, camera, stamp)
        lenses = {
            name: (FISHEYE, body @ pose @ BESIDE_DEPTH, f"{name}_fisheye") for name, pose in MOUNTS.items()
        }
        if wrist is not None:
            lenses["hand"] = HAND, body @ wrist @ IN_WRIST, "hand_color_image_sensor"
        for camera, (lens, pose, frame) in lenses.items() if self.pictures else ():
            color, depth = self._view(frame, lens, pose, limbs[:0])
            code = cv2.COLOR_RGB2GRAY if camera != "hand" else cv2.COLOR_RGB2BGR
            self._send(f"camera/{camera}", cv2.cvtColor(color, code), lens, frame, stamp)
            self._send(f"depth_registered/{camera}", depth, lens, frame, stamp)

    def _view(self, frame, lens, pose, limbs):
        """A still view is rendered once. The limbs are balls."""
        key = self.renderer, pose.tobytes(), limbs.tobytes()
        if self._views.get(frame, [None])[0] != key:
            view, rng = self.renderer.render(lens, pose), np.random.default_rng(0)
            depth, rays = view.depth.copy(), lens.unproject(np.ones_like(view.depth))
            for center in transform(np.linalg.inv(pose), limbs):
                nearest = rays @ center / (rays**2).sum(axis=-1)
                hit = (np.linalg.norm(rays * nearest[..., None] - center, axis=-1) < 0.05) & (nearest > 0)
                depth[hit] = nearest[hit]
            millimetres = np.rint(1000 * NOISE.depth(depth, lens, rng)).astype(np.uint16)
            self._views[frame] = key, NOISE.color(view.color, rng), millimetres
        return self._views[frame][1:]

    def _send(self, folder, pixels, lens, frame, stamp):
        header = Header(stamp=stamp, frame_id=self.prefix + frame)
        encoding = "16UC1" if pixels.dtype == np.uint16 else "mono8" if pixels.ndim == 2 else "bgr8"
        info = CameraInfo(header=header, width=lens.width, height=lens.height, k=lens.matrix.ravel())
        info.distortion_model, info.d = "plumb_bob", [0.0] * 5
        self._publisher(f"{folder}/image", Image).publish(visuals.image(pixels, encoding, header))
        self._publisher(f"{folder}/camera_info", CameraInfo).publish(info)

    def _publisher(self, topic, kind):
        if topic not in self._publishers:
            self._publishers[topic] = self.player.node.create_publisher(kind, self.root + topic, KEPT)
        return self._publishers[topic]


class DepthCostmap:
    """Does with the clouds what Nav2's ObstacleLayer would, by the parameters that Nav2 would get."""

    def __init__(self, spot, parameters):
        self._spot, node = spot, spot.player.node
        costmap = parameters[f"{spot.root}global_costmap/global_costmap"]["ros__parameters"]
        self._layer, self._header = costmap["depth_layer"], Header(frame_id=costmap["global_frame"])
        self._footprint = np.array(json.loads(costmap["footprint"]))
        self.grid = replace(grid := spot.body.costmap(), cells=np.full_like(grid.cells, UNKNOWN))
        self.clouds, self.sources = {}, self._layer["observation_sources"].split()
        """By source: the camera's place and the points, in the home's frame."""
        for name in self.sources:
            topic, keep = self._layer[name]["topic"], lambda cloud, name=name: self._on_cloud(name, cloud)
            node.create_subscription(PointCloud2, topic, keep, qos_profile_sensor_data)
        self._publisher = node.create_publisher(OccupancyGrid, f"{spot.root}global_costmap/costmap", LATCHED)
        node.create_timer(0.5, self.update)

    def _on_cloud(self, name, cloud):
        camera, stamp = cloud.header.frame_id.removeprefix(self._spot.prefix), cloud.header.stamp
        pose = self._spot.cameras_at[camera, stamp.sec, stamp.nanosec]
        self.clouds[name] = (
            pose[:2, 3],
            transform(pose, np.frombuffer(cloud.data, "<f4").reshape(-1, 4)[:, :3]),
        )

    def update(self):
        grid = self.grid
        for name, (eye, points) in sorted(
            self.clouds.items(), key=lambda one: self._layer[one[0]]["marking"]
        ):
            source, z = self._layer[name], points[:, 2] + self._spot.floor_z
            points = points[(z >= source["min_obstacle_height"]) & (z <= source["max_obstacle_height"]), :2]
            if source["clearing"] and len(points):
                ray = along(eye, points, grid.resolution / 2).reshape(-1, 2)
                way = np.linalg.norm(ray - eye, axis=1)
                traced = (way >= source["raytrace_min_range"]) & (way <= source["raytrace_max_range"])
                grid.cells[grid.mask(ray[traced])] = FREE
            if source["marking"]:
                near = np.linalg.norm(points - eye, axis=1) <= source["obstacle_max_range"]
                grid.cells[grid.mask(points[near])] = LETHAL
        base = convert.pose_matrix(convert.pose_message(self._spot.body.pose))
        grid.cells[grid.filled((self._footprint @ base[:2, :2].T + base[:2, 3])[None])] = FREE
        self._publisher.publish(convert.grid_message(grid, self._header))


class SpotNavigation(SimNavigation):
    """The simulator's planner in place of Nav2's. It knows the true walls, and takes Spot to be round."""

    def __init__(self, spot):
        super().__init__(
            spot.player.node, spot.body, RobotSettings(nav2_action=f"{spot.root}navigate_to_pose")
        )
        spot.player.node.create_subscription(
            OccupancyGrid, f"{spot.root}qsr/solids", self._on_solids, LATCHED
        )
        spot.navigation, self.frames = self, set()

    def _begin(self, goal):
        self.frames.add(goal.pose.header.frame_id)
        goal.pose.header.frame_id = "map"
        super()._begin(goal)
