"""`qsr edit`, `qsr teach` and `qsr relabel`."""

import json

import cv2
import numpy as np
import pytest

import qsr
from qsr.errors import InputError, MapError
from qsr.geometry.poses import transform
from qsr.mapping.relabelling import relabel
from qsr.mapping.settings import MappingSettings
from qsr.mapping.teaching import teach_by_photo
from qsr.scene.corrections import add_object, edit_object
from qsr.scene.operations import Add


@pytest.fixture
def store(tmp_path):
    with qsr.MapStore.create(tmp_path / "small") as store:
        labels = ["armchair", "chair", "mug"]
        objects = [qsr.SceneObject(id=n, label=label, center=(n, 0, 0)) for n, label in enumerate(labels, 1)]
        store.commit([Add(item) for item in objects], author="survey")
        yield store


def found(scene, text):
    answer = qsr.Grounder().ask(scene, text)
    return [] if answer.status == "not_found" else [match.id for match in answer.matches]


def one(scene, label):
    return next(item for item in scene if item.label == label)


@pytest.mark.parametrize("names", [["Bob"], ["the guest chair"], ["guest chair", "Bob", "Alice"]])
def test_a_name_of_its_own_is_found_and_so_is_its_kind(store, names):
    for name in names:
        edit_object(store, 1, {"label": name})
    assert found(store.scene, f"where is {names[-1]}?")[0] == 1
    assert found(store.scene, "the armchair")[0] == 1
    assert set(found(store.scene, "all chairs")) == {1, 2}


def test_a_corrected_kind_replaces_the_wrong_one(store):
    edit_object(store, 3, {"label": "Bob"})
    edit_object(store, 3, {"label": "stapler"})
    assert (found(store.scene, "the stapler"), found(store.scene, "the mug")) == ([3], [])


def test_the_command_adds_changes_and_removes(store, qsr_main):
    def edit(*arguments):
        return json.loads(qsr_main("edit", store.path, *arguments, "--json").stdout)["object"]

    dock = edit("--add", "the dock", "--center", -1, 2, 0, "--place")
    assert (dock["center"], dock["size"], dock["attributes"]) == ([-1, 2, 0], None, {"kind": "place"})
    mug = edit(3, "--label", "[b]née: 1", "--room", "study")
    assert (mug["label"], set(mug["pinned"])) == ("[b]née: 1", {"label", "room"})
    assert qsr_main("edit", store.path, 2, "--remove").stdout == "Removed 2: chair\n"
    scene = qsr.open_map(store.path)
    assert (found(scene, "the dock"), scene.get(2)) == ([dock["id"]], None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give an object's ID"),
        ([1], "what to set"),
        ([1, "--remove", "--label", "x"], "either --remove"),
        ([9, "--label", "x"], "no object"),
        ([1, "--label", " "], "blank"),
        (["--add", "dock"], "needs --center"),
        (["--add", "dock", "--center", "nan", 0, 0], "center"),
    ],
)
def test_a_bad_edit_gives_one_message(store, qsr_main, arguments, cause):
    result = qsr_main("edit", store.path, *arguments)
    assert (result.returncode, result.stderr.count("\n"), cause in result.stderr) == (1, 1, True)
    assert qsr.open_map(store.path).revision == store.scene.revision


def photo_of(store, item, frames, path):
    """The largest view of the whole object, cropped as a person would frame it."""
    points, crops = store.evidence(item.id).points, []
    for frame in frames[::5]:
        seen, rgbd = transform(np.linalg.inv(frame.camera_to_world), points), frame.load()
        pixels = rgbd.camera.project(seen)
        low, high = pixels.min(axis=0), pixels.max(axis=0)
        if seen[:, 2].min() > 0 and low.min() > 0 and (high < rgbd.depth.shape[::-1]).all():
            margin = (high - low) / 5
            (left, top), (right, bottom) = (low - margin).clip(0).astype(int), (high + margin).astype(int)
            crops.append(rgbd.color[top:bottom, left:right, ::-1])
    cv2.imwrite(str(path), max(crops, key=np.size))
    return path


def test_a_photo_names_the_object_that_it_shows_and_no_other(mapped, frames, tmp_path, qsr_main):
    with qsr.MapStore.open(mapped) as store:
        plant, revision = one(store.scene, "potted plant"), store.scene.revision
        photo = photo_of(store, plant, frames, tmp_path / "plant.jpg")
        cv2.imwrite(str(tmp_path / "stripes.png"), (np.indices((90, 200))[1] // 9 % 2 * 255).astype(np.uint8))
        assert teach_by_photo(store, "zebra", tmp_path / "stripes.png").named is None
        assert store.scene.revision == revision
    assert qsr_main("teach", mapped, "Fernando", "--photo", photo).returncode == 0
    assert found(qsr.open_map(mapped), "Fernando") == [plant.id]


def test_teaching_needs_a_picture_and_a_map_that_a_camera_made(store, tmp_path):
    (tmp_path / "empty.jpg").touch()
    cv2.imwrite(str(tmp_path / "grey.png"), np.zeros((90, 90), np.uint8))
    for name, error in [("missing.jpg", InputError), ("empty.jpg", InputError), ("grey.png", MapError)]:
        with pytest.raises(error):
            teach_by_photo(store, "mine", tmp_path / name)


def test_relabelling_changes_only_what_a_new_name_fits(mapped, tmp_path, qsr_main):
    words = tmp_path / "mine.csv"
    words.write_text("name,parents,common\nred sofa,sofa,3\nred ball,ball,3\ntorque wrench,wrench,\n")
    with qsr.MapStore.open(mapped) as store:
        assert relabel(store, MappingSettings()) == []
        sofa = one(store.scene, "sofa")
        edit_object(store, one(store.scene, "ball").id, {"label": "ball"})
        add_object(store, {"label": "dock", "center": (1, 1, 0)}, place=True)
    renamed = json.loads(qsr_main("relabel", mapped, "--vocabulary", words, "--json").stdout)["renamed"]
    assert renamed == [{"id": sofa.id, "from": "sofa", "to": "red sofa"}]
    with qsr.MapStore.open(mapped) as store:
        assert (len(store.scene.terms), store.scene.get(sofa.id).pinned) == (3, ())
        assert relabel(store, MappingSettings(vocabulary=[words])) == []
