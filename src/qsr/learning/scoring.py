"""How well a model solves repair problems, before depth has any say."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from qsr.errors import InputError, LlmError, LlmFault
from qsr.learning.examples import Example
from qsr.mapping.nearby import are_namesakes
from qsr.mapping.scenelm import script
from qsr.mapping.scenelm.script import Entry, Script
from qsr.models.pictures import read_photo
from qsr.models.vlm import RemoteVlm, Vlm
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

OPERATIONS = ("ADD", "EDIT", "REMOVE")
_NEAR = 100
"""An anchor is right within a tenth of the picture."""
_FREE_TOKENS = 700
"""More than the longest right reply. Without a schema, nothing else ends a loop."""


@dataclass
class ScriptScores:
    counts: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    last_failure: str = ""

    def add(self, example: Example, reply: Callable[[], Any], vocabulary: Vocabulary) -> None:
        counts, written = self.counts, Script()
        counts["examples"] += 1
        try:
            written, faults = script.read(reply(), len(example.entries))
        except LlmError as error:
            counts["truncated"] += error.fault is LlmFault.TRUNCATED
            self.last_failure = str(error)
        else:
            counts["valid"] += 1
            counts["repeating"] += "repeated" in faults
        for name, said, wanted, right in _compared(written, example.script, vocabulary):
            counts.update({f"{name} said": said, f"{name} wanted": wanted, f"{name} right": right})
        for id, fault in enumerate(example.faults, 1):
            counts[f"entries {fault or 'sound'}"] += 1
            counts[f"removed {fault or 'sound'}"] += id in written.remove

    def summary(self) -> dict[str, Any]:
        """Rates from 0 to 1; None where there was nothing to count."""
        counts, total = self.counts, self.counts["examples"]
        rates = {name: _share(counts[name], total) for name in ("valid", "repeating", "truncated")}
        faults = sorted(name.removeprefix("entries ") for name in counts if name.startswith("entries "))
        return {
            "examples": total,
            **rates,
            **{name: self._of_operation(name) for name in OPERATIONS},
            "removed": {f: _share(counts[f"removed {f}"], counts[f"entries {f}"]) for f in faults},
            "seconds_each": _share(self.seconds, total),
        }

    def _of_operation(self, name: str) -> dict[str, float | None]:
        said, wanted, right = (self.counts[f"{name} {what}"] for what in ("said", "wanted", "right"))
        f1 = _share(2 * right, said + wanted)
        return {"precision": _share(right, said), "recall": _share(right, wanted), "f1": f1}


def score_model(
    vlm: Vlm,
    examples: Sequence[tuple[Path, Example]],
    *,
    constrained: bool = True,
    batch: int = 1,
    on_example: Callable[[], object] = lambda: None,
) -> ScriptScores:
    scores, vocabulary, start = ScriptScores(), load_vocabulary(), time.monotonic()
    for first in range(0, len(examples), batch):
        some = examples[first : first + batch]
        for (_, example), reply in zip(some, _replies(vlm, some, constrained), strict=True):
            scores.add(example, reply, vocabulary)
            on_example()
    scores.seconds = time.monotonic() - start
    return scores


def _replies(
    vlm: Any, examples: Sequence[tuple[Path, Example]], constrained: bool
) -> list[Callable[[], Any]]:
    prompts = [(read_photo(path), script.prompt(example.entries)) for path, example in examples]
    schemas = [script.schema(example.entries) for _, example in examples]
    if not isinstance(vlm, RemoteVlm):
        held = (schemas, script.MOST_TOKENS) if constrained else (None, _FREE_TOKENS)
        return [reply.json for reply in vlm.generate(prompts, *held)]
    if not constrained:
        raise InputError("only a model that runs here can be tried without the schema")
    ask = partial(vlm.ask_json, max_tokens=script.MOST_TOKENS)
    return [partial(ask, *prompt, schema) for prompt, schema in zip(prompts, schemas, strict=True)]


def _compared(said: Script, wanted: Script, vocabulary: Vocabulary) -> list[tuple[str, int, int, int]]:
    def matches(ours: Sequence[Entry], theirs: Sequence[Entry]) -> tuple[int, int, int]:
        left = list(theirs)
        for entry in ours:
            alike = [e for e in left if e.id == entry.id and are_namesakes(vocabulary, e.label, entry.label)]
            nearest = min(alike, key=lambda other: math.dist(other.at, entry.at), default=None)
            if nearest and math.dist(nearest.at, entry.at) <= _NEAR:
                left.remove(nearest)
        return len(ours), len(theirs), len(theirs) - len(left)

    removed = len(said.remove), len(wanted.remove), len({*said.remove} & {*wanted.remove})
    return [
        ("ADD", *matches(said.add, wanted.add)),
        ("EDIT", *matches(said.edit, wanted.edit)),
        ("REMOVE", *removed),
    ]


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 3) if whole else None
