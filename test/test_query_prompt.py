import json
import math
import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import qsr
from qsr.scene.operations import Add, Remove

OBJECTS = [
    {"id": 7, "label": "mug", "center": [0, 2, 1], "size": [0.1, 0.1, 0.1], "color": [200, 20, 20]},
    {"id": 8, "label": "mug", "center": [0, -2, 1], "size": [0.1, 0.1, 0.1], "color": [20, 20, 200]},
    {
        "id": 9,
        "label": "sofa",
        "center": [5, 0, 0.4],
        "room": "garden",
        "size": [2, 0.9, 0.8],
        "color": [20, 20, 200],
    },
]
QUERY = [str(Path(sys.executable).with_name("qsr")), "query"]


@pytest.fixture
def store(tmp_path):
    with qsr.MapStore.create(tmp_path) as store:
        store.commit(map(Add, qsr.SceneMap.from_objects(OBJECTS)), author="test")
        yield store


def summary(line):
    answer = json.loads(line)
    if answer["status"] in ("partial", "not_found"):
        return "refused", []
    return answer["status"], [match["id"] for match in answer["matches"]]


def test_replies_narrow_an_ambiguous_answer(store, tmp_path):
    ids = [match.id for match in qsr.Grounder().ask(qsr.open_map(tmp_path), "the mug").matches]
    both = "ambiguous", ids
    dialogue = [
        (b"the mug", both),
        (b"5", both),
        (b"2", ("found", ids[1:])),
        (b"the mug", both),
        (b"the one in the garden", ("refused", [])),
        (b"the blue one", ("found", [8])),
        (b"the mug", both),
        (b"the sofa", ("found", [9])),
        (b"\xff\xfe", ("refused", [])),
    ]
    lines = b"\n".join([*(line for line, _ in dialogue), b"", b"QUIT", b"the sofa"])
    run = subprocess.run([*QUERY, tmp_path, "--json"], input=lines, capture_output=True, check=True)
    assert list(map(summary, run.stdout.splitlines())) == [expected for _, expected in dialogue]


def test_each_line_is_answered_at_once_from_the_newest_map(store, tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*QUERY, tmp_path, "--json"], **options) as process:
        print("the sofa", file=process.stdin, flush=True)
        assert summary(process.stdout.readline()) == ("found", [9])
        store.commit([Remove(9)], author="test")
        assert summary(process.communicate("the sofa")[0]) == ("refused", [])


@pytest.mark.parametrize("leave", ["ctrl-d", "ctrl-c"])
def test_a_terminal_gets_numbered_choices_and_a_clean_exit(store, tmp_path, leave):
    ours, theirs = pty.openpty()
    # A test run in the background would hand down an ignored SIGINT.
    command = ["env", "--default-signal=INT", *QUERY, tmp_path]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return seen

    try:
        read_until(b"> ")
        os.write(ours, b"the mug\n")
        assert b"2)  id " in read_until(b"which? ")
        time.sleep(0.5)  # readline misses a signal that comes between its prompt and its wait for a key.
        os.write(ours, b"\x04") if leave == "ctrl-d" else process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(("heading", "id"), [(0, 7), (-math.pi, 8)])
def test_the_heading_decides_left_and_right(store, tmp_path, qsr_main, heading, id):
    flags = ["--viewpoint", 0, 0, 0, "--heading", heading, "--json"]
    status, ids = summary(qsr_main("query", tmp_path, "the mug on my left", *flags).stdout)
    assert (status, ids[0]) == ("found", id)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--heading", 1], "needs --viewpoint"),
        (["--llm-model", "small"], "need --llm-url"),
        (["--set", "grounding.llm_timeout=soon"], "grounding.llm_timeout"),
        (["--settings", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_bad_flag_gives_one_message(store, tmp_path, qsr_main, flags, cause):
    run = qsr_main("query", tmp_path, "a mug", *flags)
    assert run.returncode == 1 and cause in run.stderr and len(run.stderr.splitlines()) == 1
