"""A folder of questions with known answers: `scenes.jsonl` and `queries.jsonl`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, StrictInt, StrictStr, ValidationError

from qsr.errors import InputError
from qsr.scene.records import ObjectId, first_problem
from qsr.scene.scene_map import SceneMap

Split = Literal["test", "train", "all"]
Labels = Literal["true", "predicted"]


class Question(BaseModel):
    model_config = ConfigDict(frozen=True)

    scene: StrictStr | StrictInt
    text: str
    targets: tuple[StrictInt | StrictStr, ...]
    """Any of these ids is right; with none, nothing in the scene fits."""
    tags: tuple[str, ...] = ()
    line: int = 0

    def is_target(self, id: ObjectId) -> bool:
        return str(id) in map(str, self.targets)


@dataclass(frozen=True)
class SceneQuestions:
    scene: SceneMap
    questions: list[Question]


def load_questions(
    folder: Path | str, *, split: Split = "test", labels: Labels = "true", limit: int | None = None
) -> list[SceneQuestions]:
    """The questions of one split, by scene. `test` is all that is not tagged `train`.

    `limit` takes that many, spread evenly over the file.
    """
    folder = Path(folder).expanduser()
    if limit is not None and limit < 1:
        raise InputError(f"the limit should be 1 or more, not {limit}")
    path = folder / "queries.jsonl"
    entries = _scene_entries(folder / "scenes.jsonl")
    questions = [question for question in read_questions(path) if _in_split(question, split)]
    if not questions:
        raise InputError(f"{path} has no questions in the split '{split}'")
    for question in questions:
        if str(question.scene) not in entries:
            raise InputError(
                f"{path}, line {question.line}: scenes.jsonl has no scene {question.scene!r:.60}"
            )
    if labels == "predicted":
        predicted = {name for name, (_, entry) in entries.items() if _use_predicted_labels(entry["objects"])}
        questions = [question for question in questions if str(question.scene) in predicted]
        if not questions:
            raise InputError(f"no scene of the split '{split}' in {folder} has a predicted_label")
    if limit is not None and limit < len(questions):
        questions = [questions[step * len(questions) // limit] for step in range(limit)]
    groups: dict[str, SceneQuestions] = {}
    for question in questions:
        name = str(question.scene)
        if name not in groups:
            groups[name] = SceneQuestions(_scene(*entries[name]), [])
        if missing := [id for id in question.targets if groups[name].scene.get(id) is None]:
            raise InputError(f"{path}, line {question.line}: {name!r:.60} has no object {missing[0]!r:.60}")
        groups[name].questions.append(question)
    return list(groups.values())


def _in_split(question: Question, split: Split) -> bool:
    return "doubtful" not in question.tags and split in (
        "all",
        "train" if "train" in question.tags else "test",
    )


def read_questions(path: Path) -> Iterator[Question]:
    for line, entry in _json_lines(path):
        try:
            yield Question.model_validate(entry | {"line": line})
        except ValidationError as error:
            raise InputError(f"{path}, line {line}: {first_problem(error)[1]}") from None


def _scene_entries(path: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """By name, each with its place in the file. Objects are checked later, and only where they are needed."""
    entries: dict[str, tuple[str, dict[str, Any]]] = {}
    for line, entry in _json_lines(path):
        where = f"{path}, line {line}"
        if not isinstance(entry.get("scene"), str | int) or not isinstance(entry.get("objects"), list):
            raise InputError(f'{where}: expected {{"scene": NAME, "objects": [...]}}')
        if str(entry["scene"]) in entries:
            raise InputError(f"{where}: the scene {entry['scene']!r:.60} is listed twice")
        entries[str(entry["scene"])] = where, entry
    return entries


def _use_predicted_labels(objects: list[Any]) -> bool:
    """Says whether there were any."""
    guessed = [entry for entry in objects if isinstance(entry, dict) and entry.get("predicted_label")]
    for entry in guessed:
        entry["label"] = entry["predicted_label"]
    return bool(guessed)


def _scene(where: str, entry: dict[str, Any]) -> SceneMap:
    try:
        return SceneMap.from_objects(entry["objects"], up=entry.get("up") or (0, 0, 1))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{path}, line {number}: not JSON in UTF-8 ({cause})") from None
        if not isinstance(entry, dict):
            raise InputError(f"{path}, line {number}: expected one JSON object on each line")
        yield number, entry
