"""Examples as the tensors of one training step, each picture mirrored, cropped and lit at random."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from qsr.geometry.arrays import Image
from qsr.learning.examples import Example
from qsr.mapping.scenelm.script import GRID, MOST_ADDS, Anchor, Entry, Script, prompt
from qsr.models.local_vlm import chat_text, encode
from qsr.models.pictures import read_photo

IGNORED = -100
_MOST_CROP = 0.12
"""Of the picture, on each side."""
_POOL = 16
"""Batches that are sorted by length together, so that each has little padding."""


@dataclass
class Batches(torch.utils.data.Dataset[Any]):
    """Step `n` always gives the same batch, so a resumed run goes on where it stopped."""

    examples: Sequence[tuple[Path, Example]]
    processor: Any
    size: int
    seed: int

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        chance, tokenizer = np.random.default_rng([self.seed, step]), self.processor.tokenizer
        pictures, texts, lengths = [], [], []
        for index in self._rows(step):
            path, example = self.examples[index]
            picture, example = varied(read_photo(path), example, chance)
            question = chat_text(self.processor, prompt(example.entries))
            pictures.append(picture)
            texts.append(question + (reply := example.script.text(example.entries) + tokenizer.eos_token))
            lengths.append(len(tokenizer(reply, add_special_tokens=False)["input_ids"]))
        batch = dict(encode(self.processor, pictures, texts))
        labels = batch["input_ids"][:, -max(lengths) :].clone()
        labels[torch.arange(max(lengths)) < max(lengths) - torch.tensor(lengths)[:, None]] = IGNORED
        return batch | {"labels": labels}

    def _rows(self, step: int) -> list[int]:
        pool, place = divmod(step, _POOL)
        count, first = len(self.examples), pool * _POOL * self.size
        epochs, offsets = np.divmod(first + np.arange(_POOL * self.size), count)
        orders = {e: np.random.default_rng([self.seed, e]).permutation(count) for e in set(epochs.tolist())}
        rows = [int(orders[epoch][offset]) for epoch, offset in zip(epochs, offsets, strict=True)]
        rows.sort(key=lambda row: _length(self.examples[row][1]))
        start = int(np.random.default_rng([self.seed, pool]).permutation(_POOL)[place]) * self.size
        return rows[start : start + self.size]


def _length(example: Example) -> int:
    return len(example.entries) + len(example.script.add) + len(example.script.edit)


def varied(picture: Image, example: Example, chance: np.random.Generator) -> tuple[Image, Example]:
    """The crop keeps every anchor well inside. Hues stay, since descriptions name them."""
    anchors = np.array([e.at for e in (*example.entries, *example.script.edit, *example.script.add)]) / GRID
    anchors = anchors.reshape(-1, 2)
    room = np.array([anchors.min(axis=0, initial=1), 1 - anchors.max(axis=0, initial=0)])
    cut = chance.random((2, 2)) * np.minimum(room / 2, _MOST_CROP)
    size = np.array(picture.shape[1::-1])
    low, high = (cut[0] * size).astype(int), size - (cut[1] * size).astype(int)
    mirrored = bool(chance.integers(2))

    def moved(anchor: Anchor) -> Anchor:
        x, y = ((np.array(anchor) / GRID * size - low) / (high - low) * GRID).round().astype(int).tolist()
        return GRID - x if mirrored else x, y

    picture = picture[low[1] : high[1], low[0] : high[0]][:, :: -1 if mirrored else 1]
    tones = (255 * np.linspace(0, 1, 256) ** chance.uniform(0.8, 1.25)).astype(np.uint8)
    return tones[picture], _with_anchors(example, moved)


def _with_anchors(example: Example, moved: Callable[[Anchor], Anchor]) -> Example:
    def each(entries: Sequence[Entry]) -> tuple[Entry, ...]:
        return tuple(replace(entry, at=moved(entry.at)) for entry in entries)

    script = Script(example.script.remove, each(example.script.edit), each(example.script.add))
    return replace(example, entries=each(example.entries), script=script)


def add_only(example: Example) -> Example:
    """The paper's ablation: the map that is shown is never wrong, only short of objects."""
    sound = [entry for entry, fault in zip(example.entries, example.faults, strict=True) if not fault]
    entries = tuple(replace(entry, id=id) for id, entry in enumerate(sound, 1))
    adds = (*example.script.add, *(replace(entry, id=0) for entry in example.script.edit))
    return replace(example, entries=entries, script=Script(add=adds[:MOST_ADDS]), faults=("",) * len(entries))
