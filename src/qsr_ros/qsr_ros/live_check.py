"""`qsr check --live`: listen to a running robot as the mapper and the navigator would. Nothing moves."""

import os
import time

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from qsr.frames.topics import WORLD_FRAMES
from qsr.frames.transforms import frame_name
from qsr.settings import Settings
from qsr_ros import drivers
from qsr_ros.camera import Arrivals
from qsr_ros.feed import FrameFeed
from qsr_ros.nav2 import Nav2
from qsr_ros.node import QsrNode, every
from qsr_ros.readiness import Finding, make_state
from qsr_ros.robot_pose import FRESH_SECONDS, RobotPose
from qsr_ros.threads import Handover
from qsr_ros.topics import PATIENCE, checked_namespace

Report = dict[str, list[Finding]]
"""By what was checked."""

_STEADY = 2 * PATIENCE
"""Seconds that all must be well for, since some troubles take a while to show."""
_MOST_SKEW = FRESH_SECONDS / 2
_TRANSPORT = "with QSR's config/fastdds.xml in FASTRTPS_DEFAULT_PROFILES_FILE"
_CLOCKS = "Synchronise the computers' clocks with chrony. Give --use-sim-time only where /clock is sent."


def check_live(
    settings: Settings, *, namespace: str, seconds: float, use_sim_time: bool, namespaced_tf: bool
) -> Report:
    """Listen until all is well, or for `seconds`."""
    namespace = checked_namespace(namespace)
    remappings = ["--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"] * namespaced_tf
    rclpy.init(args=remappings, signal_handler_options=SignalHandlerOptions.NO)
    try:
        clock = [Parameter("use_sim_time", value=use_sim_time)]
        node = QsrNode(f"qsr_check_{os.getpid()}", settings, namespace=namespace, parameter_overrides=clock)
        try:
            return _listen(node, seconds)
        finally:
            node.destroy_node()
    finally:
        rclpy.shutdown()


def _listen(node: QsrNode, seconds: float) -> Report:
    checks, executor = _Checks(node), SingleThreadedExecutor()
    executor.add_node(node)
    started = troubled_at = time.monotonic()
    while True:
        pause = time.monotonic() + 0.25
        while time.monotonic() < pause:
            executor.spin_once(timeout_sec=0.05)
        report, now = checks.report(), time.monotonic()
        if not all(finding.ok for findings in report.values() for finding in findings):
            troubled_at = now
        if now - started > seconds or now - troubled_at > _STEADY:
            checks.close()
            return report


class _Checks:
    def __init__(self, node: QsrNode) -> None:
        settings, handover = node.settings, Handover(node)
        self._robot = settings.robot
        world = frame_name(settings.recording.world_frame or "") or None
        self._feed = FrameFeed(node, settings.recording, world, lambda frame: None)
        self._pose = RobotPose(node, node.robot_frame, self._feed.poses.buffer)
        self._state = make_state(node, handover)
        self._nav2 = Nav2(node, handover, settings.robot, self._state)
        every(node, 1.0, self._nav2.lifecycle.ask)

    def close(self) -> None:
        self._nav2.close()

    def report(self) -> Report:
        unknown = f"The profile '{self._robot.profile}' names no driver, so its state is not checked."
        return {
            "camera": self._cameras(),
            "clock": self._clocks(),
            "tf": [*self._camera_poses(), self._robot_pose()],
            "nav2": [self._nav2.finding()],
            "robot": self._state.findings() or [Finding(unknown, True)],
        }

    def _cameras(self) -> list[Finding]:
        cameras = self._feed.cameras
        start = drivers.start(self._robot.driver, "camera", "Start the camera's driver")
        fix = f"{start} {_TRANSPORT}, and check ROS_DOMAIN_ID."
        found = [_stream(images) for camera in cameras.inputs for images in camera.arrivals if images.rate]
        # Where all topics arrive, the driver runs, and the mapper's own advice is the fix.
        arriving = cameras.inputs and all(camera.is_arriving for camera in cameras.inputs)
        found += [_diagnosis(problem, "" if arriving else fix) for problem in cameras.problems()]
        found += [_diagnosis(problem) for problem in self._feed.image_problems()]
        if all(finding.ok for finding in found) and not any(camera.flowing for camera in cameras.inputs):
            found.append(Finding("No pair of colour and depth images has arrived.", False, fix))
        return found

    def _clocks(self) -> list[Finding]:
        cameras = self._feed.cameras.inputs
        streams = [images for camera in cameras for images in camera.arrivals if images.stamps]
        if not streams:
            return []
        if unstamped := [images.topic for images in streams if not any(images.stamps)]:
            what = f"The images on {', '.join(unstamped)} have no stamps."
            return [Finding(what, False, "Have the driver stamp each with the time when it was taken.")]
        worst = max(streams, key=lambda images: abs(images.age))
        way = "behind" if worst.age >= 0 else "ahead of"
        what = f"The stamps of {worst.topic} are {abs(worst.age):.2f} s {way} this computer's clock."
        return [_finding(what, abs(worst.age) <= _MOST_SKEW, _CLOCKS)]

    def _camera_poses(self) -> list[Finding]:
        feed, fix = self._feed, self._localiser_fix()
        if problems := feed.pose_problems():
            return [_diagnosis(problem, fix) for problem in problems]
        if feed.posed:
            return [Finding(f"The images have poses in '{feed.poses.world}'.", True)]
        waiting = feed.received and not feed.image_problems()
        return [Finding("No image has a pose yet.", False, fix)] if waiting else []

    def _robot_pose(self) -> Finding:
        world = self._feed.poses.world
        findings = [self._pose.finding(frame) for frame in ([world] if world else WORLD_FRAMES)]
        return next((finding for finding in findings if finding.ok), findings[0])

    def _localiser_fix(self) -> str:
        if self._robot.driver == "spot":
            return "Start Spot's driver, which publishes its poses, and give its name as the namespace."
        start = drivers.start(self._robot.driver, "navigation", "Start the robot's driver and localiser")
        return f"{start}. AMCL publishes nothing until it is given '2D Pose Estimate' in RViz."


def _finding(what: str, ok: bool, fix: str) -> Finding:
    return Finding(what, ok, "" if ok else fix)


def _stream(images: Arrivals) -> Finding:
    what = f"{images.topic}: {images.rate:.1f} Hz, {'reliable' if images.reliable else 'best-effort'}"
    periods = np.diff(images.stamps)
    # Only a best-effort stream loses images; the gaps in a reliable one are the driver's.
    if images.reliable or not 0 < 2 * periods.min() < periods.mean():
        return Finding(f"{what}.", True)
    return Finding(f"{what}; most images are lost.", False, f"Start the driver {_TRANSPORT}, or as reliable.")


def _diagnosis(problem: str, fix: str = "") -> Finding:
    """From the mapper's words, which give their own advice after a semicolon."""
    if not fix:
        problem, _, advice = problem.partition("; ")
        fix = _sentence(advice or "change the driver's settings, or name other topics")
    return Finding(_sentence(problem), False, fix)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?")))
