"""Approach poses on made-up floor plans, and on Nav2's own maps."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import qsr
from qsr.acting.goals import Request
from qsr.errors import QsrError
from qsr.geometry.grids import FREE, INSCRIBED, LETHAL, UNKNOWN, Grid, Pose2
from qsr.geometry.poses import transform
from qsr.scene.operations import Add
from qsr.scene.records import Evidence, SceneObject
from qsr.settings import load_settings
from qsr.sim.objects import upright

NAV_MAPS = Path(__file__).resolve().parents[2] / "shared/data/nav_maps"
START = (1, 1, 0)


def robot(name="stretch"):
    return load_settings(overrides={"robot.profile": name}).robot


def two_rooms(door=1.0):
    """8 m by 5. The wall at x = 4 has its door at the far end."""
    cells = np.full((100, 160), LETHAL, np.int8)
    cells[2:-2, 2:-2] = FREE
    cells[:, 79:81] = LETHAL
    cells[95 - round(20 * door) : 95, 79:81] = FREE
    return Grid(cells, 0.05, Pose2(0, 0))


def thing(id, label, center, size=(0.1, 0.1, 0.1), **fields):
    return {"id": id, "label": label, "center": center, "size": size, **fields}


def goal_for(things, text, grid=None, start=START, name="stretch"):
    return qsr.find_goal(
        qsr.SceneMap.from_objects(things), text, start, grid or two_rooms(), robot=robot(name)
    )


def gap(pose, center, size):
    return np.linalg.norm((np.abs(np.subtract(pose[:2], center[:2])) - np.divide(size[:2], 2)).clip(0))


def footprint(pose, body):
    outline = np.array(body.outline)
    edges = np.linspace(outline, np.roll(outline, 1, axis=0), 30).reshape(-1, 2)
    points = np.concatenate([edges * scale for scale in np.linspace(0, 1, 12)])
    return transform(upright((*pose[:2], 0), pose.yaw), np.pad(points, ((0, 0), (0, 1))))[:, :2]


@pytest.mark.parametrize(
    "target",
    [
        thing(1, "mug", (4.2, 1, 0.8)),
        thing(1, "picture", (4.06, 1, 1.4), (0.02, 0.6, 0.5)),
        thing(1, "picture", (4.03, 1, 1.4), (0.02, 0.6, 0.5)),
        thing(1, "lamp", (4.3, 1, 0.5), None),
    ],
)
def test_it_goes_round_to_the_objects_side_of_the_wall(target):
    goal = goal_for([target], f"the {target['label']}")
    assert all(one.pose.x > 4.3 for one in goal.approaches)
    assert goal.approaches[0].path_length > 6
    assert goal_for([target], f"the {target['label']}", two_rooms(door=0)).status == "unreachable"


def test_a_counter_against_the_wall_is_no_window():
    grid = two_rooms(door=0)
    grid.cells[10:40, 81:93] = LETHAL
    things = [
        thing(1, "mug", (4.3, 1.2, 0.95)),
        thing(2, "kitchen counter", (4.35, 1.25, 0.45), (0.6, 1.5, 0.9)),
    ]
    assert goal_for(things, "the mug", grid).status == "unreachable"
    assert goal_for(things, "the mug", grid, start=(7, 1, 0)).pose.x > 4.65


def test_a_door_must_be_wider_than_the_robot():
    mug = [thing(1, "mug", (6, 2, 0.5))]
    assert [goal_for(mug, "the mug", two_rooms(door)).status for door in (0.35, 0.6)] == [
        "unreachable",
        "found",
    ]


def test_of_equal_targets_the_nearest_by_path_but_never_a_guess():
    chairs = [
        thing(1, "chair", (4.6, 1, 0.4), (0.5, 0.5, 0.8)),
        thing(2, "chair", (1, 4, 0.4), (0.5, 0.5, 0.8)),
    ]
    doubtful = thing(3, "lamp", (3, 2, 0.4), confidence=0.6, alternatives={"chair": 0.25})
    assert goal_for([*chairs, doubtful], "a chair", start=(3.4, 1, 0)).id == 2
    assert goal_for(chairs, Request(id="1")).id == 1
    assert goal_for(chairs, Request("the chair", among=(1,))).id == 1
    refusals = [goal_for(chairs, "the chair"), goal_for([doubtful], "a chair"), goal_for(chairs, "the piano")]
    assert [(goal.status, goal.pose) for goal in refusals] == [
        ("ambiguous", None),
        ("partial", None),
        ("not_found", None),
    ]


@pytest.mark.parametrize("as_points", [False, True])
def test_the_mast_clears_a_table_top_that_the_laser_misses(tmp_path, as_points):
    table, mug = thing(1, "table", (2, 3, 0.37), (1.6, 0.9, 0.74)), thing(2, "mug", (2, 3, 0.8))
    top = np.mgrid[1.2:2.8:0.03, 2.55:3.45:0.03, 0.73:0.74].reshape(3, -1).T
    with qsr.MapStore.create(tmp_path) as store:
        evidence = {1: Evidence(top, 0.04, 0, 0.0)} if as_points else {}
        store.commit([Add(SceneObject(**table)), Add(SceneObject(**mug))], author="x", evidence=evidence)
    body = robot()
    goal = qsr.find_goal(qsr.open_map(tmp_path), "the mug", START, two_rooms(), robot=body)
    assert len(goal.approaches) > 1
    for one in goal.approaches:
        assert gap(one.pose, table["center"], table["size"]) > body.width / 2 + body.goal_tolerance - 0.03


def test_it_looks_past_a_wardrobe_and_passes_under_a_lamp():
    things = [
        thing(1, "ball", (2.5, 2.5, 0.1), (0.2, 0.2, 0.2)),
        thing(2, "wardrobe", (2.25, 2.5, 1), (0.15, 1.2, 2)),
        thing(3, "ceiling light", (2, 2, 1.9), (3.5, 3.5, 0.1)),
    ]
    assert all(one.pose.x > 2.2 for one in goal_for(things, "the ball", start=(1, 2.5, 0)).approaches)


def test_a_named_place_is_stood_on():
    turned = {"orientation": (0, 0, 1, 0), "attributes": {"kind": "place"}}
    assert goal_for([thing(1, "dock", (6, 2, 0), None, **turned)], "the dock").pose == (6, 2, 3.142)


@pytest.mark.parametrize("start", [(-5, 1, 0), (4, 2, 0)])
def test_a_robot_off_the_map_or_in_a_wall_gets_no_pose(start):
    goal = goal_for([thing(1, "mug", (2, 2, 0.5))], "the mug", start=start)
    assert (goal.status, goal.pose) == ("unlocalised", None)


def test_a_lost_map_or_another_storey_gives_no_pose(tmp_path):
    assert "another storey" in goal_for([thing(1, "mug", (2, 2, 3.8))], "the mug").text
    with qsr.MapStore.create(tmp_path) as store:
        store.commit([Add(SceneObject(**thing(1, "mug", (2, 2, 0.5))))], author="x")
        store.set_problem("lost")
        assert qsr.find_goal(store.scene, Request(id=1), START, two_rooms()).status == "unlocalised"


def test_what_nav2_has_inflated_is_not_stood_on():
    grid = two_rooms()
    grid.cells[(grid.distance_to(grid.cells == LETHAL) < 0.7) & (grid.cells == FREE)] = INSCRIBED
    goal = goal_for([thing(1, "clock", (2, 0.12, 1.5))], "the clock", grid, start=(2, 2, 0))
    assert all(one.pose.y > 0.75 for one in goal.approaches)


@pytest.mark.parametrize("name", ["stretch", "spot"])
@pytest.mark.parametrize("source", ["blocks", "depot", "tb3_sandbox", "warehouse"])
def test_every_pose_is_free_near_facing_and_joined_to_the_start(source, name):
    rng, body = np.random.default_rng(0), robot(name)
    if source == "blocks":
        grid = Grid(two_rooms().cells, 0.07, Pose2(-3, 5, 0.6))
        for row, column, value in zip(
            *rng.integers(0, (100, 160), (14, 2)).T, [LETHAL, UNKNOWN] * 7, strict=True
        ):
            grid.cells[row : row + 6, column : column + 6] = value
    elif NAV_MAPS.exists():
        grid = qsr.read_nav_map(NAV_MAPS / f"{source}.yaml")
    else:
        pytest.skip("needs Nav2's maps in ../shared/data/nav_maps")
    places, found = grid.points(grid.distance_to(grid.cells != FREE) > 0.3), 0
    for start, place in rng.choice(places, (12, 2)):
        box = thing(1, "box", (*place, 0.2), (*rng.uniform(0.1, 0.6, 2), 0.4))
        goal = goal_for([box], Request(id=1), grid, (*start, 0), name)
        found += goal.status == "found"
        for pose in (one.pose for one in goal.approaches):
            assert (grid.sample(grid.cells, footprint(pose, body), UNKNOWN) == FREE).all()
            assert body.width / 2 < gap(pose, box["center"], box["size"]) <= body.stand_off + 0.01
            assert pose.offset(Pose2(pose.x, pose.y, math.atan2(*(place - pose.position)[::-1])))[1] < 0.01
        if goal.pose:
            way = np.linspace(goal.path[:-1], goal.path[1:], 500)
            assert (grid.sample(grid.cells, way, UNKNOWN) == FREE).all()
            assert np.linalg.norm(goal.path[[0, -1]] - [start, goal.pose.position], axis=1).max() < 0.9
    assert found >= 6


def write_nav_map(folder, pixels, **fields):
    Image.fromarray(pixels).save(folder / "floor.png")
    usual = {"image": "floor.png", "resolution": 0.05, "origin": [0, 0, 0], "negate": 0}
    text = yaml.safe_dump(usual | {"occupied_thresh": 0.65, "free_thresh": 0.196} | fields)
    (folder / "floor.yaml").write_text(text)
    return folder / "floor.yaml"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [100, -1, -1, 0]),
        ({"free_thresh": 0.25}, [100, -1, 0, 0]),
        ({"negate": 1}, [0, -1, 100, 100]),
        ({"mode": "Scale"}, [100, 91, 0, 0]),
        ({"mode": "raw"}, [0, 100, -1, -1]),
    ],
)
def test_a_nav_map_is_read_as_map_server_reads_it(tmp_path, fields, expected):
    pixels = np.array([[0, 100, 205, 254], [0, 0, 0, 0]], np.uint8)
    for image in (pixels, np.dstack([pixels] * 3), pixels.astype(np.uint16) * 257):
        grid = qsr.read_nav_map(write_nav_map(tmp_path, image, origin=[1, 2, math.pi / 2], **fields))
        assert grid.cells[1].tolist() == expected
    assert grid.center([3, 1]) == pytest.approx([0.925, 2.175])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"resolution": "0,05"}, "resolution"),
        ({"origin": [0, 0]}, "origin has too few"),
        ({"image": "missing.pgm"}, "missing.pgm"),
        ({"image": "floor.yaml"}, "cannot read"),
        ({"free_thresh": 0.9}, "free_thresh"),
    ],
)
def test_a_bad_nav_map_is_refused_with_the_cause(tmp_path, fields, message):
    with pytest.raises(QsrError, match=message):
        qsr.read_nav_map(write_nav_map(tmp_path, np.zeros((2, 2), np.uint8), **fields))


def test_the_command_prints_a_pose_and_draws_the_plan(tmp_path, qsr_main):
    nav_map = write_nav_map(tmp_path, np.where(two_rooms().cells[::-1], 0, 254).astype(np.uint8))
    (tmp_path / "things.json").write_text(json.dumps({"objects": [thing("m", "mug", (6, 1, 0.5))]}))
    assert qsr_main("import", tmp_path / "things.json", "-o", tmp_path / "map").returncode == 0

    def ask(text, *more):
        return qsr_main("goal", tmp_path / "map", text, "--nav-map", nav_map, "--start", 1, 1, -1.5, *more)

    goal = json.loads(ask("the mug", "--robot", "spot", "--json", "--draw", tmp_path / "plan.png").stdout)
    assert (goal["status"], goal["id"]) == ("found", "m")
    assert 0.8 < math.dist((goal["pose"]["x"], goal["pose"]["y"]), (6, 1)) < 1.7
    red, green, _ = np.moveaxis(np.asarray(Image.open(tmp_path / "plan.png").convert("RGB"), int), 2, 0)
    assert (green - red > 100).sum() > 2000
    assert (
        json.loads(ask("the cat", "--json").stdout).items() >= {"status": "not_found", "pose": None}.items()
    )
    refused = ask("the mug", "--robot", "r2d2")
    assert refused.returncode == 1
    assert "choose generic, sim, spot, stretch" in refused.stderr
