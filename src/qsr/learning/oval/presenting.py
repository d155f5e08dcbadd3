"""What a person reads about a dataset: its counts, its card and its contact sheet."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont, ImageOps

from qsr.learning.examples import SPLIT, Example
from qsr.learning.oval.annotations import Annotation
from qsr.mapping.scenelm.script import GRID, Entry

SHEET = "contact-sheet.jpg"
_COLUMNS, _ROWS, _TILE = 4, 4, (480, 360)
_TRUE, _FAINT, _FALSE = "#5dff7a", "#d0d0d0", "#ff6b6b"

_CARD = """---
task_categories: [image-text-to-text]
tags: [robotics, scenelm, oval]
configs:
- config_name: default
  data_files: [{{split: {split}, path: "{split}/**"}}]
---

# Map-repair problems

Made by `qsr oval`: {summary.rows} problems over {summary.pictures} pictures of {summary.objects} objects.
Labels come from models or, with the `truth` teacher, from each `truth.json`. Nobody has checked them.
The pictures keep the licences of their sources.

```python
datasets.load_dataset("imagefolder", data_dir="path/to/this/folder")
```

| Column | Meaning |
|---|---|
| `image`, `source` | the picture, and the recording or photo folder that it came from |
| `entries` | the map as the model is shown it; `at` is [x, y] from 0 to 1000 |
| `faults` | what is wrong with each entry; empty for nothing |
| `script` | the `remove`, `edit` and `add` operations that put the map right |
| `prompt`, `reply` | the same as text |

![Green: objects. Grey: too faint to add. Red: rejected.]({sheet})

Green: objects. Grey: too faint to add. Red: rejected.
"""


@dataclass
class Summary:
    pictures: int
    objects: int
    rejects: int
    sources: Counter[str]
    """Pictures from each."""
    labels: Counter[str]
    rows: int = 0
    operations: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, annotations: Sequence[Annotation]) -> "Summary":
        labels = Counter(mark.entry.label for one in annotations for mark in one.marks)
        rejects, sources = (
            sum(len(one.rejects) for one in annotations),
            Counter(a.source for a in annotations),
        )
        return cls(len(annotations), labels.total(), rejects, sources, labels)

    def count(self, example: Example) -> Example:
        self.rows += 1
        self.operations.update({name: len(items) for name, items in vars(example.script).items()})
        self.faults.update(fault or "sound" for fault in example.faults)
        return example


def write_card(dataset: Path, summary: Summary, settings: Mapping[str, object]) -> None:
    text = _CARD.format(summary=summary, split=SPLIT, sheet=SHEET)
    for name in ("operations", "faults", "sources", "labels"):
        counts: Counter[str] = getattr(summary, name)
        listed = ", ".join(f"{key} ({count})" for key, count in counts.most_common(30))
        text += f"\n## {name.title()}\n\n{listed or 'None'}{', ...' * (len(counts) > 30)}\n"
    given = {name: value for name, value in settings.items() if value is not None}
    text += f"\n## Settings\n\n```json\n{json.dumps(given, indent=1)}\n```\n"
    (dataset / "README.md").write_text(text, "utf-8", "replace")


def draw_sheet(dataset: Path, annotations: Sequence[Annotation]) -> None:
    """Pictures from all over the dataset, with their objects tinted and named."""
    count = min(len(annotations), _COLUMNS * _ROWS)
    sheet = Pillow.new("RGB", (_TILE[0] * min(count, _COLUMNS), _TILE[1] * -(-count // _COLUMNS)))
    for place in range(count):
        row, column = divmod(place, _COLUMNS)
        tile = _tile(dataset, annotations[place * len(annotations) // count])
        sheet.paste(tile, (column * _TILE[0], row * _TILE[1]))
    sheet.save(dataset / SHEET, quality=85)


def _tile(dataset: Path, annotation: Annotation) -> Pillow.Image:
    with Pillow.open(dataset / SPLIT / annotation.file_name) as file:
        tile = ImageOps.contain(file.convert("RGB"), (_TILE[0] - 4, _TILE[1] - 4))
    owners = annotation.owners()
    tints = np.random.default_rng(0).integers(0, 256, (len(annotation.marks) + 1, 3))[owners.clip(0)]
    overlay = Pillow.fromarray(np.dstack([tints, 80 * (owners >= 0)]).astype(np.uint8))
    overlay = overlay.resize(tile.size, Pillow.Resampling.NEAREST)
    tile.paste(overlay, mask=overlay)
    for reject in annotation.rejects:
        _pin(tile, reject.entry, _FALSE)
    for mark in annotation.marks:
        _pin(tile, mark.entry, _FAINT if mark.faint else _TRUE)
    return tile


def _pin(tile: Pillow.Image, entry: Entry, color: str) -> None:
    pen, font = ImageDraw.Draw(tile), ImageFont.load_default(13)
    x, y = entry.at[0] * tile.width / GRID, entry.at[1] * tile.height / GRID
    pen.ellipse((x - 3, y - 3, x + 3, y + 3), color, "black")
    text = entry.description if entry.label in entry.description else f"{entry.label}: {entry.description}"
    width = pen.textlength(text, font)
    corner = max(min(x - width / 2, tile.width - width), 0), y + 4 if y < 20 else y - 19
    pen.text(corner, text, color, font, stroke_width=2, stroke_fill="black")
