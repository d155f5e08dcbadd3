"""Plays a simulated room through the real nodes over DDS, and asks them about it."""

import math
import sys
import tempfile
from pathlib import Path

import rclpy
from ament_index_python.packages import get_package_share_directory
from rclpy.signals import SignalHandlerOptions

from qsr.errors import QsrError
from qsr.sim.home import Home, make_home
from qsr.sim.recording import FRAME_RATE, SimulatedRecording
from qsr_ros.player import Player, start_node
from qsr_ros.transport import keep_to_this_computer

_SEED = 0


def _questions(home: Home) -> list[str]:
    """About the largest things in the home, and one that is not. The nodes see only pixels and poses."""
    things = sorted(home.truth()["objects"], key=lambda thing: -math.prod(thing["size"]))
    labels = list(dict.fromkeys(thing["label"] for thing in things))
    return [*(f"Where is the {label}?" for label in labels[:5]), "Is there an elephant?"]


def _play(player: Player) -> None:
    recording = SimulatedRecording(make_home(_SEED, rooms=1))
    print(f"Playing {len(recording)} frames of a simulated room to the mapper node", flush=True)
    player.play(recording, FRAME_RATE)
    print(
        f"\nThe mapper received {player.count('received')} frames and has {player.count('objects')} objects."
    )
    for question in _questions(recording.home):
        answer = player.ask(question)
        print(f"\n/qsr/query {question}\n  {answer.status}: {answer.text}", flush=True)


def main() -> None:
    keep_to_this_computer(Path(get_package_share_directory("qsr_bringup"), "config"))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    player = Player()
    with tempfile.TemporaryDirectory(prefix="qsr-ros-demo-") as folder:
        try:
            for name in ("mapper", "grounding"):
                player.watched.append(start_node(name, {"map": str(Path(folder, "map"))}))
            _play(player)
        except (QsrError, OSError, KeyboardInterrupt) as error:
            sys.exit(f"ros-demo: {str(error) or 'interrupted'}")
        finally:
            player.stop_nodes()
            rclpy.shutdown()


if __name__ == "__main__":
    main()
