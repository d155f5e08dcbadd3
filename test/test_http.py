"""`qsr serve`, as programs use it."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import hypothesis
import numpy as np
import pytest
import schemathesis
from schemathesis.specs.openapi import checks

import qsr
from pictured_map import evidence_of
from qsr.errors import InputError
from qsr.geometry.grids import FREE, Grid, Pose2
from qsr.scene.operations import Add, Edit, Remove
from qsr.serve import app, guard
from qsr.serve.driving import DriveState
from qsr.serve.service import MapService

ODD_ID = "shelf/2 ?#é"
FLOOR = Grid(np.full((60, 100), FREE, np.int8), 0.05, Pose2(0, 0))
JSON = {"Content-Type": "application/json"}


def thing(id, label, x, **fields):
    return qsr.SceneObject(id=id, label=label, center=(x, 2, 0.5), size=(0.2, 0.2, 0.2), **fields)


def make_map(path):
    things = [thing(1, "pillow", 1), thing(2, "mug", 2), thing(3, "mug", 4, room="Kitchen")]
    with qsr.MapStore.create(path) as store:
        operations = map(Add, [*things, thing(ODD_ID, "book", 3)])
        store.commit(operations, author="fusion", evidence={1: evidence_of("dots")})
    return path


@pytest.fixture
def home(tmp_path):
    return make_map(tmp_path / "home")


@contextmanager
def served(path, driving=None, **options):
    access, stop = guard.Access("127.0.0.1", app.MOST_BYTES), threading.Event()
    with guard.listen(access, 0) as listener:
        arguments = MapService(path, costmap=FLOOR, **options), access, listener, driving, stop
        thread = threading.Thread(target=app.run, args=arguments)
        with httpx.Client(base_url=guard.url_of(listener), timeout=120, trust_env=False) as client:
            thread.start()
            try:
                yield client
            finally:
                stop.set()
                thread.join()


@pytest.fixture
def client(home):
    with served(home) as client:
        yield client


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    with served(make_map(tmp_path_factory.mktemp("http") / "home")) as client:
        yield client


def updates_of(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_the_command_answers_as_qsr_query_does_and_stops_with_a_stream_open(home, qsr_main, monkeypatch):
    monkeypatch.setenv("QSR_SERVE_TOKEN", token := "0123456789abcdef")
    command = [Path(sys.executable).with_name("qsr"), "serve", home, "--port", "0", "--read-only"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                assert client.get("/scene.md").status_code == 401
                client.headers["Authorization"] = f"Bearer {token}"
                answer = client.post(
                    "/query", json={"text": "the nearest mug", "viewpoint": [5, 2, 0]}
                ).json()
                assert client.delete("/objects/1").status_code == 403
                with client.stream("GET", "/updates") as stream:
                    updates = updates_of(stream)
                    assert next(updates)["reset"]
                    server.send_signal(signal.SIGINT)
                    assert "Traceback" not in server.communicate(timeout=120)[1]
                    updates.close()
        finally:
            server.kill()
    typed = qsr_main("query", home, "the nearest mug", "--viewpoint", 5, 2, 0, "--json")
    assert answer == json.loads(typed.stdout)
    assert answer["matches"][0]["id"] == 3


def test_among_settles_an_ambiguous_answer(unchanged):
    assert unchanged.post("/query", json={"text": "the mug"}).json()["status"] == "ambiguous"
    answer = unchanged.post("/query", json={"text": "the mug", "among": ["2"]}).json()
    assert (answer["status"], [match["id"] for match in answer["matches"]]) == ("found", [2])


def test_objects_come_in_pages(unchanged):
    first = unchanged.get("/objects", params={"limit": 3}).json()
    last = unchanged.get("/objects", params={"limit": 3, "offset": first["next_offset"]}).json()
    assert [item["id"] for item in first["objects"] + last["objects"]] == [1, 2, 3, ODD_ID]
    assert (last["total"], last["next_offset"]) == (4, None)
    assert [item["id"] for item in unchanged.get("/objects?label=MUG&room=kitchen").json()["objects"]] == [3]


def test_an_object_has_its_picture_and_any_id_reaches_it(unchanged):
    assert unchanged.get("/objects/1").json()["has_thumbnail"]
    assert unchanged.get("/thumbnails/1").content == evidence_of("dots").views[0].jpeg
    assert unchanged.get("/thumbnails/2").status_code == 404
    assert unchanged.get(f"/objects/{quote(ODD_ID)}").json()["object"]["label"] == "book"


def test_an_approach_pose_faces_the_object(unchanged):
    goal = unchanged.post("/approach", json={"text": "the pillow", "start": [4, 1, 0]}).json()
    x, y, yaw = goal["pose"].values()
    assert (goal["status"], goal["id"]) == ("found", 1)
    assert math.cos(math.atan2(2 - y, 1 - x) - yaw) > 0.95
    assert math.dist(goal["path"][-1], (x, y)) < 0.1
    assert unchanged.post("/approach", json={"text": "the mug", "start": [4, 1, 0]}).json()["pose"] is None


def test_edits_are_a_persons_and_reach_the_disk(client, home):
    changed = client.patch("/objects/3", json={"label": "<b>Ada</b>", "room": ""}).json()["object"]
    assert (changed["pinned"], changed["room"], changed["alternatives"]) == (
        ["label", "room"],
        None,
        {"mug": 1},
    )
    added = client.post("/objects", json={"label": "dock", "center": [0, 0, 0], "place": True})
    assert added.status_code == 201
    assert client.delete("/objects/2").json()["object"]["label"] == "mug"
    assert client.delete("/objects/2").status_code == 404
    assert {item.label for item in qsr.open_map(home)} == {"pillow", "<b>Ada</b>", "book", "dock"}
    history = client.get("/objects/3").json()["history"]
    assert [(event["kind"], event["author"]) for event in history] == [
        ("added", "fusion"),
        ("edited", "person"),
    ]
    text = client.get("/scene.md")
    assert (
        text.headers["content-type"].startswith("text/plain")
        and text.content == (home / "scene.md").read_bytes()
    )
    assert "Ada" in text.text


def test_a_bare_text_answers_and_follows_but_refuses_edits(home, tmp_path):
    file = Path(shutil.copy(home / "scene.md", tmp_path))
    with served(file) as client:
        before = client.get("/health").json()
        refusal = client.patch("/objects/1", json={"label": "cushion"})
        assert (before["editable"], refusal.status_code) == (False, 403) and "qsr import" in refusal.text
        file.write_text(file.read_text().replace("pillow", "lamp"))
        assert client.get("/objects/1").json()["object"]["label"] == "lamp"
        assert client.get("/changes", params={"since": before["revision"]}).json()["reset"]
        assert client.get("/scene.md").text == file.read_text()


def test_the_stream_follows_a_mapper_and_resumes(client, home):
    with qsr.MapStore.open(home) as mapper:
        with client.stream("GET", "/updates") as stream:
            updates = updates_of(stream)
            assert len(next(updates)["objects"]) == 4
            mapper.commit([Edit(1, {"label": "cushion"})], author="fusion")
            update = next(updates)
            assert (update["reset"], [item["label"] for item in update["objects"]]) == (False, ["cushion"])
        mapper.commit([Remove(3, merged_into=2)], author="fusion")
    with client.stream(
        "GET", "/updates?since=0", headers={"Last-Event-ID": str(update["revision"])}
    ) as stream:
        missed = next(updates_of(stream))
    assert (missed["removed"], [event["kind"] for event in missed["events"]]) == ([3], ["merged"])
    assert client.get("/objects/3").json()["object"]["id"] == 2


def test_a_map_that_is_made_anew_is_followed(client, home):
    revision = client.get("/health").json()["revision"]
    shutil.rmtree(home)
    with qsr.MapStore.create(home) as store:
        store.commit([Add(thing(1, "lamp", 1))], author="fusion")
    update = client.get("/changes", params={"since": revision}).json()
    assert update["reset"] and [item["label"] for item in update["objects"]] == ["lamp"]
    client.patch("/objects/1", json={"label": "torch"})
    events = client.get("/changes", params={"since": update["revision"]}).json()["events"]
    assert [event["after"]["label"] for event in events] == ["torch"]


class Robot:
    now = DriveState(Pose2(1, 2, 0.5))

    def go(self, id):
        if id == 2:
            raise InputError("the battery is flat")
        self.now = DriveState(self.now.pose, Pose2(3, 2, 0), ((1, 2), (3, 2)), "driving", target=id)

    def stop(self):
        self.now = DriveState(self.now.pose, result="Stopped.")

    def state(self):
        return self.now


def test_only_an_attached_robot_drives(home, unchanged):
    assert unchanged.post("/robot/go", json={"id": 1}).is_client_error
    with served(home, Robot()) as client:
        assert client.post("/robot/go", json={"id": 99}).status_code == 404
        assert client.post("/robot/go", json={"id": 2}).json() == {"detail": "the battery is flat"}
        assert client.get("/robot").json()["pose"] == {"x": 1, "y": 2, "yaw": 0.5}
        assert client.post("/robot/go", json={"id": "1"}).json()["target"] == 1
        assert client.post("/robot/stop").json()["result"] == "Stopped."


@pytest.mark.parametrize(
    ("request_line", "body", "status", "named"),
    [
        ("POST /query", "", 422, "body"),
        ("POST /query", '{"text": ', 422, "not JSON"),
        ("POST /query", b'{"text": "\xff"}', 400, "body"),
        ("POST /query", "[" * 100_000, 400, "body"),
        ("POST /query", r'{"text": "the \ud800 mug"}', 422, "text"),
        ("POST /query", r'{"text": "mug", "\ud800": 1}', 422, ""),
        ("POST /query", r'{"text": "mug", "among": ["\ud800"]}', 422, "among"),
        ("POST /query", '{"text": "mug", "viewpoint": [NaN, 0, 0]}', 422, "viewpoint"),
        ("POST /query", '{"text": "mug", "viewpoint": [1e999, 0, 0]}', 422, "viewpoint"),
        ("POST /query", f'{{"text": "mug", "viewpoint": [{10**400}, 0, 0]}}', 422, "viewpoint"),
        ("POST /query", f'{{"text": "mug", "among": [{"9" * 5000}]}}', 400, "body"),
        ("POST /query", " " * (app.MOST_BYTES + 1), 413, "10,000,000"),
        ("POST /approach", '{"start": [0, 0, 0]}', 422, "either"),
        ("POST /objects", '{"label": " ", "center": [0, 0, 0]}', 422, "blank"),
        ("PATCH /objects/1", "{}", 422, "what to set"),
        ("PATCH /objects/1", r'{"label": "\udc00"}', 422, "label"),
        ("PATCH /objects/1", '{"size": [-1, 1, 1]}', 422, "size"),
        ("PATCH /objects/a/b%00%ED%A0%80", '{"label": "x"}', 404, "no object"),
        ("GET /objects?limit=0", "", 422, "limit"),
        ("GET /updates?since=yesterday", "", 422, "since"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_gets_one_message_and_changes_nothing(unchanged, request_line, body, status, named):
    response = unchanged.request(*request_line.split(), content=body, headers=JSON)
    assert response.status_code == status
    assert isinstance(detail := response.json()["detail"], str) and named in detail
    assert unchanged.get("/health").json()["revision"] == 4


def test_another_sites_page_is_refused_and_a_form_is_told_the_header(unchanged):
    assert unchanged.delete("/objects/1", headers={"Origin": "http://other.invalid"}).status_code == 403
    assert "Content-Type" in unchanged.post("/query", data={"text": "mug"}).json()["detail"]


def test_the_openapi_page_needs_no_other_host(unchanged):
    files = re.findall(r'(?:src|href)="([^"]+)"', unchanged.get("/docs").text)
    assert len(files) >= 2 and all(re.match(r"/\w", file) for file in files)
    assert all(unchanged.get(file).status_code == 200 for file in files)


def test_generated_requests_get_what_the_schema_promises(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    promises = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    # The stream never ends, and audio would load a model.
    operations = [result.ok() for result in schema.exclude(path_regex="updates|audio").get_all_operations()]
    assert len(operations) >= 11
    for operation in operations:
        cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @hypothesis.seed(0)
        @hypothesis.settings(
            max_examples=8, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
        )
        @hypothesis.given(hypothesis.strategies.one_of(cases))
        def check(case):
            case.call_and_validate(base_url=str(client.base_url), checks=promises, timeout=120)

        check()


def test_a_read_only_folder_answers_but_refuses_edits(home, monkeypatch):
    # The tests may run as root, whom permissions do not stop.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda p, mode, **options: mode != os.W_OK and access(p, mode, **options)
    )
    with served(home) as client:
        assert client.get("/objects/1").json()["history"]
        refusal = client.delete("/objects/1")
    assert refusal.status_code == 403 and "read-only" in refusal.text
