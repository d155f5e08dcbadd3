import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from llm_server import LlmServer, hangs_up, says
from qsr.cli import app
from qsr.errors import InputError, QsrError
from qsr.learning.examples import read_examples
from qsr.learning.oval.folder import DatasetFolder
from qsr.learning.oval.pipeline import annotate
from qsr.learning.oval.rows import write_problems
from qsr.learning.oval.settings import OvalSettings
from qsr.learning.oval.teachers import FusionTeacher
from qsr.mapping.view import View
from qsr.scene import reasons
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.records import Evidence, SceneObject
from qsr.scene.store import MapStore
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.render import KINECT, Renderer
from qsr.sim.tour import tour

CAMERA = KINECT.resized(256, 192)
TRUTH = OvalSettings(teacher="truth", keyframe_distance=0)
TRUTH_FLAGS = "--teacher", "truth", "--keyframe-distance", "0"


@pytest.fixture(scope="module")
def simulated():
    home = make_home(3, rooms=2)
    return SimulatedRecording(home, camera=CAMERA, poses=tour(home)[::5])


@pytest.fixture(scope="module")
def recording(simulated, tmp_path_factory):
    simulated.write(path := tmp_path_factory.mktemp("recordings") / "home")
    return path


@pytest.fixture(scope="module")
def dataset(recording, tmp_path_factory):
    oval(recording, "-o", path := tmp_path_factory.mktemp("oval") / "dataset", *TRUTH_FLAGS)
    return path


def oval(*arguments):
    result = CliRunner().invoke(app, ["oval", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def rows(dataset):
    return (dataset / "train/metadata.jsonl").read_text()


def test_the_truth_teacher_anchors_on_the_objects_that_the_renderer_drew(simulated, tmp_path):
    assert annotate([simulated], tmp_path, settings=TRUTH).annotated == len(simulated)
    renderer, right, large, found = Renderer(simulated.home), [], 0, 0
    for pose, annotation in zip(simulated.poses, DatasetFolder(tmp_path).annotations(), strict=True):
        ids, clear = renderer.instances(CAMERA, pose), [mark for mark in annotation.marks if not mark.faint]
        for mark in clear:
            x, y = mark.entry.at
            right.append(str(ids[y * CAMERA.height // 1001, x * CAMERA.width // 1001]) == mark.id)
        drawn = {str(id) for id in np.unique(ids) if id and (ids == id).mean() > 0.02}
        large, found = large + len(drawn), found + len(drawn & {mark.id for mark in clear})
    assert len(right) > 50 and np.mean(right) > 0.93 and found > 0.93 * large


def test_the_fusion_teacher_learns_from_what_the_mapper_corrected(simulated, tmp_path):
    view = View.of(next(iter(simulated)).load(), np.eye(4), 0, 5)
    view = View(view.color, np.full_like(view.depth, 2), view.camera, simulated.poses[0], 0)
    wall = view.camera.unproject(view.depth) @ view.camera_to_level[:3, :3].T + view.position
    spots = {1: wall[60, 60], 2: wall[60, 200], 3: (wall[150, 128] + view.position) / 2, 4: wall[150, 40]}
    objects = [
        SceneObject(id=id, label="clock", center=tuple(at), size=(0.3,) * 3) for id, at in spots.items()
    ]
    with MapStore.create(tmp_path / "map") as store:
        evidence = {1: Evidence(wall[40:80, 40:80].reshape(-1, 3), 0.02, 1, 0)}
        store.commit(map(Add, objects), author="fusion", evidence=evidence)
        removals = [Remove(2, reason=reasons.RETRACTED), *(Remove(id, reason=reasons.GONE) for id in (3, 4))]
        store.commit([Edit(1, {"label": "picture"}), *removals], author="fusion")
        annotation = FusionTeacher(store, np.eye(4)).label(view).annotation("a/b.jpg", "a")
    (mark,) = annotation.marks
    assert (mark.entry.label, mark.former_labels, mark.faint) == ("picture", ("clock",), False)
    assert mark.entry.at == pytest.approx((60_000 / 256, 60_000 / 192), abs=15)
    # The fourth has gone since, but this view still shows it.
    assert [reject.fault for reject in annotation.rejects] == ["retracted", "gone"]
    assert annotation.rejects[0].entry.at == pytest.approx((200_000 / 256, 60_000 / 192), abs=40)


@pytest.mark.parametrize("only_empty_maps", [False, True])
def test_it_loads_as_an_image_folder_without_the_contact_sheet(dataset, tmp_path, only_empty_maps):
    datasets = pytest.importorskip("datasets")
    copy = shutil.copytree(dataset, tmp_path / "copy")
    if only_empty_maps:
        lines = [line for line in rows(copy).splitlines() if not json.loads(line)["entries"]]
        (copy / "train/metadata.jsonl").write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
        loaded = datasets.load_dataset("imagefolder", data_dir=str(copy), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == ["train"] and (copy / "contact-sheet.jpg").is_file()
    assert list(loaded["train"]["reply"]) == [
        example.script.text(example.entries) for _, example in read_examples(copy)
    ]
    assert {row["image"].size for row in loaded["train"]} == {(256, 192)}
    assert "Map-repair problems" in (copy / "README.md").read_text()


def test_rows_are_redrawn_from_the_annotations_alone(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    report = oval("-o", copy, "--problems", 7, "--seed", 1)
    assert report["rows"] == 7 * report["pictures"] == len(read_examples(copy)) and not report["annotated"]
    write_problems(copy)
    assert rows(copy) == rows(dataset)


def test_a_killed_run_resumes_where_it_stopped(recording, dataset, tmp_path):
    command = [Path(sys.executable).with_name("qsr"), "oval", recording, "-o", tmp_path, *TRUTH_FLAGS]
    with subprocess.Popen(command) as process:
        while len(list(tmp_path.glob(".oval/annotations/*/*.json"))) < 3 and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob(".oval/annotations/*/*.json")}
    report = oval(*command[2:])
    assert report["resumed"] == len(done) >= 3 and report["annotated"] == report["pictures"] - len(done)
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in done.items())
    assert rows(tmp_path) == rows(dataset)


@pytest.mark.slow
def test_ray_makes_the_same_dataset(recording, dataset, tmp_path, qsr_command, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Or its workers starve on a busy computer.
    (junk := tmp_path / "junk").mkdir()
    (junk / "notes.txt").write_text("no picture")
    result = qsr_command("oval", "--ray", recording, junk, "-o", tmp_path / "out", *TRUTH_FLAGS, "--json")
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["skipped"]) == 1 and "notes.txt" in result.stderr
    assert rows(tmp_path / "out") == rows(dataset)


def test_bad_input_is_refused_and_changes_nothing(recording, dataset, tmp_path):
    before, new = rows(dataset), tmp_path / "new"
    (empty := tmp_path / "empty").mkdir()
    for message, *arguments in [
        ("annotated with side = 768, not 128", recording, "-o", dataset, *TRUTH_FLAGS, "--side", 128),
        ("does not exist", tmp_path / "absent", "-o", new),
        ("holds no photo", empty, "-o", new),
        ("neither a recording nor", dataset / "README.md", "-o", new),
        ("--side cannot be 3", recording, "-o", new, "--side", 3),
        ("is not a dataset", recording, "-o", tmp_path),
        ("is not a dataset", "-o", new),
    ]:
        with pytest.raises(InputError, match=message):
            oval(*arguments)
    with DatasetFolder(dataset).locked(), pytest.raises(InputError, match="another run"):
        write_problems(dataset)
    assert rows(dataset) == before and not new.exists()


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A photo of a blue square and a red one, a cut-off copy and a text; the proposer knows the squares."""
    from qsr.learning.oval.proposers import Proposal

    picture = np.full((120, 160, 3), 200, np.uint8)
    picture[20:80, 10:70], picture[60:100, 100:140] = (30, 60, 200), (200, 30, 30)
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(picture).save(folder / "a.png")
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:150])
    (folder / "notes.txt").write_text("no picture")

    class Squares:
        def __init__(self, settings):
            pass

        def propose(self, picture):
            return [
                Proposal(label, picture[..., c] == 30, ("vase",)) for label, c in (("box", 0), ("mug", 2))
            ]

    monkeypatch.setattr("qsr.learning.oval.photos.Proposer", Squares)
    return folder


def test_the_judges_rejects_become_removals_and_damaged_files_are_skipped(photos, tmp_path):
    replies = [{"description": "blue cardboard box"}, "A blue box."]
    replies += [{"description": "red mug"}, "A red square.", {"answer": "vase"}]
    with LlmServer(*map(says, replies)) as server:
        flags = "--llm-url", server.url, "--describer", "vlm", "--problems", 60
        report = oval(photos, "-o", tmp_path / "out", *flags)
        assert oval(photos, "-o", tmp_path / "out", *flags)["resumed"] == 1 and len(server.requests) == 5
    look, choose = (request["body"]["messages"][0]["content"][1]["text"] for request in server.requests[3:])
    assert "mug" not in look and "red square" in choose and "mug, vase" in choose
    assert (report["objects"], report["rejects"]) == (1, 1)
    assert [Path(cause.split(":")[0]).name for cause in report["skipped"]] == ["cut.png", "notes.txt"]
    examples = [example for _, example in read_examples(tmp_path / "out")]
    mugs = [e.id in one.script.remove for one in examples for e in one.entries if e.label == "mug"]
    assert mugs and all(mugs)
    assert {entry.description for one in examples for entry in one.script.add} == {"blue cardboard box"}


@pytest.mark.parametrize(
    ("reply", "message"),
    [(hangs_up, "stopped"), (says({"answer": "yes"}), "all 3 were skipped")],
)
def test_a_photo_that_the_judge_fails_on_is_left_for_the_next_run(photos, tmp_path, reply, message):
    with LlmServer(reply) as server, pytest.raises(QsrError, match=message):
        oval(photos, "-o", tmp_path / "out", "--llm-url", server.url)
    assert oval(photos, "-o", tmp_path / "out", "--no-judge")["objects"] == 2
