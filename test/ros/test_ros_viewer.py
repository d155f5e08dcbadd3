"""The viewer node over HTTP, with a navigator and a mock Nav2."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from qsr_interfaces.srv import Approach

from mock_robot import MockRobot, make_map
from qsr.geometry.grids import Pose2
from qsr_ros.player import start_node


class Page:
    """A viewer node on a free port, and requests to it while the mock robot goes on spinning."""

    def __init__(self, player, log, name, **parameters):
        self._player = player
        with log.open("w") as file:
            self.process = start_node(
                "viewer",
                {"viewer_port": 0, **parameters},
                *("-r", f"__node:={name}"),
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        player.watched.append(self.process)
        player.wait(lambda: "driving is" in log.read_text(), timeout=180)
        self._url = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]

    def request(self, method, path, **options):
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(
                httpx.request, method, self._url + path, timeout=60, trust_env=False, **options
            )
            self._player.wait(reply.done)
        return reply.result()

    def go(self, **options):
        return self.request("POST", "/robot/go", json={"id": "mug"}, **options)

    def shows(self, condition):
        drive = {}

        def look():
            try:
                drive.update(self.request("GET", "/robot").json())
            except httpx.TransportError:  # The server that waited for the map closes its connections.
                return False
            return "stage" in drive and condition(drive)

        self._player.wait(look)
        return drive


def test_the_viewer_waits_for_a_map_shows_the_drive_and_drives_only_if_allowed(player, tmp_path):
    robot, folder = MockRobot(player), str(tmp_path / "map")
    robot.serve()
    robot.pose = Pose2(0.5, -0.25, 1.0)
    player.watched.append(start_node("navigator", {"map": folder, "robot.stall_seconds": 600}))
    onlooker = Page(player, tmp_path / "onlooker.log", "onlooker", map=folder)
    early = onlooker.request("GET", "/")
    assert (early.status_code, "Nothing is mapped yet" in early.text) == (503, True)
    make_map(folder)
    pilot = Page(player, tmp_path / "pilot.log", "pilot", map=folder, viewer_drive=True)
    player.wait(lambda: player.call(Approach, "/qsr/approach", id="mug").poses)

    assert onlooker.shows(lambda drive: drive["pose"])["pose"] == pytest.approx(robot.pose._asdict())
    assert "viewer_drive:=true" in onlooker.go().json()["detail"]
    assert pilot.go(headers={"Origin": "http://elsewhere.invalid"}).status_code == 403
    player.spin(0.5)
    assert robot.goals == []

    robot.script = ["hangs"]
    player.wait(lambda: pilot.go().status_code == 202)
    player.wait(lambda: robot.driving)
    for page in (pilot, onlooker):
        drive = page.shows(lambda drive: drive["stage"] == "driving" and drive["path"])
        assert (drive["target"], drive["goal"]) == ("mug", pytest.approx(robot.goals[0]._asdict()))
        assert drive["path"][-1] == pytest.approx(robot.goals[0][:2], abs=0.1)
    player.wait(lambda: pilot.request("POST", "/robot/stop").is_success)
    assert pilot.shows(lambda drive: drive["result"] and not drive["goal"])["stage"] == "idle"
    assert (robot.cancelled, robot.driving) == (1, 0)

    assert pilot.go().status_code == 202
    player.wait(lambda: robot.driving)
    player.watched.remove(pilot.process)
    pilot.process.send_signal(signal.SIGINT)
    player.wait(lambda: pilot.process.poll() is not None and not robot.driving)
    assert (pilot.process.returncode, robot.cancelled) == (0, 2)
    assert player.stop_nodes() == [0, 0]
