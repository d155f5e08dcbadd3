"""Real rclpy and DDS, with the nodes as separate processes, in a ROS graph that stays on this computer."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

rclpy = pytest.importorskip("rclpy", reason="the ROS tests need the workspace that `make test` builds")


@pytest.fixture(scope="session")
def ros(tmp_path_factory):
    from rclpy.signals import SignalHandlerOptions

    from qsr_ros.transport import keep_to_this_computer

    keep_to_this_computer(Path(__file__).resolve().parents[2] / "config")
    os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros-log"))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture(scope="session")
def new_player(ros):
    """A context manager for a `Player`, which kills the nodes that it still watches at the end."""
    from rclpy.action import ActionClient, ActionServer

    from qsr_ros.player import Player

    @contextmanager
    def make():
        player = Player()
        try:
            yield player
        finally:
            for process in player.watched:
                process.kill()
                process.wait()
            for action in list(player.node.waitables):  # rclpy leaves these in the graph
                if isinstance(action, ActionClient | ActionServer):
                    action.destroy()
            player.node.destroy_node()

    return make


@pytest.fixture
def player(new_player):
    with new_player() as player:
        yield player
