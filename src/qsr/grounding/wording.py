"""Descriptions, reasons and clarifying questions in plain words."""

from collections.abc import Callable, Sequence

import numpy as np

from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.layout import Layout
from qsr.grounding.ordering import along
from qsr.grounding.program import Relation, Thing
from qsr.grounding.relations import Pairs
from qsr.grounding.solution import FITS, Check, Solution
from qsr.grounding.traits import instead, palette, trait
from qsr.grounding.viewing import Speaker
from qsr.scene.colors import COLOR_WORDS, color_name
from qsr.scene.properties import PROPERTY_WORDS
from qsr.scene.records import SceneObject

LISTED = 3
_PHRASES = {
    "next_to": "next to",
    "far": "far from",
    "left": "left of",
    "right": "right of",
    "front": "in front of",
    "supports": "holding",
    "has": "with",
    "belongs": "belonging to",
    "middle_of": "at the middle of",
    "end_of": "at the end of",
    "corner_of": "at a corner of",
    "corner": "in a corner",
    "middle": "in the middle",
    "alone": "by itself",
    "grouped": "in a group",
    "frontmost": "at the front",
    "backmost": "at the back",
}
_TOWARDS = {"nearest": " to", "farthest": " from"}
_ORDINALS = {1: "", 2: "second ", 3: "third "}
_HOW = {
    Fit.NARROWER: ", a kind of {}",
    Fit.PLAINER: ", a broader word than {}",
    Fit.BROADER: ", a broader word than {}",
    Fit.RELATED: ", which is related to {}",
}


def described(thing: Thing) -> str:
    """Such as "red mug on the table", without an article."""
    orders = [
        related(r)
        for r in thing.relations
        if not r.anchors and r.kind.endswith("st") and r.kind not in _PHRASES
    ]
    after = [phrase for phrase in map(related, thing.relations) if phrase not in orders]
    words = [*orders, *thing.attributes, thing.name or "thing", *after]
    words += [f'for "{thing.purpose}"'] * bool(thing.purpose)
    words += [f"other than {' or '.join(thing.excluded)}"] * bool(thing.excluded)
    return " ".join(words)


def related(relation: Relation, anchor: str = "") -> str:
    anchors = anchor or " and ".join(
        "you" if a.name == "me" else f"the {described(a)}" for a in relation.anchors
    )
    phrase = _PHRASES.get(relation.kind, relation.kind) + (_TOWARDS.get(relation.kind, "") if anchors else "")
    rank = _ORDINALS.get(relation.rank, f"{relation.rank}th ")
    return f"{'not ' * relation.negated}{rank}{phrase} {anchors}".rstrip()


def located(item: SceneObject) -> str:
    return f"the {item.label} (id {item.id}) {place(item)}"


def place(item: SceneObject) -> str:
    room = f"in {_room(item.room)} " if item.room else ""
    return f"{room}at ({', '.join(f'{value:.2f}' for value in item.center)})"


def _room(name: str) -> str:
    return name if name[-1].isdigit() else f"the {name}"


def listed(items: Sequence[SceneObject], total: int) -> str:
    if total == 1:
        return located(items[0])
    rest = f"; and {total - LISTED:,} more" if total > LISTED else ""
    return f"{total:,} matches: {'; '.join(map(located, items[:LISTED]))}{rest}"


def reason(solution: Solution, at: int, index: SceneIndex) -> str:
    item, thing = index.objects[solution.rows[at]], solution.thing
    label = solution.labels[solution.label_of[at]]
    why = f"labelled {item.label}"
    if label != item.label:
        why += f", but {label} is a runner-up ({solution.chances[at]:.0%} likely)"
    why += _HOW.get(FITS[solution.fits[at]], "").format(thing.name)
    findings = {}
    for check in solution.checks:
        if check.about not in findings or not check.holds[at]:
            findings[check.about] = finding(check, solution, at, index)
    return "; ".join([why, *findings.values()])


def finding(check: Check, solution: Solution, at: int, index: SceneIndex) -> str:
    """What is so of one candidate, as far as one part of the description goes."""
    holds, item = bool(check.holds[at]), index.objects[solution.rows[at]]
    if isinstance(check.about, str):
        if check.about.rpartition(" ")[2] not in COLOR_WORDS:
            return _of_nature(check.about, holds, item)
        if holds and not item.color:
            return f"it is described as {check.about}"
        return f"it is {palette(item)}" if item.color else "its colour is not known"
    if check.missing:
        return f"there is no {check.missing.name or described(check.missing)}"
    name = ""
    if check.partner is not None and len(check.anchors) == 1 and not check.anchors[0].thing.is_room:
        anchor, partner = check.anchors[0], int(check.partner[at])
        other = index.objects[anchor.rows[partner]]
        name = f"the {other.label} (id {other.id})"
        if not holds and (failed := first_failure(anchor, partner)):
            why = finding(failed, anchor, partner, index)
            return (
                why.replace("it", name, 1)
                if why.startswith("it ")
                else why.replace("its colour", f"the colour of {name}")
            )
    elif not holds and check.about.anchors[:1] and check.about.anchors[0].is_room and item.room:
        return f"it is in {_room(item.room)}"
    if check.about.kind == "belongs" and name:
        return f"it {'belongs' if holds != check.about.negated else 'does not belong'} to {name}"
    phrase = related(check.about, name)
    return f"it is {phrase}" if holds else f"it is {f'not {phrase}'.removeprefix('not not ')}"


def _of_nature(about: str, holds: bool, item: SceneObject) -> str:
    """Only the object's own attributes say that it is so; its kind says that it may be."""
    word = about.removeprefix("not ")
    if (known := trait(item, word)) is not None:
        return f"it is {word if known else instead(item, word)}"
    if not holds:
        return f"it is not known to be {about}"
    return f"its kind may be {about}" if word in PROPERTY_WORDS else f"it is {about}"


def first_failure(solution: Solution, at: int) -> Check | None:
    return next((check for check in solution.checks if check.decisive and not check.holds[at]), None)


def clarifying_question(rows: Sequence[int], index: SceneIndex, speaker: Speaker) -> str:
    """Asks by the first of room, label, colour, landmark and side that differs for each of them."""
    ways: list[Callable[[int], str]] = [
        lambda row: f"the one in {_room(room)}" if (room := index.objects[row].room) else "",
        lambda row: f"the {index.objects[row].label}",
        lambda row: f"the {color_name(color)} one" if (color := index.objects[row].color) else "",
        lambda row: _by_landmark(row, rows, index),
        lambda row: _by_side(row, rows, index, speaker),
    ]
    shown = rows[:LISTED]
    for way in ways:
        choices = [way(row) for row in shown]
        if all(choices) and len(set(choices)) == len(choices):
            break
    else:
        choices = [f"id {index.objects[row].id}" for row in shown]
    choices += ["another"] * (len(rows) > len(shown))
    return f"Do you mean {', '.join(choices[:-1])} or {choices[-1]}?"


def _by_side(row: int, rivals: Sequence[int], index: SceneIndex, speaker: Speaker) -> str:
    if len(rivals) > LISTED:
        return ""
    group = np.array(rivals)
    leftness = along(index.boxes(group), "left", speaker.looks_over(group, index, Layout(index)))
    place = group[np.argsort(-leftness)].tolist().index(row)
    return "the one " + {0: "on the left", len(rivals) - 1: "on the right"}.get(place, "in the middle")


def _by_landmark(row: int, rivals: Sequence[int], index: SceneIndex) -> str:
    """By the nearest thing of a kind that no other rival is as near to."""
    near = index.within(row, 2.5)
    gaps = Pairs(
        index.boxes(np.array([row, *(r for r in rivals[:20] if r != row)]))[:, None], index.boxes(near)
    ).distance
    labels = np.array([index.objects[other].label for other in near.tolist()])
    for at in np.argsort(gaps[0])[:15]:
        label = str(labels[at])
        if (
            label != index.objects[row].label
            and not index.labels.is_structure(label)
            and gaps[1:, labels == label].min() > gaps[0, at] + 0.25
        ):
            return f"the one nearest the {label}"
    return ""
