"""Repair problems on disk: a Hugging Face `imagefolder` dataset, with one row for each problem."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from qsr.errors import InputError
from qsr.mapping.scenelm.script import Entry, Script, prompt
from qsr.scene.records import first_problem

SPLIT, METADATA = "train", "metadata.jsonl"


@dataclass(frozen=True)
class Example:
    file_name: str
    """The picture, relative to the split's folder."""
    source: str
    """The recording or the photo folder."""
    entries: tuple[Entry, ...]
    """The map as the model is shown it, with ids from 1."""
    script: Script
    """What puts that map right."""
    faults: tuple[str, ...]
    """What is wrong with each entry: "" for nothing, "misnamed", "moved", "duplicated", "invented"..."""

    def row(self) -> dict[str, object]:
        """With the text of the prompt and the reply, for other trainers."""
        return asdict(self) | {"prompt": prompt(self.entries), "reply": self.script.text(self.entries)}


def write_examples(dataset: Path, examples: Iterable[Example]) -> None:
    draft = dataset / SPLIT / f".{METADATA}"
    with draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(example.row()) + "\n" for example in examples)
    draft.replace(dataset / SPLIT / METADATA)


def read_examples(dataset: Path) -> list[tuple[Path, Example]]:
    """Each with the path of its picture."""
    path, adapter, found = dataset.expanduser() / SPLIT / METADATA, TypeAdapter(Example), []
    if not path.is_file():
        raise InputError(f"{dataset} is not a dataset from 'qsr oval': it has no {SPLIT}/{METADATA}")
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            found += [adapter.validate_json(line)] if line.strip() else []
        except ValidationError as error:
            cause = first_problem(error)[1] if error.errors()[0]["loc"] else "it is not a JSON object"
            raise InputError(f"{path}, line {number}: {cause}") from None
    return [(path.parent / example.file_name, example) for example in found]
