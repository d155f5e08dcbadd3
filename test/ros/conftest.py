"""Real rclpy and DDS, with the nodes as separate processes, in a ROS graph that stays on this computer."""

import itertools
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

rclpy = pytest.importorskip("rclpy", reason="the ROS tests need the workspace that `make test` builds")


_FILES = itertools.count()


@pytest.fixture(scope="module")
def ros(tmp_path_factory):
    """A graph for each file: rclpy leaves a destroyed node's publishers in the last one."""
    from rclpy.signals import SignalHandlerOptions

    from qsr_ros.transport import keep_to_this_computer

    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    share = 25 // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    number = os.getppid() + worker * share + next(_FILES) % share
    checks = {"ROS_PYTHON_CHECK_FIELDS": "1", "ROS_LOG_DIR": str(tmp_path_factory.mktemp("ros-log"))}
    with patch.dict(os.environ, checks):
        keep_to_this_computer(Path(__file__).resolve().parents[2] / "config", number)
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        yield
        rclpy.shutdown()


def end(nodes):
    """Gently first: a node that is killed stays in the graph, and takes the next test's requests with it."""
    for process in nodes:
        process.terminate()
    for process in nodes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def new_player(ros):
    """A context manager for a `Player`, which ends the nodes that it still watches at the end."""
    from rclpy.action import ActionClient, ActionServer

    from qsr_ros.player import Player

    @contextmanager
    def make():
        player = Player()
        try:
            yield player
        finally:
            end(player.watched)
            for action in list(player.node.waitables):  # rclpy leaves these in the graph
                if isinstance(action, ActionClient | ActionServer):
                    action.destroy()
            player.node.destroy_node()

    return make


@pytest.fixture
def player(new_player):
    with new_player() as player:
        yield player
