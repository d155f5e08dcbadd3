import json
import shutil

import numpy as np
import pytest
from PIL import Image

import qsr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_map_then_query(qsr_main, recording, tmp_path):
    damaged = shutil.copytree(recording, tmp_path / "recording")
    (damaged / "color/31.jpg").write_bytes(b"not a picture")
    result = qsr_main("map", damaged, "-o", tmp_path / "map", "--json", "--set", "mapping.new_coverage=0.2")
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    assert summary["objects"] == len(qsr.open_map(tmp_path / "map")) > 10
    assert "Mapping: 64 of 64" in result.stderr and "31.jpg" in result.stderr
    assert sorted(contents(tmp_path / "map")) == ["map.db", "scene.md"]
    assert Image.open(summary["picture"]).width > 500
    assert (
        json.loads(qsr_main("query", tmp_path / "map", "the red couch", "--json").stdout)["status"] == "found"
    )


def test_a_bad_recording_leaves_the_map_untouched(qsr_main, recording, mapped, tmp_path):
    inverted = shutil.copytree(recording, tmp_path / "inverted")
    for file in (inverted / "pose").iterdir():
        np.savetxt(file, np.linalg.inv(np.loadtxt(file)))
    before = contents(mapped)
    for arguments, cause in [
        ((inverted, "--resume"), "views disagree"),
        ((recording, "--resume", "--depth-scale", "1"), "depth"),
        ((recording,), "already exists"),
    ]:
        result = qsr_main("map", *arguments, "-o", mapped)
        assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert contents(mapped) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--set", "mapping.max_range=-1"), "mapping.max_range"),
        (("--set", "range=4"), "no setting 'range'"),
        (("--set", "4"), "NAME=VALUE"),
        (("--settings", "missing.yaml"), "missing.yaml"),
        (("--vocabulary", "missing.csv"), "missing.csv"),
        (("--set", "mapping.models.detector=."), "model.safetensors"),
    ],
)
def test_bad_settings_make_no_map(qsr_main, recording, tmp_path, arguments, cause):
    result = qsr_main("map", recording, "-o", "map", *arguments, cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_demo_maps_answers_and_draws(qsr_command, tmp_path):
    result = qsr_command("demo", "--rooms", "1", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "> Where is the couch?\nfound: I found the sofa" in result.stdout
    assert "> an elephant\nnot_found" in result.stdout
    assert (tmp_path / "qsr-demo/home-1.top-down.png").exists()
    assert "I am at the television" in result.stdout
    assert (tmp_path / "qsr-demo/home-1.drive.png").exists()
