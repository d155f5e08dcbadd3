"""A photo on /qsr/query, and captions beside the mapper."""

from qsr_interfaces.srv import Query

import qsr
from llm_server import LlmServer, hangs, says
from pictured_map import make_map, pillow
from qsr.models.embedder import Embedder
from qsr.models.pictures import as_jpeg
from qsr.models.settings import ModelSettings
from qsr_ros.player import start_node


def test_a_photo_is_a_question(player, tmp_path):
    path = make_map(tmp_path / "map", ["plain", "dots"], Embedder(ModelSettings(threads=1)))
    player.watched.append(start_node("grounding", {"map": str(path)}))
    answer = player.ask("", photo=list(as_jpeg(pillow("dots", -6))))
    assert (answer.status, answer.matches[0].id) == ("found", "2")
    assert player.ask("", photo=[1, 2, 3]).error_code == Query.Response.BAD_REQUEST


def test_captions_arrive_in_the_background_and_a_hung_model_holds_up_nothing(player, tmp_path):
    path = make_map(tmp_path / "map", ["plain", "dots"])
    with LlmServer(*[says("A soft pillow.")] * 3, hangs) as server:
        parameters = {"mapping.captions.llm_url": server.url, "mapping.captions.llm_timeout": 600}
        player.watched.append(start_node("mapper", {"map": str(path)} | parameters))
        player.wait(lambda: len(server.requests) == 4)
        assert player.stop_nodes() == [0]
    assert [item.description for item in qsr.open_map(path / "scene.md")] == ["Soft pillow.", ""]
