"""A robot and a mapper in two network namespaces, with loss, delay, an outage and clocks that differ."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from ament_index_python.packages import get_package_prefix

import qsr
from qsr.scene.store import MapStore
from slow_link import SlowLink, is_possible

pytestmark = pytest.mark.skipif(not is_possible(), reason="needs root, iproute2 and /dev/net/tun")
HERE = Path(__file__).resolve().parent


def start(stack, namespace, *command, **options):
    # Nothing but the other namespace can be reached from there.
    environment = {name: value for name, value in os.environ.items() if name != "ROS_LOCALHOST_ONLY"}
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    environment["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(HERE.parents[1] / "config" / options.pop("profile"))
    process = subprocess.Popen(
        ["ip", "netns", "exec", namespace, *map(str, command)], env=environment, **options
    )
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def node(stack, namespace, name, *parameters):
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    program = Path(get_package_prefix("qsr_ros"), "lib/qsr_ros", name)
    return start(stack, namespace, program, "--ros-args", *arguments, profile="fastdds_wifi.xml")


def test_a_walk_is_mapped_over_a_bad_link_that_fails_for_a_while(tmp_path):
    folder, skew = tmp_path / "map", -3600
    with SlowLink(megabits=5, delay=0.04, loss=0.02) as link, ExitStack() as stack:
        mapper = node(stack, link.desk, "mapper", f"map:={folder}", "uplink:=true")
        uplink = node(stack, link.robot, "uplink")
        walk = [sys.executable, HERE / "far_robot.py", 50, skew]
        robot = start(stack, link.robot, *walk, profile="fastdds.xml", stdout=subprocess.PIPE)
        for line in robot.stdout:
            link.loss = 1 if 15 <= int(line) < 35 else 0.02
        for process in (uplink, mapper):
            process.send_signal(signal.SIGINT)
            assert process.wait(300) == 0
    with MapStore.open(folder) as store:
        stamps = [keyframe.stamp for keyframe in store.keyframes()]
    assert stamps[-1] < time.time() + skew + 10
    assert any(3.5 < stamp - stamps[0] < 6 for stamp in stamps), "frames from the outage"
    assert stamps[-1] - stamps[0] > 8
    assert qsr.Grounder().ask(qsr.open_map(folder), "a sofa").status == "found"
    assert 1e6 < link.bytes_carried < 15e6  # The raw images are 77 MB.
