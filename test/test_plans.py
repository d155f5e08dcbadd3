"""Plans and the critic, in a made-up room."""

import json
from dataclasses import replace

import numpy as np
import pytest

import qsr
from llm_server import LlmServer, says
from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.planning import Situation, after
from qsr.acting.tasks.steps import Step
from qsr.geometry.grids import FREE, LETHAL, UNKNOWN, Grid, Pose2
from qsr.grounding.settings import GroundingSettings
from qsr.models.settings import ModelSettings
from qsr.settings import load_settings

START = (1.0, 1.2, 0.0)
MOVE = "move the coffee table next to the window"
GROUNDER = qsr.Grounder(models=ModelSettings(sentences=""))


def thing(id, label, x, y, bottom, size, **fields):
    return {"id": id, "label": label, "center": [x, y, bottom + size[2] / 2], "size": list(size), **fields}


ROOM = [
    thing("table", "coffee table", 2, 2.5, 0, (1, 0.6, 0.45)),
    thing("vase", "vase", 2, 2.5, 0.45, (0.12, 0.12, 0.3)),
    thing("window", "window", 8, 2.5, 1, (0.05, 1.2, 1.2)),
    thing("sofa", "sofa", 2, 4.5, 0, (2, 0.9, 0.85)),
    thing("desk", "desk", 1, 0, 0, (1.6, 0.7, 0.75)),
    thing("red", "mug", 1.5, 0, 0.75, (0.1, 0.08, 0.1), color=(200, 20, 20)),
    thing("blue", "mug", 0.5, 0, 0.75, (0.1, 0.08, 0.1), color=(20, 20, 200)),
    thing("water", "water bottle", 1, 0.2, 0.75, (0.07, 0.07, 0.22)),
    thing("book", "book", 1, -0.15, 0.75, (0.2, 0.15, 0.03)),
    thing("foam", "fire extinguisher", 3.5, -0.5, 0, (0.15, 0.15, 0.5)),
    thing("kit", "first aid kit", -1, 1, 0, (0.3, 0.2, 0.15)),
    thing("bin", "trash can", -1, 3, 0, (0.35, 0.35, 0.5)),
    thing("fridge", "refrigerator", -1, 4.5, 0, (0.7, 0.7, 1.8)),
    thing("clock", "clock", 3, -0.9, 2.1, (0.3, 0.05, 0.3)),
]
SCENE = qsr.SceneMap.from_objects(ROOM)


def walled(door=1.6):
    """The window is behind a wall at x = 5, with an opening about y = 2.5."""
    grid = Grid.around(np.array([[-1.5, -1], [8, 5]]), 0.05, 0, FREE)
    x, y = grid.points(grid.cells == FREE).T
    grid.cells.ravel()[(abs(x - 5) < 0.06) & (abs(y - 2.5) > door / 2)] = LETHAL
    return grid


def plan(text, scene=SCENE, start=START, **options):
    return qsr.plan_task(scene, text, start, grounder=GROUNDER, **options)


def handling(steps):
    """Such as "pick vase; place vase on desk"."""
    chosen = [s for s in steps if s.action in ("pick", "place", "move")]
    return "; ".join(" ".join(filter(None, (s.action, s.object, s.where, s.target))) for s in chosen)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Please bring me the red mug.", "pick red; place red asker"),
        ("I'm thirsty", "pick water; place water asker"),
        ("pick up the book, then put it on the sofa", "pick book; place book on sofa"),
        ("fetch the vase and put it on the desk", "pick vase; place vase on desk"),
        ("take the book from the desk to the coffee table", "pick book; place book on table"),
        ("put the book on the desk on the coffee table", "pick book; place book on table"),
        ("put the book next to the vase", "pick book; place book next_to vase"),
        ("pick up the book and put it back", "pick book; place book on desk"),
        ("throw away the bottle", "pick water; place water in bin"),
        ("clear the coffee table", "pick vase; place vase on desk"),
        ("go to the sofa, then put the book there", "pick book; place book on sofa"),
        ("put the vase on the desk and the book on the sofa",
         "pick vase; place vase on desk; pick book; place book on sofa"),
        ("put the book and the red mug onto the coffee table",
         "pick book; place book on table; pick red; place red on table"),
    ],
)  # fmt: skip
def test_instructions(text, expected):
    assert handling(plan(text).steps) == expected


@pytest.mark.parametrize(
    "text", ["put the mugs on the coffee table", "pick up the mugs and put them on the coffee table"]
)
def test_several_things_each_get_room(text):
    result = after(SCENE, plan(text).steps)
    centers = np.array([result.objects[id].center for id in ("red", "blue", "vase")])
    assert np.allclose(centers[:2, 2], 0.5) and (abs(centers[:, :2] - (2, 2.5)) < (0.45, 0.26)).all()
    assert min(np.linalg.norm(centers[:, :2] - np.roll(centers[:, :2], 1, axis=0), axis=1)) > 0.11
    assert SCENE.objects["red"].center == (1.5, 0, 0.8)


@pytest.mark.parametrize(
    ("text", "id"),
    [
        ("there are sparks, show me the safety equipment", "foam"),
        ("There's a hazard: sparks in the room. Show me where the safety equipment is.", "foam"),
        ("I need something to sit on", "sofa"),
    ],
)
def test_a_need_chooses_what_to_show(text, id):
    assert [(s.action, s.object) for s in plan(text).steps] == [
        ("go_to", id),
        ("look_at", id),
        ("report", id),
    ]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("bring me the mug", "ambiguous"),
        ("put it on the desk", "ambiguous"),
        ("move the coffee table", "ambiguous"),
        ("put the vase back", "ambiguous"),
        ("pick up the book, then put it on the piano", "not_found"),
        ("bring me the green mug", "partial"),
        ("paint the desk", "not_understood"),
        ("bring me the book and burn it", "not_understood"),
        ("don't move the vase", "not_understood"),
        ("put the book under the desk", "not_understood"),
        ("if it rains, bring me the book", "not_understood"),
        ("give the book to Bob", "not_understood"),
        ("I'm thirsty, paint the wall", "not_understood"),
        ("take the book out of the room", "not_understood"),
        ("", "not_understood"),
    ],
)
def test_nothing_is_guessed(text, status):
    result = plan(text)
    assert (result.status, result.steps) == (status, ())


def test_among_settles_only_the_ambiguous_phrase():
    text = "put the mug on the coffee table"
    assert set(plan(text).candidates) == {"red", "blue"}
    assert handling(plan(text, among=["blue"]).steps) == "pick blue; place blue on table"


@pytest.mark.parametrize(
    ("text", "options", "kind"),
    [
        ("put the vase on the sofa", {}, "fragile"),
        ("put the book on the vase", {}, "no_room"),
        ("move the fridge next to the window", {}, "too_heavy"),
        ("pick up the window", {}, "fixed"),
        ("pick up the clock", {}, "out_of_reach"),
        ("put the book in the fridge", {}, "shut"),
        ("pick up the bottle", {"robot": RobotSettings(gripper_width=0.05)}, "too_wide"),
        (MOVE, {"robot": load_settings(overrides={"robot.profile": "stretch"}).robot}, "too_heavy"),
        (MOVE, {"costmap": walled(door=0.4)}, "no_path"),
    ],
)
def test_what_cannot_be_done_is_objected_to(text, options, kind):
    result = plan(text, **options)
    assert (result.status, result.steps, result.objections[0].kind) == ("infeasible", (), kind)


@pytest.fixture(scope="module")
def moving():
    scene = qsr.SceneMap.from_objects([*ROOM, thing("pouf", "ottoman", 4.4, 2.5, 0, (0.5, 0.5, 0.4))])
    situation = Situation(scene, START, walled())
    return situation, situation.plan(MOVE, grounder=GROUNDER)


def test_moving_a_table_clears_it_and_its_way_and_restores_both(moving):
    situation, result = moving
    assert handling(result.steps) == (
        "pick vase; place vase on desk; move pouf aside; move table next_to window; move pouf back; "
        "pick vase; place vase on table"
    )
    end = after(situation.scene, result.steps).objects
    assert end["table"].center[0] > 6.8 and end["pouf"].center == pytest.approx((4.4, 2.5, 0.2))
    assert end["vase"].center == pytest.approx((*end["table"].center[:2], 0.6), abs=1e-3)


def test_the_critic_catches_broken_plans(moving):
    situation, result = moving
    steps = result.steps

    def verdict(steps, situation=situation):
        return [objection.kind for objection in situation.judge(steps, result.tasks)][:1]

    def without(id):
        return [step for step in steps if step.agenda[0].object != id]

    def edited(at, **changes):
        return [*steps[:at], replace(steps[at], **changes), *steps[at + 1 :]]

    assert verdict(steps) == []
    assert verdict(without("vase")) == ["load"]
    assert verdict(without("pouf")) == ["blocked"]
    assert verdict(steps[2:]) == ["out_of_reach"]
    assert verdict(steps[:4]) == ["unfinished"]
    assert verdict(steps[:-5]) == ["not_restored"]
    assert verdict(edited(0, pose=Pose2(5, 4))) == ["no_path"]
    assert verdict(edited(2, object="ghost")) == ["missing"]
    assert verdict(edited(4, position=tuple(np.add(steps[4].position, (0, 0, 0.3))))) == ["no_support"]
    assert verdict(steps, replace(situation, robot=RobotSettings(push_limit=5))) == ["too_heavy"]


@pytest.mark.parametrize("done", [3, 7, 9])
def test_a_half_done_plan_is_taken_up_with_what_it_owes(moving, done):
    situation, result = moving
    scene = after(situation.scene, result.steps[:done])
    pose = [step.pose for step in result.steps[:done] if step.pose][-1]
    rest = Situation(scene, pose, walled()).resume(result, done)
    assert handling(rest.steps) == handling(result.steps[done:])
    assert after(scene, rest.steps).objects["pouf"].center == pytest.approx((4.4, 2.5, 0.2))


def test_a_map_whose_up_is_y_and_that_has_only_boxes():
    def turned(entry):
        (x, y, z), (a, b, c) = entry["center"], entry["size"]
        return entry | {"center": (x, z - 1.5, -y), "size": (a, c, b)}

    scene = qsr.SceneMap.from_objects(map(turned, ROOM), up=(0, 1, 0))
    result = plan(f"{MOVE}, then show me the sofa", scene, None)
    x, y, _ = after(scene, result.steps).objects["vase"].center
    assert x > 6.8 and y == pytest.approx(0.6 - 1.5) and result.steps[-1].object == "sofa"
    assert [note.split(":")[0] for note in result.unchecked[:2]] == [
        "walls and free floor",
        "the way from the robot",
    ]


def test_loads_whose_boxes_overlap_go_back_as_they_were():
    scene = qsr.SceneMap.from_objects([*ROOM, thing("wax", "candle", 2.07, 2.5, 0.45, (0.06, 0.06, 0.1))])
    end = after(scene, plan(MOVE, scene).steps).objects
    assert end["wax"].center[0] > 6.8 and end["wax"].center[0] - end["vase"].center[0] == pytest.approx(0.07)


def test_an_empty_map_has_nothing_to_plan_with():
    empty = qsr.SceneMap.from_objects([])
    assert plan("bring me the mug", empty).status == "not_found"


def test_the_same_critic_judges_an_llm():
    def reply(*steps):
        return says(
            {"steps": [dict(zip(("action", "object", "where", "target"), s, strict=False)) for s in steps]}
        )

    def ask(*replies):
        with LlmServer(*replies) as server:
            llm = GroundingSettings(llm_url=server.url)
            return Situation(SCENE, START).plan(MOVE, grounder=GROUNDER, llm=llm), server.requests

    move = ("move", "table", "next_to", "window")
    careful = reply(("place", "vase", "on", "desk"), move, ("place", "vase", "back"))
    result, requests = ask(reply(move), careful)
    assert result.author == "llm" and handling(result.steps).endswith("place vase on table")
    assert "is still on" in requests[1]["body"]["messages"][-1]["content"]
    for bad, count in ((reply(move), 3), (reply(("pick", "ghost")), 1)):
        result, requests = ask(bad)
        assert (result.author, len(requests)) == ("planner", count) and "built-in plan" in result.text
        assert handling(result.steps).startswith("pick vase")


def test_the_command(tmp_path, qsr_command):
    (tmp_path / "room.json").write_text(json.dumps({"objects": ROOM}))
    qsr_command("import", tmp_path / "room.json", "-o", tmp_path / "map")
    flags = ("--among", "blue", "book", "--viewpoint", "4", "1", "1.6", "--robot", "stretch", "--json")
    result = json.loads(qsr_command("plan", tmp_path / "map", "bring me the mug", *flags).stdout)
    assert (result["status"], result["objections"]) == ("found", [])
    assert [step["action"] for step in result["steps"]] == ["go_to", "look_at", "pick", "go_to", "place"]
    assert result["steps"][-1]["effects"][0]["changes"]["center"][:2] == [4, 1]


def test_the_arm_reaches_over_unknown_floor_but_not_through_a_wall():
    scene = qsr.SceneMap.from_objects([*ROOM, thing("can", "can", 5.4, 0.5, 0, (0.07, 0.07, 0.12))])
    pick, start, grid = [Step("pick", "can", "")], (4.5, 0.5, 0.0), walled()
    assert "A wall is between" in Situation(scene, start, grid).judge(pick)[0].text
    grid.cells[grid.cells == LETHAL] = UNKNOWN
    assert Situation(scene, start, grid).judge(pick) == []
