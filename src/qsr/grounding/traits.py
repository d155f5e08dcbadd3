"""What an object's own attributes confirm or deny, which outweighs what is usual for its kind."""

from functools import lru_cache

from qsr.scene.attributes import SEEN, is_of_its_own
from qsr.scene.colors import COLOR_WORDS, color_name
from qsr.scene.properties import PROPERTY_WORDS, contraries, property_named
from qsr.scene.records import SceneObject
from qsr.scene.words import split_words

_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


def traits(item: SceneObject) -> dict[str, bool]:
    """By property: `material: oak` confirms wooden and denies metal, and `fragile: no` denies fragile."""
    return _traits(tuple(item.attributes.items())) if item.attributes else {}


def trait(item: SceneObject, word: str) -> bool | None:
    known = traits(item)
    if word == "square":  # Nothing says that a rectangle's sides are equal.
        return False if known.get("round") else None
    return known.get(property_named(word)) if known else None


def instead(item: SceneObject, word: str) -> str:
    """What it is, where its attributes deny `word`."""
    rivals = contraries("rectangular" if word == "square" else property_named(word))
    return " and ".join(n for n, holds in traits(item).items() if holds and n in rivals) or f"not {word}"


def own_text(item: SceneObject) -> str:
    """All that is written of the object itself."""
    values = (value for name, value in item.attributes.items() if is_of_its_own(name))
    return " ".join([item.label, item.description, *values]).casefold()


def palette(item: SceneObject) -> str:
    """Such as "red and white"; empty where its colour is not known."""
    if item.color is None:
        return ""
    seen = [word for word in split_words(item.attributes.get(SEEN, "")) if word in COLOR_WORDS]
    return " and ".join(seen) if seen[:1] == [color_name(item.color)] else color_name(item.color)


@lru_cache(4096)
def _traits(attributes: tuple[tuple[str, str], ...]) -> dict[str, bool]:
    # What someone wrote outweighs what the mapper saw.
    seen = [(name, value) for name, value in attributes if name == SEEN]
    written = [(name, value) for name, value in attributes if name != SEEN and is_of_its_own(name)]
    return _stated(seen) | _stated(written)


def _stated(attributes: list[tuple[str, str]]) -> dict[str, bool]:
    stated: dict[str, bool] = {}
    for name, value in attributes:
        if (answer := _ANSWERS.get(value.strip().casefold())) is not None:
            stated[property_named(name)] = answer
            continue
        for part in value.casefold().split(","):
            words = [word for word in split_words(part) if word != "and"]
            # Only a plain list counts: "light brown" and "by the glass door" say nothing of its nature.
            if all(word in PROPERTY_WORDS for word in words):
                stated |= {property_named(word): True for word in words}
    return {rival: False for name, holds in stated.items() if holds for rival in contraries(name)} | stated
