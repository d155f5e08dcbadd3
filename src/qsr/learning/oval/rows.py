"""Turns a dataset's annotations into its rows, its card and its contact sheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from qsr.errors import InputError
from qsr.learning.examples import Example, write_examples
from qsr.learning.oval.annotations import Annotation
from qsr.learning.oval.corruption import Donors, Problems
from qsr.learning.oval.folder import DatasetFolder
from qsr.learning.oval.presenting import Summary, draw_sheet, write_card
from qsr.scene.vocabulary import load_vocabulary


def write_problems(dataset: str | Path, *, problems: int = 4, seed: int = 0) -> Summary:
    """Replace the rows with `problems` for each annotated picture. No model runs, and no picture is read."""
    if problems < 1:
        raise InputError(f"each picture needs at least 1 problem, not {problems}")
    folder = DatasetFolder(dataset)
    settings, annotations = folder.settings(), folder.annotations()
    if not annotations:
        raise InputError(f"{folder.path} holds no annotated picture")
    summary = Summary.of(annotations)
    with folder.locked():
        write_examples(folder.path, map(summary.count, _examples(annotations, problems, seed)))
        write_card(folder.path, summary, settings | {"problems": problems, "seed": seed})
        draw_sheet(folder.path, annotations)
    return summary


def _examples(annotations: Sequence[Annotation], count: int, seed: int) -> Iterator[Example]:
    donors, seen = Donors(annotations, load_vocabulary()), set[tuple[str, str]]()
    for annotation in annotations:
        recording = annotation.file_name.partition("/")[0]
        ids = {index: (recording, mark.id) for index, mark in enumerate(annotation.marks) if mark.id}
        new = [index for index, id in ids.items() if id not in seen]
        seen.update(id for index, id in ids.items() if not annotation.marks[index].faint)
        problems = Problems(annotation, donors, new if ids else None)
        rng = Random(f"{seed} {annotation.file_name}")
        yield from (problems.draw(rng) for _ in range(count))
