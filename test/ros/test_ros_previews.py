"""The `preview` node."""

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose
from qsr_interfaces.srv import Preview

from qsr.field.previews import Previewer, PreviewRequest
from qsr.scene.store import open_map
from qsr_ros import convert
from qsr_ros.player import start_node
from tiny_field import tiny_field


def test_the_service_gives_the_librarys_picture_or_a_reason(player, tmp_path):
    tiny = tiny_field(tmp_path, steps=1)
    player.watched.append(start_node("preview", {"map": str(tiny.map_path), "field": str(tiny.folder)}))

    def call(**fields):
        return player.call(Preview, "/qsr/preview", **fields)

    wanted = PreviewRequest("the sofa", start=(3, 2.6, 0), move={8: (2, 0.7, 0.65)}, width=64)
    expected = Previewer(tiny.field).preview(open_map(tiny.map_path), wanted)
    start, there = Pose(position=Point(x=3.0, y=2.6)), Point(x=2.0, y=0.7, z=0.65)
    reply = call(text="the sofa", start=[start], move=["8"], move_to=[there], width=64)
    assert (reply.status, reply.id, reply.view, reply.image.encoding) == ("found", "1", "goal", "rgb8")
    assert np.abs(np.reshape(reply.image.data, (48, 64, 3)).astype(int) - expected.picture.color).mean() < 1
    assert convert.pose_matrix(reply.camera.pose) == pytest.approx(expected.picture.pose, abs=1e-6)
    assert reply.info.k[0] == pytest.approx(expected.picture.camera.fx)
    assert list(reply.notes) == list(expected.notes)
    absent = call(text="the giraffe")
    assert (absent.status, absent.view, absent.image.width) == ("not_found", "", 0)
    assert call(move=["8"]).status == "bad_request"
    assert player.stop_nodes() == [0]
