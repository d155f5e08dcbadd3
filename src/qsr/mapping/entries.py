"""A thing as an entry of the map: its box, its attributes and a sentence about it."""

from typing import Any

from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats
from qsr.geometry.fitting import UprightBox
from qsr.geometry.poses import transform
from qsr.mapping.completion import full_box
from qsr.mapping.describing import Describer
from qsr.mapping.nearby import overlap
from qsr.mapping.things import Thing, wholeness
from qsr.scene.attributes import SEEN, USUAL
from qsr.scene.colors import color_name
from qsr.scene.records import SceneObject


def entry_for(thing: Thing, level_to_world: Floats, describer: Describer) -> dict[str, Any]:
    """The fields of a `SceneObject`, but for its id."""
    box, described = full_box(thing.piece, thing.naming.term, thing.naming.kinds), describer.describe(thing)
    return {
        "label": thing.naming.term.name,
        "description": _sentence(thing, box, described.adjectives),
        **box_fields(box, level_to_world),
        "color": described.color,
        "confidence": round(thing.naming.confidence * wholeness(thing), 2),
        "alternatives": thing.naming.alternatives,
        "attributes": described.attributes,
    }


def box_fields(box: UprightBox, level_to_world: Floats) -> dict[str, Any]:
    turn = Rotation.from_matrix(level_to_world[:3, :3]) * Rotation.from_euler("z", box.yaw)
    return {
        "center": _rounded(transform(level_to_world, box.center), 3),
        "size": _rounded(box.size, 3),
        "orientation": _rounded(turn.as_quat(), 4),
    }


def corrections(stored: SceneObject, entry: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ by enough to be worth an EDIT."""
    names = []
    if entry["label"] != stored.label and entry["confidence"] < 0.5 * stored.confidence:
        # A poor view does not undo a sure name. It may still show more of the thing.
        kept = ("label", "confidence", "alternatives", "attributes", "description")
        entry = entry | {name: getattr(stored, name) for name in kept}
    if entry["label"] != stored.label or abs(entry["confidence"] - stored.confidence) > 0.15:
        names += ["label", "confidence", "alternatives"]
    if overlap(stored, SceneObject(id=0, **entry)) < 0.8:
        names += ["center", "size", "orientation"]
    if entry["color"] and (stored.color is None or color_name(stored.color) != color_name(entry["color"])):
        names += ["color"]
    # Attributes come and go with the views, so only a first sight of one is worth an EDIT of its own.
    is_news = _seen_words(entry["attributes"]) > _seen_words(stored.attributes)
    if names or (is_news and "attributes" not in stored.pinned):
        names += ["attributes"]
        entry = entry | _beside_others(stored, entry)
    # The sentence would contradict a name that a person gave.
    if names and "label" not in stored.pinned:
        names += ["description"]
    return {
        name: entry[name]
        for name in names
        if name not in stored.pinned and entry[name] != getattr(stored, name)
    }


def _seen_words(attributes: dict[str, str]) -> set[str]:
    return set(filter(None, attributes.get(SEEN, "").split(", ")))


def _beside_others(stored: SceneObject, entry: dict[str, Any]) -> dict[str, Any]:
    """The attributes and the sentence, leaving standing what others have said of the object."""
    ours, sentence = dict(entry["attributes"]), entry["description"]
    if "label" in stored.pinned and entry["label"] != stored.label:
        ours = {name: value for name, value in ours.items() if name == SEEN}
    if "attributes" in stored.pinned:  # A person may have struck out just these words.
        for word in _seen_words(ours) - _seen_words(stored.attributes):
            sentence = sentence.lower().replace(f"{word} ", "", 1).capitalize()
    theirs = {n: value for n, value in stored.attributes.items() if n != SEEN and not n.startswith(USUAL)}
    return {"attributes": ours | theirs, "description": sentence}


def _rounded(values: Floats, digits: int) -> tuple[float, ...]:
    return tuple(round(value, digits) + 0.0 for value in values.tolist())


def _sentence(thing: Thing, box: UprightBox, adjectives: str) -> str:
    piece, term = thing.piece, thing.naming.term
    extent = float(box.size.max())
    measure = f"{extent:.1f} m" if extent >= 0.975 else f"{max(5 * round(extent * 20), 5)} cm"
    sentence = f"{adjectives} {term.name}, about {measure} {'tall' if box.size[2] == extent else 'across'}"
    _, on_wall, on_ceiling = piece.on_structure
    if on_ceiling > 0.05 and "ceiling" in term.places:
        sentence += ", on the ceiling"
    elif piece.floor is not None and box.bottom < piece.floor + 0.1:
        sentence += ", on the floor"
    elif on_wall > 0.2 and "wall" in term.places:
        sentence += ", on the wall"
    elif piece.floor is not None:
        sentence += f", {box.bottom - piece.floor:.1f} m above the floor"
    sentence = sentence.lstrip()
    return f"{sentence[0].upper()}{sentence[1:]}."
