import json
import resource
import subprocess
import sys

import pytest

from qsr.errors import InputError
from qsr.scene.store import import_map, open_map
from scene.map_helpers import labels

MUG = {"id": 7, "label": "mug", "center": [1, 2, 3], "size": [0.1, 0.1, 0.2]}


def listing(*objects, **more):
    return json.dumps({"objects": objects, **more})


def test_import_and_objects_round_trip(tmp_path, qsr_command):
    odd = {
        "id": "007",
        "label": "[red]cup[/b]\n\x1b[2J",
        "center": [0, 0, 0],
        "color": [1, 2, 3],
        "room": "hall",
    }
    source = listing(MUG | {"frames_seen": 3, "room": None}, odd, frame="odom", up=[0, 1, 0], complete=True)
    (tmp_path / "in.json").write_text(source, encoding="utf-8-sig")
    imported = qsr_command("import", tmp_path / "in.json", "-o", tmp_path / "a", "--json")
    assert json.loads(imported.stdout)["objects"] == 2
    assert sorted(file.name for file in (tmp_path / "a").iterdir()) == ["map.db", "scene.md"]

    printed = qsr_command("objects", tmp_path / "a", "--json").stdout
    first, second = json.loads(printed)["objects"]
    assert first.items() >= (MUG | {"description": "", "orientation": [0, 0, 0, 1], "pinned": []}).items()
    assert second.items() >= odd.items()
    (tmp_path / "out.json").write_text(printed)
    for name, file in (("b", "out.json"), ("c", "a/scene.md")):
        scene = import_map(tmp_path / file, tmp_path / name)
    assert dict(scene.objects) == dict(open_map(tmp_path / "a").objects)
    assert (scene.frame, scene.up) == ("odom", (0, 1, 0))

    table = qsr_command("objects", tmp_path / "a").stdout
    assert len(table.splitlines()) == 4 and r"[red]cup[/b]\n\x1b[2J" in table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listing(MUG, MUG | {"id": "7"}), r"objects\[1\] repeats the id '7' of objects\[0\]"),
        (listing(MUG | {"center": [0, float("nan"), 0]}), r"objects\[0\] \(id 7\): center"),
        (listing(MUG | {"size": [1, -1, 1]}), r"\(id 7\): size"),
        (listing(MUG | {"center": [0, 0]}), "center has too few numbers"),
        (listing(MUG | {"color": [0.5, 0.5, 0.5]}), "color"),
        (listing(MUG | {"orientation": [0, 0, 0, 0]}), "quaternion"),
        (listing(MUG | {"label": None}), "label is missing"),
        (listing(MUG | {"label": "x" * 2000}), "1000 characters"),
        (listing(MUG | {"id": True}), "id should be"),
        (listing("mug"), r"objects\[0\] should have"),
        (listing(MUG, up=[0, 0, 0]), "up: should be a direction"),
        (listing(MUG)[:-5], "line 1, column"),
        (listing(MUG) + "\n" + listing(MUG), "one line at a time"),
        ('{"things": []}', "expected"),
        ("", "not JSON"),
        ("[" * 100_000, "nested too deeply"),
        (listing(*[0] * 500_001), "limit of 500,000"),
        (listing(MUG).encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: f"{value!r:.20}",
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, content, message):
    file = tmp_path / "in.json"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        import_map(file, tmp_path / "maps" / "new")
    assert list(tmp_path.iterdir()) == [file]


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InputError, match="256 MiB"):
        import_map(tmp_path / "huge.json", tmp_path / "new")


def test_a_full_disk_leaves_nothing(tmp_path, qsr_command):
    (tmp_path / "in.json").write_text(listing(*(MUG | {"id": id} for id in range(3000))))
    result = qsr_command(
        *("import", tmp_path / "in.json", "-o", tmp_path / "maps" / "new"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert not (tmp_path / "maps").exists()


def test_import_never_overwrites(path, qsr_command):
    result = qsr_command("import", path / "scene.md", "-o", path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert labels(open_map(path)) == {1: "mug", 2: "sink", 3: "chair"}


def test_the_commands_import_the_library_late():
    code = "import sys, qsr.cli; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
