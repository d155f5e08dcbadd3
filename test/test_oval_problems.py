import re
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from qsr.learning.oval.annotations import CELL, NOTHING, Candidate, Labelled, Reject
from qsr.learning.oval.corruption import Donors, Problems
from qsr.learning.oval.repair import Placed, repair
from qsr.mapping.scenelm.script import MOST_ADDS, MOST_EDITS, MOST_ENTRIES, Entry, Script, schema
from qsr.scene.vocabulary import load_vocabulary

LABELS = ["sofa", "mug", "lamp", "mug", "armchair", "chair"]


def annotation(labels=LABELS, rejects=(), **options):
    """Red squares that get smaller, five to a row, on grey."""
    picture, owners = np.full((500, 500, 3), 128, np.uint8), np.full((500, 500), NOTHING)
    for index in range(len(labels)):
        top, left, side = 100 * (index // 5) + 10, 100 * (index % 5) + 10, 70 - index
        owners[top : top + side, left : left + side] = index
    picture[owners >= 0] = 200, 30, 30
    candidates = [Candidate(label, **options) for label in labels]
    return Labelled(picture, owners, candidates, rejects).annotation("a/b.jpg", "a")


def draws(one, count=600, new=None):
    problems, rng = Problems(one, Donors([one], load_vocabulary()), new), Random(0)
    return [problems.draw(rng) for _ in range(count)]


def under(owners, entry):
    x, y = entry.fields()["at"]
    return owners[y // CELL, x // CELL]


def test_a_mark_is_anchored_in_its_middle_and_described_by_its_colour():
    first = annotation().marks[0].entry
    assert (first.label, first.description) == ("sofa", "red sofa")
    assert first.at == pytest.approx((90, 90), abs=5)


def test_each_script_puts_its_map_right():
    one = annotation()
    owners, truth = one.owners(), sorted(enumerate(LABELS))
    for example in draws(one):
        entries = {entry.id: entry for entry in (*example.entries, *example.script.edit)}
        left = [entry for id, entry in entries.items() if id not in example.script.remove]
        assert sorted((under(owners, entry), entry.label) for entry in (*left, *example.script.add)) == truth


def test_every_fault_occurs_at_every_place_in_the_list_and_so_do_empty_and_sound_maps():
    examples = draws(annotation())
    for place in (0, -1):
        faults = {example.faults[place] for example in examples if example.entries}
        # Of two entries for one object it is the later that goes.
        assert faults == {"", "misnamed", "moved", "invented"} | ({"duplicated"} if place else set())
    assert 30 < sum(not example.entries for example in examples) < 120
    assert 50 < sum(example.script == Script() for example in examples) < 200


def test_false_entries_read_like_true_ones_and_a_broader_name_is_no_fault():
    one = annotation()
    true = {(mark.entry.label, mark.entry.description) for mark in one.marks}
    for example in draws(one):
        assert {(entry.label, entry.description) for entry in example.entries} <= true
        for edit in example.script.edit:
            assert {edit.label, example.entries[edit.id - 1].label} != {"chair", "armchair"}


def test_the_script_depends_on_what_can_be_seen_alone():
    marks = annotation(["sofa", "mug"]).marks
    sofa, mug = (Placed(mark.entry, index) for index, mark in enumerate(marks))
    stray, on_sofa = Placed(replace(mug.entry, at=(900, 900)), NOTHING), Placed(Entry("bed", (90, 90)), 0)
    assert repair([sofa, stray], marks) == (Script(edit=(replace(mug.entry, id=2),)), ("", "moved"))
    assert repair([stray, sofa, mug], marks) == (Script(remove=(1,)), ("invented", "", ""))
    assert repair([on_sofa, mug], marks) == (Script(edit=(replace(sofa.entry, id=1),)), ("misnamed", ""))
    assert repair([on_sofa, mug, sofa], marks) == (Script(remove=(1,)), ("invented", "", ""))
    assert repair([mug, mug], marks) == (Script((2,), add=(sofa.entry,)), ("", "duplicated"))


def test_a_crowded_picture_with_awkward_names_keeps_to_the_schema():
    labels = ["Café Table", "3D printer", "TV_stand", "書", "x" * 50, *["mug", "lamp", "book", "vase"] * 5]
    one = annotation(labels, description='A "large" {thing}\nof <some> kind, with many more words')
    assert [mark.entry.label for mark in one.marks[:3]] == ["cafe table", "d printer", "tv stand"]
    fields = schema([])["properties"]["add"]["items"]["properties"]
    for example in draws(one, 200):
        script, edited = example.script, [entry.id for entry in example.script.edit]
        assert (
            len(example.entries) <= MOST_ENTRIES
            and len(edited) <= MOST_EDITS
            and len(script.add) <= MOST_ADDS
        )
        assert edited == sorted(edited) and list(script.remove) == sorted(script.remove)
        assert list(script.add) == [mark.entry for mark in one.marks if mark.entry in script.add]
        for entry in (*script.edit, *script.add):
            assert all(
                re.search(fields[name]["pattern"], entry.fields()[name]) for name in ("label", "description")
            )


def test_rejects_are_removed_and_former_labels_corrected():
    one = annotation(
        ["sofa"], [Reject(Entry("oven", (800, 800), "gray oven"), "rejected")], former_labels=("bed",)
    )
    seen = Counter()
    for example in draws(one, new=[]):
        for entry, fault in zip(example.entries, example.faults, strict=True):
            seen[entry.description, fault, entry.id in example.script.remove] += 1
    assert seen["gray oven", "rejected", True] > 50 and seen["red bed", "misnamed", False] > 50
    assert not any(not removed for description, _, removed in seen if description == "gray oven")


def test_what_is_mostly_hidden_may_be_listed_but_is_never_added():
    examples = draws(annotation(mostly_hidden=True), 200)
    assert not any(example.script.add or example.script.edit for example in examples)
    assert any(example.faults.count("") == len(LABELS) for example in examples)
