"""The viewer, in headless Chromium. Its WebGL is software, so windows and maps are small."""

import io
import json
import re
import shutil
import struct
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import qsr
from pictured_map import evidence_of
from qsr.geometry.grids import Pose2
from qsr.geometry.poses import make_pose
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.records import Keyframe
from qsr.serve import app, guard
from qsr.serve.driving import DriveState
from qsr.serve.service import MapService

PATIENCE_MS = 60_000
TOKEN = "0123456789abcdef"
MARKUP = "<img src=x onerror=alert(1)>"
GREEN, RED = (61, 220, 151), (230, 20, 20)


def thing(id, label, x, y, **fields):
    return qsr.SceneObject(id=id, label=label, center=(x, y, 0.3), **{"size": (0.6, 0.6, 0.6)} | fields)


def grid(xs, ys, zs):
    return np.stack(np.meshgrid(xs, ys, zs), axis=-1).reshape(-1, 3)


@pytest.fixture
def home(tmp_path):
    across, cube = np.arange(0, 5, 0.06), np.arange(-0.27, 0.3, 0.06)
    things = [
        thing(1, "sofa", 1, 1, color=RED, room="lounge"),
        thing(2, "chair", 4, 1),
        thing(3, "chair", 4, 4, room="lounge"),
        qsr.SceneObject(id="a/b#1", label="lamp", center=(1.55, 1, 0.9), size=(0.4, 0.4, 1.8)),
    ]
    sofa = replace(evidence_of("dots"), points=grid(cube + 1, cube + 1, cube + 0.3), voxel_size=0.06)
    structure = {
        ("floor", (0, 0, 0)): grid(across, across, 0),
        ("ceiling", (0, 0, 0)): grid(across, across, 2.5),
    }
    walk = [Keyframe(n, n, make_pose((n, 3, 1), (0.5, -0.5, 0.5, -0.5)), "walk") for n in (1, 2)]
    with qsr.MapStore.create(tmp_path / "home") as store:
        store.commit(
            map(Add, things),
            author="fusion",
            evidence={1: sofa},
            keyframes=walk,
            structure=structure,
            structure_voxel_size=0.06,
        )
    return tmp_path / "home"


@contextmanager
def served(path, driving=None, token=""):
    access, stop = guard.Access("127.0.0.1", app.MOST_BYTES, token), threading.Event()
    with guard.listen(access, 0) as listener:
        thread = threading.Thread(target=app.run, args=(MapService(path), access, listener, driving, stop))
        url = guard.url_of(listener)
        thread.start()
        try:
            yield url
        finally:
            stop.set()
            thread.join()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, which `make test` installs on Debian")
    expect.set_options(timeout=PATIENCE_MS)
    flags = [
        "--enable-unsafe-swiftshader",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags, timeout=PATIENCE_MS)


@pytest.fixture
def visit(browser):
    """Serves a map and opens it. No script may fail, and nothing may be asked of another server."""
    faults = []

    def opened(path, driving=None, token="", width=800):
        url = stack.enter_context(served(path, driving, token))
        context = browser.new_context(viewport={"width": width, "height": 480}, reduced_motion="reduce")
        stack.callback(context.close)
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(f"{url}/?token={token}" if token else url)
        page.wait_for_selector("body[data-ready]")
        return page

    with ExitStack() as stack:
        yield opened
    assert faults == []


def ask(page, text, status):
    page.get_by_label("Question").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#answer .badge")).to_have_text(status)


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).first.click()


def label(page, text):
    return page.locator("#labels").get_by_text(text, exact=True)


def next_frame(page):
    """The 3D view and its labels follow the rest of the page by one frame."""
    page.evaluate("new Promise(requestAnimationFrame)")


def label_boxes(page):
    """By text, read in one call.

    Each frame deals the texts out to the same elements anew, so a label that is found in one call and
    measured in the next may be another by then.
    """
    next_frame(page)
    return page.evaluate("""() => {
      const entry = (span) => [span.textContent, span.getBoundingClientRect().toJSON()];
      return Object.fromEntries([...document.querySelectorAll("#labels span")].map(entry));
    }""")


def select(page, text):
    """By a click on the object itself, whose top is just under its label."""
    box = label_boxes(page)[text]
    page.mouse.click(box["x"] + box["width"] / 2, box["bottom"] + 6)
    expect(page.locator("#card h2")).to_have_text(text)


def pixels_of(page, color):
    next_frame(page)
    picture = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"), float)
    lengths = np.linalg.norm(picture, axis=2)
    return np.count_nonzero((lengths > 100) & (picture @ color > 0.985 * lengths * np.linalg.norm(color)))


def test_a_click_shows_an_object_which_can_be_renamed_and_removed(home, visit):
    page = visit(home)
    assert pixels_of(page, RED) > 300  # The ceiling does not hide it.
    expect(label(page, "lounge")).to_be_visible()
    select(page, "sofa")
    card = page.locator("#card")
    expect(card.locator("img")).to_have_js_property("naturalWidth", 192)
    expect(card.locator(".events")).to_contain_text("added")
    expect(page.get_by_role("button", name="Go", exact=True)).to_have_count(0)
    expect(page.locator("#stop")).to_be_hidden()

    card.get_by_role("button", name="lamp").click()  # A relation.
    expect(card.locator("h2")).to_have_text("lamp")
    press(page, "Rename")
    page.get_by_label("New name").fill(MARKUP)
    press(page, "Save")
    expect(label(page, MARKUP)).to_be_visible()
    expect(card.locator("h2")).to_have_text(MARKUP)
    expect(page.locator("#log")).to_contain_text(f"lamp → {MARKUP}")
    assert page.locator("img[src=x]").count() == 0
    renamed = qsr.open_map(home).get("a/b#1")
    assert (renamed.label, renamed.pinned) == (MARKUP, ("label",))

    press(page, "Remove")
    press(page, "Remove from the map")
    expect(page.locator("#count")).to_have_text("3 objects")
    assert qsr.open_map(home).get("a/b#1") is None


def test_a_question_typed_or_spoken_lights_up_its_answer_and_the_way(home, visit):
    page = visit(home)
    ask(page, "the chair", "ambiguous")
    expect(page.locator("#labels .doubt")).to_have_text(["chair", "chair"])
    page.locator(".matches li", has_text="id 3").get_by_text("This one").click()
    expect(page.locator("#labels .found")).to_have_text(["chair"])
    expect(page.locator(".matches li")).to_contain_text(["labelled chair"])
    expect(page.locator(".matches li")).to_contain_text(["id 3"])
    press(page, "Show way")
    expect(page.locator("#answer")).to_contain_text("away by path")
    ask(page, "the piano", "not found")
    expect(page.locator("#labels .found")).to_have_count(0)

    # Whisper has tests of its own.
    reply = qsr.Grounder().ask(qsr.open_map(home), "the sofa").to_dict() | {"heard": "the sofa"}
    page.route("**/query/audio", lambda route: route.fulfill(json=reply))
    press(page, "Ask by voice")
    expect(page.locator("#answer")).to_contain_text("Listening")
    press(page, "Ask by voice")
    expect(page.locator("#answer")).to_contain_text("Heard: “the sofa”")
    expect(page.locator("#labels .found")).to_have_text(["sofa"])
    assert pixels_of(page, RED) < 50


def test_it_follows_a_mapper_and_replays_the_log_on_a_phone_with_a_token(home, visit):
    page = visit(home, token=TOKEN, width=390)
    assert TOKEN not in page.url
    with qsr.MapStore.open(home) as store:
        changes = [Add(thing(9, "piano", 1, 4)), Edit(2, {"center": (3, 1, 0.3)}), Remove(1)]
        store.commit(changes, author="fusion")
    expect(page.locator("#log .kind")).to_have_text(["removed", "moved", *["added"] * 5])
    expect(label(page, "piano")).to_be_visible()
    assert pixels_of(page, RED) == 0
    assert page.evaluate("document.body.scrollWidth") == 390

    press(page, "Replay")
    expect(page.locator("#then")).to_contain_text("removed sofa")
    page.get_by_label("Moment in the log").fill("1")
    expect(page.locator("#count")).to_have_text("1 object")
    expect(label(page, "piano")).to_have_count(0)
    press(page, "Back to now")
    expect(page.locator("#count")).to_have_text("4 objects")


class Robot:
    def __init__(self):
        self.now, self.sent = DriveState(Pose2(2, 3, 0)), []

    def go(self, id):
        self.sent.append(id)
        self.now = DriveState(self.now.pose, Pose2(2, 2, 0), ((2, 3), (2, 2)), "driving", target=id)

    def stop(self):
        self.now = DriveState(self.now.pose, result="Stopped.")

    def state(self):
        return self.now


def test_the_robot_goes_only_to_a_sure_answer_or_a_clicked_object(home, visit):
    page = visit(home, robot := Robot())
    ask(page, "the chair", "ambiguous")
    expect(page.get_by_role("button", name="Go", exact=True)).to_have_count(0)
    ask(page, "the sofa", "found")
    press(page, "Go")
    expect(page.locator("#errand")).to_have_text("driving: sofa")
    press(page, "Stop")
    expect(page.locator("#errand")).to_have_text("Stopped.")

    with qsr.MapStore.open(home) as store:
        store.commit([Add(thing(9, "sofa", 1, 4))], author="fusion")
    press(page, "Go")
    expect(page.locator("#answer")).to_contain_text("not sure enough")
    assert robot.sent == [1]

    expect(page.locator("#count")).to_have_text("5 objects")  # Or the labels could change under the click.
    press(page, "Close", "#answer")
    select(page, "lamp")
    press(page, "Go", "#card")
    expect(page.locator("#errand")).to_have_text("driving: lamp")
    assert robot.sent == [1, "a/b#1"]
    assert pixels_of(page, GREEN) > 100


def test_a_robot_that_may_not_be_driven_is_shown_without_go_and_stop(home, visit):
    (robot := Robot()).now = DriveState(Pose2(2, 3, 0), enabled=False)
    page = visit(home, robot)
    expect(page.locator("#errand")).to_have_text("The robot is idle.")
    ask(page, "the sofa", "found")
    expect(page.get_by_role("button", name=re.compile("^(Go|Stop)$"))).to_have_count(0)


def test_a_list_of_boxes_and_points_stands_upright_however_far_out_and_whatever_its_up(tmp_path, visit):
    objects = [
        {"id": 2**63 + 1, "label": "crate", "center": [5e6, -0.5, 0], "size": [2, 1, 1], "color": RED},
        {"id": 2, "label": "balloon", "center": [5e6, -4, 0]},
    ]
    (file := tmp_path / "list.json").write_text(json.dumps({"up": [0, -1, 0], "objects": objects}))
    page = visit(file)
    crate, balloon = map(label_boxes(page).get, ("crate", "balloon"))
    assert balloon["y"] < crate["y"] - 100
    assert abs(balloon["x"] - crate["x"]) < 30
    assert pixels_of(page, RED) > 1000
    ask(page, "the crate", "found")
    expect(page.locator("#labels .found")).to_have_text(["crate"])
    select(page, "crate")
    expect(page.locator("#card")).to_contain_text("2.00 × 1.00 × 1.00 m")  # noqa: RUF001
    expect(page.get_by_role("button", name="Rename")).to_have_count(0)
    expect(page.locator("#replay")).to_be_hidden()


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>Another site</p>")


TRIES = """async (url) => {
  const worked = (promise) => promise.then(() => true, () => false);
  const shown = (tag, src) => new Promise((onload, onerror) =>
    document.body.append(Object.assign(document.createElement(tag), { src, onload, onerror })));
  await fetch(`${url}/robot/go`, { method: "POST", mode: "no-cors", body: new Blob(['{"id": 1}']) });
  await shown("iframe", url);
  return Promise.all([
    fetch(`${url}/viewer/state`), fetch(`${url}/viewer/cloud`),
    fetch(`${url}/objects/1`, { method: "DELETE" }), shown("img", `${url}/thumbnails/1`),
  ].map(worked));
}"""


def test_another_sites_page_gets_nothing(home, browser):
    with (
        served(home, robot := Robot()) as url,
        ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as other,
        browser.new_page() as page,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}", timeout=PATIENCE_MS)
        other.shutdown()
        statuses = []
        page.on(
            "response", lambda response: statuses.append(response.status) if url in response.url else None
        )
        assert page.evaluate(TRIES, url) == [False] * 4
        assert set(statuses) == {403}
    assert (robot.sent, len(qsr.open_map(home))) == ([], 4)


def test_a_large_cloud_is_thinned_and_each_storey_has_its_own_floor(tmp_path):
    across = np.arange(0, 36, 0.06)
    floors, walls = grid(across, across, [0, 3]), grid(across, 0, np.arange(0.1, 5.4, 0.06))
    with qsr.MapStore.create(tmp_path / "hall") as store:
        structure = {("floor", (0, 0, 0)): floors, ("wall", (0, 0, 0)): walls}
        store.commit(author="fusion", structure=structure, structure_voxel_size=0.06)
    with served(tmp_path / "hall") as url:
        packed = httpx.get(f"{url}/viewer/cloud", timeout=120, trust_env=False).content
    (length,) = struct.unpack_from("<I", packed)
    header, rows = (
        json.loads(packed[4 : 4 + length]),
        np.frombuffer(packed[4 + length :], "<f4").reshape(-1, 4),
    )
    assert 200_000 < len(rows) <= 600_000 < len(floors)
    heights, rises = rows[:, 2] + header["origin"][2], rows[:, 3]
    for floor in (0, 3):
        storey = (heights > floor) & (heights < floor + 2.2)
        assert np.abs(rises[storey] - (heights[storey] - floor)).max() < 0.1
