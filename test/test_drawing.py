import numpy as np
import pytest
from PIL import Image

from qsr import MapStore, QsrError, SceneMap, SceneObject
from qsr.drawing.label_layout import place_labels
from qsr.drawing.top_down import draw_top_down
from qsr.scene.operations import Add
from qsr.scene.records import Keyframe

RED, WALL, FLOOR = (230, 0, 46), (138, 143, 150), (241, 238, 232)


def pixels_of(path, color):
    """(N, 2) rows and columns."""
    with Image.open(path) as image:
        return np.argwhere((np.asarray(image.convert("RGB")) == color).all(axis=-1))


@pytest.mark.parametrize("seed", range(3))
def test_crowded_labels_never_overlap_or_leave_the_picture(seed):
    rng = np.random.default_rng(seed)
    points, sizes = rng.normal(500, 180, (150, 2)).clip(0, 1000), rng.uniform((30, 17), (110, 17), (150, 2))
    centers = place_labels(points, sizes, np.array([[0, 0], [1000, 1000]]))
    placed = [at for at, center in enumerate(centers) if center is not None]
    assert len(placed) >= 135
    middle, half = np.array([centers[at] for at in placed]), sizes[placed] / 2
    overlapping = (np.abs(middle[:, None] - middle) < half[:, None] + half).all(axis=-1)
    assert overlapping.sum() == len(placed)
    assert (middle >= half).all() and (middle + half <= 1000).all()


def test_the_picture_is_levelled_and_highlights(tmp_path):
    pole = {"id": 1, "label": "tall", "center": (0, 0, 0), "size": (4, 20, 1)}
    draw_top_down(SceneMap.from_objects([pole], up=(0, -1, 0)), tmp_path / "map.png", highlight=["1"])
    height, width = np.ptp(pixels_of(tmp_path / "map.png", RED), axis=0)
    assert width / height == pytest.approx(4, rel=0.03)


@pytest.mark.parametrize("labels", [[], [r"$\broken{$", "杯子", "two\nlines", "long " * 100]])
def test_empty_maps_points_and_odd_labels_are_drawn(tmp_path, labels):
    scene = SceneMap.from_objects({"id": label, "label": label, "center": (0, 0, 0)} for label in labels)
    draw_top_down(scene, tmp_path / "map.png")
    assert len(pixels_of(tmp_path / "map.png", (0, 0, 0))) > 100  # The scale.


@pytest.mark.parametrize(
    ("name", "highlight", "message"),
    [("map.txt", [], "PNG"), ("none/map.png", [], "cannot write"), ("map.png", [7], "no object")],
)
def test_bad_requests_are_explained(tmp_path, name, highlight, message):
    with pytest.raises(QsrError, match=message):
        draw_top_down(SceneMap(), tmp_path / name, highlight=highlight)


def test_the_command_draws_walls_and_floor(qsr_main, tmp_path):
    floor = np.mgrid[0:3:0.05, 0:2:0.05, 0:1].reshape(3, -1).T + 0.025
    with MapStore.create(tmp_path / "map") as store:
        store.start_run("test")
        store.commit(
            [Add(SceneObject(id=1, label="sofa", center=(1, 1, 0.4), size=(1, 0.5, 0.8)))],
            author="test",
            keyframes=[Keyframe(store.new_keyframe_id(), 0.0, np.eye(4), "test")],
            structure={("floor", (0, 0, 0)): floor, ("wall", (0, 0, 0)): floor[floor[:, 1] > 1.95]},
        )
    picture = tmp_path / "map.png"
    assert qsr_main("draw", tmp_path / "map", "-o", picture).returncode == 0
    assert np.median(pixels_of(picture, WALL)[:, 0]) < np.median(pixels_of(picture, FLOOR)[:, 0]) - 300
