"""The mapper node with a vision-language model behind an endpoint."""

from itertools import islice

import qsr
from llm_server import LlmServer, raw, says
from qsr.sim.home import make_home
from qsr.sim.recording import FRAME_RATE, SimulatedRecording
from qsr_ros.player import start_node

EVERYWHERE = [{"label": "gizmo", "at": [x, 600], "description": "a gizmo"} for x in (200, 500, 800)]


def test_the_node_reports_a_failing_model_and_maps_once_it_answers(player, tmp_path):
    frames = iter(SimulatedRecording(make_home(0, rooms=1)))
    with LlmServer(raw({"error": "no such model"}, 404)) as server:
        chosen = {"mapping.updater": "scenelm", "mapping.scenelm.llm_url": server.url}
        player.watched.append(start_node("mapper", {"map": str(tmp_path / "map"), **chosen}))
        player.play(islice(frames, 8), FRAME_RATE)
        player.wait(lambda: "HTTP 404 Not Found: no such model" in str(player.status))
        assert player.count("failures refused") == player.count("model_keyframes") > 0
        server.replies = [says({"map": {}, "add": EVERYWHERE})]
        player.play(islice(frames, 20), FRAME_RATE)
        player.wait(lambda: player.count("applied ADD") and "no usable reply" not in str(player.status))
        assert player.stop_nodes() == [0]
    assert {item.label for item in qsr.open_map(tmp_path / "map")} == {"gizmo"}
