import numpy as np
import pytest

import qsr
from qsr.mapping import parts as column
from qsr.mapping.appearance import colors_of, shape_of
from qsr.mapping.pieces import Piece
from qsr.scene.colors import color_name

X, Y = (axis.ravel() for axis in np.mgrid[-0.5:0.5:0.02, -0.5:0.5:0.02])
RED = (190, 30, 30)


def level_top(seen, other=RED):
    surfels = np.zeros((len(X), column.COLUMNS), np.float32)
    surfels[:, column.POSITION] = np.column_stack([X, Y, np.full_like(X, 0.7)])
    surfels[:, column.NORMAL] = 0, 0, 1
    surfels[:, column.COLOR] = np.where(X[:, None] < 0.2, RED, other)
    return Piece.of(1, surfels[seen], np.zeros(3), 0.0, 0.0)


@pytest.mark.parametrize(
    ("seen", "shape"),
    [
        (np.hypot(X, Y) < 0.48, "round"),
        (np.abs(Y) < 0.3, "rectangular"),
        ((np.hypot(X, Y) < 0.48) & (Y > 0), ""),
        ((X > 0.2) | (Y > 0.2), ""),
    ],
)
def test_a_shape_needs_a_whole_outline(seen, shape):
    assert shape_of(level_top(seen)) == shape


@pytest.mark.parametrize(("other", "names"), [((235, 235, 230), ["red", "white"]), ((95, 15, 15), ["red"])])
def test_shade_is_no_second_colour(other, names):
    assert [color_name(color) for color in colors_of(level_top(X < 1, other))] == names


def test_a_mapped_sofa_is_seen_to_be_fabric(first_map):
    scene = qsr.open_map(first_map)
    sofa = scene.get(qsr.Grounder().ask(scene, "the fabric sofa").matches[0].id)
    assert "fabric" in sofa.attributes["seen"] and "fabric sofa" in sofa.description
    assert sofa.attributes["usual for sofa"].endswith("soft, heavy, used to relax on")
