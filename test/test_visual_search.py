"""Pictures as the second step of a query, with the real image model."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import qsr
from pictured_map import make_map, pillow
from qsr.errors import InputError, MapError
from qsr.grounding.appearance_words import look_asked
from qsr.grounding.settings import GroundingSettings
from qsr.models.embedder import Embedder
from qsr.models.pictures import as_jpeg, read_photo
from qsr.models.settings import ModelSettings
from qsr.scene.operations import Edit

DOTTED = "the pillow with polka dots"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    patterns = ["plain", "dots", "checks", "checks", None]
    return make_map(tmp_path_factory.mktemp("pillows") / "map", patterns, Embedder(ModelSettings(threads=1)))


@pytest.fixture(scope="module")
def ask(path):
    grounder, scene = qsr.Grounder(models=ModelSettings(threads=1)), qsr.open_map(path)
    return lambda text="", among=(1, 2, 3, 4), **more: grounder.ask(scene, text, among=among, **more)


@pytest.mark.parametrize(
    ("text", "look"),
    [
        ("find the pillow with a tree pattern next to the sofa", "pillow with a tree pattern"),
        ("where is the quilted pillow?", "quilted pillow"),
        ("the pillow showing a boat, please", "pillow showing a boat"),
        ("the pillow", ""),
        ("the pillow with no stripes", ""),
        ("the pillow that is not fluffy", ""),
        ("the sofa with a pillow", ""),
        ("how many fluffy pillows are there?", ""),
    ],
)
def test_only_unchecked_words_are_looked_for(text, look):
    scene = qsr.SceneMap.from_objects({"id": n, "label": n, "center": [0, 0, 0]} for n in ("pillow", "sofa"))
    program, solution = qsr.Grounder().solve(scene, text)
    assert look_asked(text, program, solution.unchecked) == look


def test_a_pattern_that_no_text_holds_is_found(ask):
    for text in (DOTTED, "a pillow with polka dots"):
        answer = ask(text)
        assert (answer.status, answer.matches[0].id, answer.sure) == ("found", 2, (2,))


def test_pictures_overrule_a_label_that_is_only_surer(path, tmp_path):
    with qsr.MapStore.open(shutil.copytree(path, tmp_path / "map")) as store:
        store.commit([Edit(1, {"confidence": 1.0}), Edit(2, {"confidence": 0.3})], author="fusion")
        grounder = qsr.Grounder(models=ModelSettings(threads=1))
        assert grounder.ask(store.scene, "the pillow", among=[1, 2]).sure == (1,)
        assert grounder.ask(store.scene, DOTTED, among=[1, 2]).sure == (2,)


def test_twins_absent_patterns_and_unseen_rivals_stay_ambiguous(ask):
    twins = ask("the pillow with a checkerboard pattern")
    assert twins.status == "ambiguous" and {match.id for match in twins.matches[:2]} == {3, 4}
    assert ask("the pillow with an owl pattern").status == "ambiguous"
    assert ask(DOTTED, among=None).status == "ambiguous"


def test_without_the_model_the_texts_answer_stands(path, tmp_path):
    scene = qsr.open_map(path)
    off = qsr.Grounder(settings=GroundingSettings(visual_search=False)).ask(scene, DOTTED, among=[1, 2])
    broken = qsr.Grounder(models=ModelSettings(embedder=str(tmp_path))).ask(scene, DOTTED, among=[1, 2])
    assert off.status == broken.status == "ambiguous" and "could not compare pictures" in broken.text


def test_a_photo_finds_its_object_and_nothing_else(ask):
    dotted, checked = pillow("dots", -6), pillow("checks", -6)
    assert (ask(photo=dotted).status, ask(photo=dotted).sure) == ("found", (2,))
    assert ask("where is this?", photo=dotted).sure == (2,)
    assert set(ask(photo=checked).sure) == {3, 4} and ask(photo=checked).status == "ambiguous"
    assert ask(photo=checked, among=[1, 3]).status == "found"
    assert ask("the sofa", photo=dotted).status in ("not_found", "partial")
    noise = np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)
    assert ask(photo=noise).status in ("not_found", "partial")


def test_a_photo_needs_a_map_with_pictures():
    with pytest.raises(MapError, match="no pictures"):
        qsr.Grounder().ask(qsr.SceneMap(), photo=pillow("dots"))


@pytest.mark.parametrize(
    "photo",
    [
        b"",
        b"text",
        as_jpeg(pillow("dots"))[:900],
        "missing.jpg",
        ".",
        np.zeros((50, 50)),
        np.zeros((3, 9000, 3), np.uint8),
    ],
    ids=range(7),
)
def test_a_bad_photo_is_refused(photo):
    with pytest.raises(InputError, match="photo"):
        read_photo(photo)


def test_a_phones_photo_is_turned_upright_and_reduced():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    Image.new("L", (2000, 1000)).save(file, "JPEG", exif=exif)
    assert read_photo(file.getvalue()).shape == (704, 352, 3)


def test_the_command_takes_a_photo(path, tmp_path, qsr_main):
    (photo := tmp_path / "it.jpg").write_bytes(as_jpeg(pillow("checks", -6)))
    answer = json.loads(qsr_main("query", path, "--photo", photo, "--json", "--among", 1, 2, 4).stdout)
    assert (answer["status"], answer["matches"][0]["id"]) == ("found", 4)


def test_a_plain_question_loads_no_image_model(path):
    code = (
        f"import qsr, sys; qsr.Grounder().ask(qsr.open_map({str(path)!r}), 'the pillow');"
        "assert not {'torch', 'cv2', 'PIL', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
