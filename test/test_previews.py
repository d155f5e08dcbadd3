"""Previews and relevance pictures: the library, the commands, HTTP and the viewer, all on one tiny field."""

import base64
import io
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import qsr
from qsr.acting.goals import find_goal
from qsr.acting.settings import RobotSettings
from qsr.errors import InputError, MapError
from qsr.field.previews import Previewer, PreviewRequest
from qsr.field.relevance import ask_field
from qsr.models.settings import ModelSettings
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.reasons import SEEN_BETTER
from qsr.serve import app, guard
from qsr.serve.previews import MOST_WAITING
from qsr.serve.service import MapService
from qsr.sim.tour import camera_pose
from test_viewer import PATIENCE_MS, ask, browser, press  # noqa: F401
from tiny_field import tiny_field

ROBOT = RobotSettings(width=0.44, camera_height=1.2, head="pan_tilt")
SOFA, TABLE, ARMCHAIR, CUSHION, VASE = 1, 2, 5, 8, 10
START = (3.0, 2.6, 0.0)
AT_THE_SOFA = camera_pose((1.6, 3.0, 1.3), -np.pi / 2, -0.4)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_field(tmp_path_factory.mktemp("previews"), steps=1)


@pytest.fixture(scope="module")
def previewer(tiny):
    return Previewer(tiny.field, robot=ROBOT)


@pytest.fixture
def store(tiny, tmp_path):
    with qsr.MapStore.open(shutil.copytree(tiny.map_path, tmp_path / "map")) as opened:
        yield opened


@pytest.fixture
def preview(previewer, store):
    return lambda **asked: previewer.preview(store.scene, PreviewRequest(start=START, width=64, **asked))


def where(picture, id):
    """The middle of what is seen of an object, in the map."""
    points = picture.camera.unproject(picture.depth)[picture.masks[id]]
    return picture.pose[:3, :3] @ points.mean(axis=0) + picture.pose[:3, 3]


def test_a_preview_is_what_the_robot_sees_at_its_goal(tiny, preview, store):
    shown, goal = preview(text="the armchair"), find_goal(store.scene, "the armchair", START, robot=ROBOT)
    picture = shown.picture
    assert (shown.status, shown.id, shown.view, picture.stale) == ("found", ARMCHAIR, "goal", ())
    assert picture.pose[:3, 3] == pytest.approx((*goal.pose.position, 1.2), abs=0.03)
    assert picture.masks[ARMCHAIR][24, 32]
    truth = tiny.renderer.render(picture.camera, picture.pose)
    assert np.median(np.abs(picture.depth - truth.depth)[~picture.unknown]) < 0.05


def test_a_fixed_camera_is_not_aimed(previewer, store):
    fixed = Previewer(previewer.field, robot=RobotSettings(width=0.44, camera_height=0.3, resting_tilt=-0.9))
    shown = fixed.preview(store.scene, PreviewRequest("the clock", start=START, width=32))
    assert np.arcsin(shown.picture.pose[2, 2]) == pytest.approx(-0.9)
    assert "is not in this view" in shown.notes[0]


def test_what_does_not_settle_on_an_object_has_no_picture(preview):
    shown = [preview(text="the giraffe"), preview(text="the picture"), preview(instruction="dance")]
    assert [one.status for one in shown] == ["not_found", "ambiguous", "not_understood"]
    assert not any(one.picture for one in shown)


def test_a_view_that_is_not_the_robots_says_so(previewer, store):
    shown = previewer.preview(store.scene, PreviewRequest(id=SOFA, start=(50, 50, 0), width=32))
    assert (shown.status, shown.view) == ("unlocalised", "recorded")
    assert "not the robot's" in shown.notes[0]
    assert SOFA in shown.picture.masks


def test_objects_are_moved_and_removed_in_the_picture_alone(preview, store):
    before, revision = preview(pose=AT_THE_SOFA).picture, store.scene.revision
    there = np.add(store.scene.get(CUSHION).center, (0.8, 0, 0))
    edited = preview(pose=AT_THE_SOFA, move={CUSHION: there}, remove=[str(VASE)]).picture
    assert VASE in before.masks.keys() - edited.masks.keys()
    assert where(edited, CUSHION) - where(before, CUSHION) == pytest.approx((0.8, 0, 0), abs=0.1)
    assert store.scene.revision == revision


def test_a_plans_effects_are_shown_from_a_goal_beside_them(preview, store):
    shown = preview(instruction="put the cushion on the armchair")
    assert (shown.status, shown.id, shown.view) == ("found", CUSHION, "goal")
    assert np.linalg.norm((where(shown.picture, CUSHION) - store.scene.get(ARMCHAIR).center)[:2]) < 0.5


def test_what_no_camera_saw_is_hatched(preview):
    assert preview(pose=AT_THE_SOFA).picture.unknown.mean() < 0.2
    from_below = preview(pose=camera_pose((3, 2.6, -0.8), 0, 1.5))
    assert from_below.picture.unknown[from_below.picture.depth == 0].mean() > 0.95
    floor = np.abs(from_below.picture.depth - 0.75) < 0.1  # The field draws its underside.
    assert from_below.picture.unknown[floor].mean() > 0.9
    assert "hatched" in from_below.notes[-1]
    assert len(np.unique(from_below.picture.color[from_below.picture.unknown], axis=0)) == 2


def test_the_floor_does_not_pass_for_what_lies_under_a_removed_thing(preview, store):
    above = camera_pose(np.add(store.scene.get(VASE).center, (0, 0.3, 0.6)), -np.pi / 2, -1.2)
    was, now = preview(pose=above).picture, preview(pose=above, remove=[VASE]).picture
    heights = (now.camera.unproject(now.depth) @ now.pose[:3, :3].T + now.pose[:3, 3])[..., 2]
    table_top = now.camera.unproject(np.ones_like(now.depth)) @ now.pose[:3, :3].T
    on_table = now.pose[:3, 3] + table_top * ((0.39 - now.pose[2, 3]) / table_top[..., 2:])
    under = was.masks[VASE] & (
        np.linalg.norm((on_table - store.scene.get(VASE).center)[..., :2], axis=2) < 0.08
    )
    assert under.any()
    assert not (under & (heights < 0.2) & ~now.unknown).any()


def test_a_field_that_is_older_than_the_map_says_so_for_what_it_shows(preview, store):
    before, center = preview(pose=AT_THE_SOFA).picture, store.scene.get(CUSHION).center
    parcel = qsr.SceneObject(id=90, label="parcel", center=(2.3, 1.3, 0.2), size=(0.3, 0.3, 0.4))
    changes = [Edit(CUSHION, {"center": (center[0] + 0.8, *center[1:])}), Remove(VASE), Add(parcel)]
    store.commit([*changes, Remove(ARMCHAIR)], author="fusion")
    shown = preview(pose=AT_THE_SOFA)
    assert set(shown.picture.stale) == {CUSHION, VASE, 90}
    assert sum("older than the map" in note for note in shown.notes) == 2
    assert VASE not in shown.picture.masks
    assert where(shown.picture, CUSHION) - where(before, CUSHION) == pytest.approx((0.8, 0, 0), abs=0.15)


def test_a_small_move_counts_but_a_refined_box_does_not(preview, store):
    x, y, z = store.scene.get(TABLE).center
    store.commit([Edit(TABLE, {"center": (x + 0.25, y, z)}, SEEN_BETTER)], author="fusion")
    assert preview(pose=AT_THE_SOFA).picture.stale == ()
    store.commit([Edit(TABLE, {"center": (x - 0.25, y, z)})], author="fusion")
    assert preview(pose=AT_THE_SOFA).picture.stale == (TABLE,)


def test_a_merged_object_is_all_of_its_parts(preview, store):
    store.commit([Remove(CUSHION, SOFA)], author="fusion")
    assert preview(pose=AT_THE_SOFA).picture.stale == ()
    assert SOFA not in preview(pose=AT_THE_SOFA, remove=[CUSHION]).picture.masks


def test_the_field_of_another_map_is_refused(previewer, store):
    elsewhere = [item.model_dump() | {"center": np.add(item.center, 3).tolist()} for item in store.scene]
    with pytest.raises(MapError, match="does not fit this map"):
        previewer.preview(qsr.SceneMap.from_objects(elsewhere), PreviewRequest(id=SOFA))


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"text": "the sofa", "id": 1},
        {"remove": [99]},
        {"remove": [1], "move": {1: (0, 0, 0)}},
        {"move": {1: (0, np.nan, 0)}},
        {"remove": [1], "instruction": "go to the sofa"},
        {"pose": np.zeros((4, 4))},
    ],
)
def test_a_bad_request_is_refused(preview, asked):
    with pytest.raises(InputError):
        preview(**asked)


def greens(color):
    return (color[..., 1] > 120) & (color[..., 1].astype(int) - color[..., 2] > 12)


def test_the_graphs_answer_is_lit_in_a_view_that_shows_it(tiny, previewer, store):
    shown = ask_field(previewer, store.scene, "the thing on the sofa", width=64)
    truth = tiny.renderer.render(shown.picture.camera, shown.picture.pose).instances == CUSHION
    lit = greens(shown.picture.color)
    assert (shown.status, shown.id) == ("found", CUSHION)
    assert (lit & truth).sum() / (lit | truth).sum() > 0.5
    absent = ask_field(previewer, store.scene, "the giraffe", pose=AT_THE_SOFA, width=64)
    assert absent.status == "not_found"
    assert not greens(absent.picture.color).any()


def test_likeness_alone_is_never_found(previewer, store):
    axes, model = np.eye(4), ModelSettings().embedder
    sight = SimpleNamespace(of_phrase=lambda words: {"zigzags": axes[1], "fur": axes[3]}.get(words, axes[0]))
    with pytest.raises(MapError, match="no looks to compare"):
        ask_field(previewer, store.scene, "zigzags", alone=sight)
    looks = {CUSHION: axes[0] + 2 * axes[1], SOFA: axes[0] + 1.2 * axes[1], VASE: axes[0] + axes[2]}
    evidence = {id: replace(store.evidence(id), embedding=looks[id], embedding_model=model) for id in looks}
    store.commit([], author="fusion", evidence=evidence)
    shown = ask_field(previewer, store.scene, "zigzags", alone=sight, width=64)
    assert (shown.status, [match.id for match in shown.matches]) == ("unverified", [CUSHION])
    red, _, blue = shown.picture.color[shown.picture.masks[CUSHION]].mean(axis=0)
    assert red > blue + 50
    assert ask_field(previewer, store.scene, "fur", alone=sight).status == "not_found"


def test_the_commands_write_a_picture_or_say_why_there_is_none(tiny, qsr_main, tmp_path):
    out, pose = tmp_path / "view.png", tmp_path / "pose.txt"
    np.savetxt(pose, AT_THE_SOFA)

    def run(command, *arguments):
        return qsr_main("field", command, tiny.folder, *arguments, "-o", out, "--width", 160)

    edited = json.loads(run("preview", "--pose", pose, "--move", "8=2,0.7,0.65", "--json").stdout)
    assert (edited["view"], "cushion (id 8) moved" in edited["notes"][0]) == ("given", True)
    assert np.asarray(Image.open(out)).shape[0] > 120
    assert run("ask", "the giraffe").stdout.startswith("not_found")
    assert np.asarray(Image.open(out)).shape[0] < 120
    refused = run("preview", "--move", "8=2")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)


@pytest.fixture(scope="module")
def client(tiny, previewer):
    access, stop = guard.Access("127.0.0.1", app.MOST_BYTES), threading.Event()
    service = MapService(tiny.map_path, robot=ROBOT)
    service.previewer = previewer
    with guard.listen(access, 0) as listener:
        thread = threading.Thread(target=app.run, args=(service, access, listener, None, stop))
        with httpx.Client(base_url=guard.url_of(listener), timeout=120, trust_env=False) as opened:
            thread.start()
            yield opened
        stop.set()
        thread.join()


def test_http_gives_the_librarys_picture(client, preview):
    wanted = {"id": SOFA, "start": START, "remove": [CUSHION], "width": 64}
    reply, expected = client.post("/preview", json=wanted).json(), preview(id=SOFA, remove=[CUSHION])
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(reply["png"]))), expected.picture.color)
    assert reply["notes"] == list(expected.notes)
    assert client.post("/preview.png", json=wanted).content == expected.captioned_png()
    assert client.post("/preview", json={"text": "the giraffe"}).json()["png"] is None
    assert client.post("/preview", json=wanted | {"width": 100_000}).status_code == 422
    assert client.post("/preview", json={"remove": [99]}).status_code == 422
    assert client.post("/preview", json=wanted, headers={"Origin": "http://example.org"}).status_code == 403


def test_questions_do_not_wait_for_pictures_and_the_queue_is_short(client, previewer, monkeypatch):
    go_on, real = threading.Event(), previewer.preview
    monkeypatch.setattr(previewer, "preview", lambda *given: go_on.wait() and real(*given))
    with ThreadPoolExecutor(MOST_WAITING + 2) as pool:
        calls = [pool.submit(client.post, "/preview", json={"id": 99}) for _ in range(MOST_WAITING + 2)]
        try:
            assert next(as_completed(calls, 120)).result().status_code == 429
            assert client.post("/query", json={"text": "the sofa"}).json()["status"] == "found"
        finally:
            go_on.set()
    assert sorted(call.result().status_code for call in calls) == [200] * (MOST_WAITING + 1) + [429]


def test_the_viewer_previews_an_answer_with_and_without_it(client, browser):  # noqa: F811
    page, faults = browser.new_page(viewport={"width": 800, "height": 480}, reduced_motion="reduce"), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.add_init_script(  # The 3D view has tests of its own, and is slow in software.
        """const real = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind) {
          return kind === "2d" ? real.call(this, kind) : null;
        }"""
    )
    page.goto(str(client.base_url))
    page.wait_for_selector("body[data-ready]")
    ask(page, "the cushion", "found")
    press(page, "Preview", "#answer")
    press(page, "Without it", "#preview")
    expect(page.locator("#preview")).to_contain_text("cushion (id 8) taken away")
    drawn = "c => new Set(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).size"
    assert page.locator("#preview canvas").evaluate(drawn) > 50
    ask(page, "the giraffe", "not found")
    expect(page.locator("#preview")).to_be_hidden()
    assert faults == []
