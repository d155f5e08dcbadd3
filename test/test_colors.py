import numpy as np
import pytest
from matplotlib.colors import to_rgb

from qsr.scene.colors import COLOR_NAMES, color_fit, color_name


@pytest.mark.parametrize(
    ("rgb", "name"),
    [
        ((90, 20, 25), "red"),
        ((225, 215, 195), "white"),
        ((45, 60, 40), "green"),
        ((30, 40, 70), "blue"),
        ((40, 38, 45), "black"),
        ((120, 118, 112), "gray"),
        ((150, 110, 70), "brown"),
        ((205, 185, 150), "beige"),
        ((190, 170, 60), "yellow"),
    ],
)
def test_dim_and_warmly_lit_colours(rgb, name):
    assert color_name(rgb) == name


@pytest.mark.parametrize(
    "word", ["red", "green", "blue", "pink", "orange", "navy", "maroon", "tan", "gold", "grey", "ivory"]
)
def test_words_fit_their_css_colours(word):
    assert color_fit(word, np.multiply(to_rgb(word), 255)) > 0.9


def test_the_name_fits_best_and_fits_change_smoothly():
    for rgb in np.random.default_rng(0).integers(20, 255, (40, 3)):
        assert color_fit(color_name(rgb), rgb) == 1
        for name in COLOR_NAMES:
            assert 0 <= color_fit(name, rgb) == pytest.approx(color_fit(name, rgb + 1), abs=0.15)


def test_other_colours_and_other_words_do_not_fit():
    assert color_fit("blue", (200, 30, 30)) < 0.01
    assert color_fit("wooden", (150, 110, 70)) == 0
