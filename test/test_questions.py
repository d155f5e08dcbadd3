"""Each kind of question, asked of a small house. Ids say where things are."""

import math
import random
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qsr import Grounder, SceneMap

WHITE, WOOD, RED, BLUE = (240, 240, 240), (125, 80, 40), (200, 30, 30), (40, 60, 170)
ROOMS = {
    "living room": [
        ("sofa", "sofa", (3, 0.5, 0.4), (2, 0.9, 0.8), BLUE),
        ("west pillow", "pillow", (2.4, 0.5, 0.6), (0.4, 0.2, 0.4), (230, 220, 60)),
        ("east pillow", "pillow", (3.6, 0.5, 0.6), (0.4, 0.2, 0.4), WHITE),
        ("coffee table", "coffee table", (3, 1.8, 0.2), (1, 0.6, 0.4), WOOD),
        ("vase", "vase", (3.2, 1.8, 0.55), (0.15, 0.15, 0.3), RED),
        ("tv", "tv", (3, 4.9, 1.2), (1.2, 0.1, 0.7), (10, 10, 10)),
        ("white chair", "chair", (1.2, 2, 0.45), (0.5, 0.5, 0.9), WHITE),
        ("clock", "clock", (0.05, 3, 1.8), (0.05, 0.3, 0.3), WHITE),
        ("corner plant", "potted plant", (0.3, 4.7, 0.6), (0.5, 0.5, 1.2), (40, 120, 40)),
        ("middle plant", "potted plant", (2.5, 3, 0.25), (0.3, 0.3, 0.5), (40, 120, 40)),
        ("lamp", "floor lamp", (4.7, 0.3, 0.8), (0.4, 0.4, 1.6), (220, 210, 180)),
        ("bookshelf", "bookshelf", (4.8, 3, 1), (0.35, 1.2, 2), WOOD),
        ("high book", "book", (4.8, 3, 1.7), (0.2, 0.05, 0.25), RED),
        ("low book", "book", (4.8, 3, 0.5), (0.2, 0.05, 0.25), RED),
    ],
    "kitchen": [
        ("dining table", "dining table", (8, 1, 0.37), (1.4, 0.9, 0.75), WOOD),
        ("table mug", "mug", (7.8, 1, 0.8), (0.1, 0.1, 0.1), RED),
        ("bottle", "bottle", (8.3, 1, 0.9), (0.08, 0.08, 0.3), (40, 120, 40)),
        ("bag", "backpack", (8, 1, 0.2), (0.3, 0.2, 0.4), BLUE),
        ("west chair", "chair", (7, 1, 0.45), (0.5, 0.5, 0.9), WOOD),
        ("east chair", "chair", (9, 1, 0.45), (0.5, 0.5, 0.9), WOOD),
        ("fridge", "refrigerator", (6.5, 4.6, 0.9), (0.7, 0.7, 1.8), WHITE),
        ("sink", "sink", (9.5, 4.7, 0.85), (0.6, 0.5, 0.2), (180, 180, 180)),
        ("sink mug", "mug", (10, 4.7, 0.95), (0.1, 0.1, 0.1), BLUE),
    ],
    "bedroom 1": [
        ("bed 1", "bed", (2, 9, 0.3), (1.6, 2, 0.6), WHITE),
        ("stool", "stool", (3.3, 8.5, 0.25), (0.4, 0.4, 0.5), WOOD),
        ("desk", "desk", (4.5, 7, 0.37), (0.6, 1.2, 0.75), WOOD),
        ("door 1", "door", (1, 6, 1), (0.9, 0.1, 2), WHITE),
    ],
    "bedroom 2": [
        ("bed 2", "bed", (8, 9, 0.3), (1.6, 2, 0.6), RED),
        ("door 2", "door", (7, 6, 1), (0.9, 0.1, 2), WHITE),
        ("west stand", "nightstand", (6.9, 9.7, 0.25), (0.4, 0.4, 0.5), WOOD),
        ("east stand", "nightstand", (9.1, 9.7, 0.25), (0.4, 0.4, 0.5), WOOD),
    ],
}
HOUSE = [
    {"id": id, "label": label, "center": center, "size": size, "color": color, "room": room}
    for room, things in ROOMS.items()
    for id, label, center, size, color in things
]
HOUSE[1]["description"] = "A cushion printed with an owl."

ONE_THING = {
    "relations": [
        ("the mug on the table", "table mug"),
        ("the mug next to the sink", "sink mug"),
        ("the mug far from the sink", "table mug"),
        ("the table with a vase on it", "coffee table"),
        ("the table above the backpack", "dining table"),
        ("what is under the dining table?", "bag"),
        ("the chair between the sofa and the clock", "white chair"),
        ("the plant in the corner", "corner plant"),
        ("the plant in the middle of the room", "middle plant"),
        ("the plant against the wall", "corner plant"),
        ("the table in front of the sofa", "coffee table"),
        ("the nightstand to the left of the red bed", "west stand"),
    ],
    "orders": [
        ("the chair closest to the sink", "east chair"),
        ("the second closest chair to the sofa", "west chair"),
        ("the brown chair farthest from the sink", "west chair"),
        ("the tallest plant", "corner plant"),
        ("the small plant", "middle plant"),
        ("the top book", "high book"),
        ("the book nearest the floor", "low book"),
    ],
    "viewpoints": [
        ("the pillow on the left as you face the sofa", "east pillow"),
        ("Facing the red bed, pick the nightstand on the right.", "east stand"),
        ("standing at the fridge, the left chair in the kitchen", "east chair"),
    ],
    "nesting and rooms": [
        ("the chair by the table that has a vase on it", "white chair"),
        ("the door in the bedroom that has a desk", "door 1"),
        ("the door of the room with a nightstand", "door 2"),
        ("the door in the bedroom without a desk", "door 2"),
        ("the bed in bedroom 1", "bed 1"),
    ],
    "wording": [
        ("There is a mug. It is blue, and a sink is right next to it.", "sink mug"),
        ("I'm looking for a table. There is a bottle on top of it.", "dining table"),
        ("teh red mugg on teh tabel", "table mug"),
        ("UM, COULD YOU PLEASE SHOW ME WHERE THE WHITE CHAIR IS??", "white chair"),
        ("This is a deep navy, plush sectional sofa.", "sofa"),
        ("Which pillow has an owl pattern?", "west pillow"),
    ],
    "negation": [
        ("the mug that is not red", "sink mug"),
        ("the chair that isn't in the kitchen", "white chair"),
        ("the mug that is not on the table", "sink mug"),
        ("the mug that is not next to the sink", "table mug"),
    ],
}
CASES = [case for cases in ONE_THING.values() for case in cases]


@pytest.fixture(scope="module")
def grounder():
    return Grounder()


@pytest.fixture(scope="module")
def ask(grounder):
    house = SceneMap.from_objects(HOUSE)
    return lambda text, **options: grounder.ask(house, text, **options)


def ids(answer):
    return [match.id for match in answer.matches]


@pytest.mark.parametrize(("text", "id"), CASES)
def test_a_description_finds_its_object(ask, text, id):
    answer = ask(text)
    assert (answer.status, ids(answer)[:1]) == ("found", [id]), answer.text


@pytest.mark.parametrize("seed", range(3))
def test_answers_do_not_depend_on_the_frame_or_the_order_of_objects(grounder, seed):
    turn = Rotation.random(random_state=seed)
    moved = [
        item
        | {
            "center": (turn.apply(item["center"]) + 50 * seed).tolist(),
            "orientation": turn.as_quat().tolist(),
        }
        for item in random.Random(seed).sample(HOUSE, len(HOUSE))
    ]
    scene = SceneMap.from_objects(moved, up=turn.apply([0, 0, 1]))
    for text, id in CASES:
        assert ids(grounder.ask(scene, text))[:1] == [id], text


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("I'm thirsty", {"table mug", "sink mug", "bottle", "sink"}, {"sofa", "tv"}),
        ("What time is it? I need to check the time.", {"clock"}, {"sofa"}),
        ("something to brighten this place", {"lamp"}, {"sofa"}),
        ("where can I rinse my hands?", {"sink"}, {"bed 1"}),
        ("somewhere for several people to sit", {"sofa"}, {"tv"}),
        ("is there a screen for showing slides?", {"tv"}, {"clock"}),
        ("something to drink from in the kitchen", {"table mug", "sink mug"}, {"vase"}),
        ("something that holds a vase", {"coffee table"}, {"dining table"}),
        ("anything breakable?", {"vase", "table mug", "sink mug", "tv"}, {"sofa", "west pillow"}),
        ("any decoration, such as a plant?", {"corner plant", "middle plant"}, {"clock"}),
        ("something red in the kitchen", {"table mug"}, {"vase"}),
        ("a place to sit that is not a chair", {"sofa", "stool"}, {"white chair", "west chair"}),
        ("something I can sit on, but not the sofa", {"white chair", "west chair", "east chair"}, {"sofa"}),
        ("something soft, unlike a bed", {"sofa", "west pillow", "east pillow"}, {"bed 1", "desk"}),
        ("something living, unlike a lamp", {"corner plant", "middle plant"}, {"lamp", "vase"}),
        (
            "I need somewhere to rest, but I don't want a bed",
            {"sofa", "white chair", "west chair", "east chair"},
            {"bed 1"},
        ),
        ("Something to lie on. It can't be a bed.", {"sofa"}, {"bed 1", "bed 2"}),
        ("find me a good spot to sit, the chairs are taken", {"sofa", "stool"}, {"white chair"}),
        ("I don't want to sit on a chair", {"sofa", "stool"}, {"white chair"}),
        (
            "something decorative, but it shouldn't be a plant",
            {"vase", "clock", "west pillow", "east pillow"},
            {"corner plant"},
        ),
        ("furniture for sleeping", {"bed 1", "bed 2"}, {"desk"}),
        ("furniture except chairs and tables", {"sofa", "bookshelf", "stool"}, {"west chair", "desk"}),
    ],
)
def test_needs_categories_and_exclusions(ask, text, right, wrong):
    answer = ask(text)
    assert answer.status == "found" and ids(answer)[0] in right and wrong.isdisjoint(ids(answer)), ids(answer)


@pytest.mark.parametrize(
    ("text", "says", "matches"),
    [
        ("how many chairs are there?", "There are 3.", {"white chair", "west chair", "east chair"}),
        ("how many chairs are in the kitchen", "There are 2.", {"west chair", "east chair"}),
        ("all the red things in the living room", "3 matches", {"vase", "high book", "low book"}),
        ("is there a TV?", "Yes.", {"tv"}),
        ("what's on the dining table?", "2 matches", {"table mug", "bottle"}),
        ("what is in the bookshelf", "2 matches", {"high book", "low book"}),
        ("what colour is the vase?", "The vase (id vase) is red.", {"vase"}),
        ("how far is the sofa from the tv?", "is 3.9 m from the tv", {"sofa"}),
        ("where is the fridge", "in the kitchen at (6.50, 4.60, 0.90)", {"fridge"}),
    ],
)
def test_kinds_of_question(ask, text, says, matches):
    answer = ask(text)
    assert (answer.status, set(ids(answer))) == ("found", matches) and says in answer.text, answer.text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("the orange stool", "it is brown"),
        ("the mug next to the piano", "there is no piano"),
        ("the mug next to the zeppelin", "there is no zeppelin"),
        ("the mug on the table beside the piano", "piano"),
        ("the vase on the dining table", "it is not on the dining table"),
        ("the vase on the green table", "is brown"),
        ("the mug in the garage", "there is no garage"),
        ("is there a stool in the kitchen?", "it is in bedroom 1"),
        ("the third mug from the left", "not third"),
        ("the vase that is not red", "it is red"),
        ("the bottle that is not on the table", "it is on the dining table"),
        ("how far is the sofa?", "do not know where you are"),
        ("the sofa bolt", "no sofa bolt"),
        ("the backpack on the dining table", "it is not on"),
        ("wo ist das Sofa", "only English"),
    ],
)
def test_a_description_that_fails_says_where(ask, text, says):
    answer = ask(text)
    assert answer.status == "partial" and says in answer.text and answer.matches, answer.text


@pytest.mark.parametrize(
    "text",
    ["the piano next to the sofa", "how many elephants?", "what is on the desk", "I need to mow the lawn",
     "¿dónde está la taza roja?", "hello there", "not the sofa", "I don't want the sofa"],
)  # fmt: skip
def test_what_is_not_there_is_not_found(ask, text):
    assert ask(text).status == "not_found"


@pytest.mark.parametrize(
    "text", ["the mug", "the door", "the nightstand", "the table", "the brown chair", "the plant"]
)
def test_each_choice_in_a_clarifying_question_settles_it(ask, text):
    answer = ask(text)
    assert answer.status == "ambiguous"
    choices = re.split(", | or ", re.search(r"Do you mean (.*)\?", answer.text)[1])
    for choice, id in zip(choices, ids(answer), strict=False):
        if choice != "another":
            reply = ask(choice, among=ids(answer))
            assert (reply.status, ids(reply)[0]) == ("found", id), (choice, reply.text)
    assert ask(text.replace("the", "a")).status == "found"


def test_the_robots_pose_is_a_viewpoint(ask):
    north, south = (8, -1, 0, math.pi / 2), (8, 3, 0, -math.pi / 2)
    for text in (
        "the brown chair on my left",
        "the brown chair to the left of the dining table",
        "the left brown chair",
    ):
        assert ids(ask(text, viewpoint=north))[0] == "west chair", text
        assert ids(ask(text, viewpoint=south))[0] == "east chair", text
    assert ids(ask("the nearest chair", viewpoint=(10, 1, 0)))[0] == "east chair"
    assert ask("the nearest chair").status == "ambiguous"
    assert ask("the dining table behind me", viewpoint=north).status == "partial"
    assert "1.5 m from you" in ask("how far is the dining table", viewpoint=(8, -0.95, 0)).text


def test_a_reason_names_the_anchor(ask):
    assert ask("the red mug on the table").matches[0].reason == (
        "labelled mug; it is red; it is on the dining table (id dining table)"
    )


def test_a_large_map_gives_the_answers_of_a_small_one(grounder):
    rng = np.random.default_rng(0)
    spots = rng.uniform(0, 400, (3000, 2))
    things = [
        {"id": f"t{n}", "label": "table", "center": (x, y, 0.4), "size": (1, 1, 0.8)}
        for n, (x, y) in enumerate(spots)
    ]
    things += [
        {"id": f"m{n}", "label": "mug", "center": (x, y, 5), "size": (0.1,) * 3}
        for n, (x, y) in enumerate(spots)
    ]
    things[4000]["center"] = (*spots[1000], 0.85)
    answer = grounder.ask(SceneMap.from_objects(things), "the mug on the table")
    assert (answer.status, ids(answer)) == ("found", ["m1000"])
    assert ids(grounder.ask(SceneMap.from_objects(things), "what is on the tables?")) == ["m1000"]


def test_any_run_of_the_grammars_words_gets_a_sound_answer(ask):
    rng = random.Random(0)
    words = [word for text, _ in CASES for word in re.findall(r"\w+|[.,]", text)]
    words += 3 * re.findall(r"\w+", "me my something how many far what except between or for to need facing")
    for count in [rng.randint(1, 14) for _ in range(1200)] + [150] * 10:
        text = " ".join(rng.choices(words, k=count))
        answer = ask(text, viewpoint=rng.choice([None, (1, 1, 0), (1, 1, 0, 2)]))
        scores = [match.score for match in answer.matches]
        assert (answer.status == "not_found") == (not scores), text
        assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores), text
