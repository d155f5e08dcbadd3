"""`truth.json`: the objects that are really there."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qsr.errors import InputError
from qsr.scene.object_list import objects_from_dicts
from qsr.scene.records import SceneObject
from qsr.scene.vocabulary import load_vocabulary


@dataclass(frozen=True)
class Truth:
    objects: list[SceneObject]
    unlabelled: list[SceneObject]
    """Things of no known class, where a map object is neither right nor wrong."""


def load_truth(path: Path | str) -> Truth:
    """Read a `truth.json`, or the one in a recording's folder."""
    path = Path(path)
    if path.is_dir():
        path /= "truth.json"
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the truth {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    try:
        return _truth(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def fixture_labels(labels: Iterable[str]) -> set[str]:
    # The built-in vocabulary alone, so that a map's own terms cannot change what it is scored on.
    vocabulary = load_vocabulary()
    return {label for label in set(labels) if (term := vocabulary.find(label)) and term.role == "fixture"}


def true_class(label: str, classes: Iterable[str]) -> str | None:
    """The class that `label` names or, failing that, the nearest that it is a kind of."""
    vocabulary = load_vocabulary()
    term = vocabulary.find_head(label)
    steps = vocabulary.lineage(term) if term else {}
    ranked = []
    for name in classes:
        if name.casefold() == label.casefold():
            return name
        if (known := vocabulary.find(name)) and known.name in steps:
            ranked.append((steps[known.name], name))
    return min(ranked)[1] if ranked else None


def _truth(document: Any) -> Truth:
    if not isinstance(document, dict) or not document.get("objects"):
        raise InputError('expected {"objects": [{"id", "label", "center", "size"}, ...]} with at least one')
    return Truth(_boxes(document, "objects", {}), _boxes(document, "unlabelled", {"label": "unlabelled"}))


def _boxes(document: dict[str, Any], key: str, overrides: dict[str, str]) -> list[SceneObject]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(e, dict) and e.get("size") for e in entries):
        raise InputError(f'"{key}" should be a list whose entries each have an id, a center and a size')
    try:
        return objects_from_dicts(entry | overrides for entry in entries)
    except InputError as error:
        raise InputError(str(error).replace("objects[", f"{key}[")) from None
