"""What is known about one picture: its objects, where they lie, and entries that proved false."""

import base64
import re
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Image, Ints, Mask
from qsr.mapping.scenelm.script import GRID, Anchor, Entry
from qsr.mapping.scenelm.showing import innermost
from qsr.scene.colors import COLOR_NAMES, color_fits

NOTHING, UNKNOWN = -1, -2
"""In an image of owners, whose other values are indices of objects."""
CELL = 10
"""Anchors are written in hundredths, so owners are kept for those points alone."""
_CELLS = GRID // CELL + 1
_FAINT, _CLEAR = 0.0005, 0.0015
"""Shares of the picture."""
_MOST_WORDS = 6


@dataclass(frozen=True)
class Candidate:
    """An object that a teacher or a proposer puts forward."""

    label: str
    description: str = ""
    """Without one, it is described by its colour."""
    id: str = ""
    """The same in every picture of a recording."""
    mostly_hidden: bool = False
    former_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mark:
    """An object that is in the picture."""

    entry: Entry
    faint: bool = False
    """Too little of it shows to add or correct it, but an entry for it is right."""
    id: str = ""
    former_labels: tuple[str, ...] = ()
    """What the mapper called it before it knew better."""


@dataclass(frozen=True)
class Reject:
    """An entry that a judge failed or that the mapper took back."""

    entry: Entry
    fault: str
    reason: str = ""


@dataclass(frozen=True)
class Annotation:
    file_name: str
    source: str
    marks: tuple[Mark, ...]
    """Largest first."""
    rejects: tuple[Reject, ...]
    packed_owners: str

    def owners(self) -> Ints:
        """For each anchor, by row and column of `CELL`: an index into `marks`, `NOTHING` or `UNKNOWN`."""
        data = zlib.decompress(base64.b64decode(self.packed_owners))
        return np.frombuffer(data, np.int16).reshape(_CELLS, _CELLS).astype(np.intp)


@dataclass(frozen=True)
class Labelled:
    """An upright picture, and an image of any size that says which candidate each part of it shows."""

    picture: Image
    owners: Ints
    candidates: Sequence[Candidate]
    rejects: Sequence[Reject] = ()

    def annotation(self, file_name: str, source: str) -> Annotation:
        owners = self.owners
        shares = np.bincount(owners[owners >= 0], minlength=len(self.candidates)) / owners.size
        kept = np.where(owners == NOTHING, NOTHING, UNKNOWN).astype(np.int16)
        marks: list[Mark] = []
        for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _FAINT)]:
            candidate, mask = self.candidates[index], owners == index
            if entry := entry_at(mask, candidate.label, candidate.description, self.picture):
                kept[mask] = len(marks)
                former = dict.fromkeys(filter(None, map(plain_label, candidate.former_labels)))
                faint = candidate.mostly_hidden or bool(shares[index] < _CLEAR)
                marks.append(Mark(entry, faint, candidate.id, tuple(former)))
        rows, columns = (np.linspace(0, size - 1, _CELLS).round().astype(np.intp) for size in owners.shape)
        packed = base64.b64encode(zlib.compress(kept[np.ix_(rows, columns)].tobytes())).decode()
        return Annotation(file_name, source, tuple(marks), tuple(self.rejects), packed)


def entry_at(mask: Mask, label: str, description: str, picture: Image) -> Entry | None:
    """The entry for what is under a mask of any size; None if the script cannot spell the label."""
    if not (label := plain_label(label)):
        return None
    row, column = divmod(innermost(np.flatnonzero(mask), mask.shape), mask.shape[1])
    at: Anchor = round((column + 0.5) / mask.shape[1] * GRID), round((row + 0.5) / mask.shape[0] * GRID)
    words = _ascii(description, "A-Za-z0-9,'-").split()[:_MOST_WORDS]
    return Entry(label, at, " ".join(words) or f"{_color(picture, mask)} {label}")


def plain_label(label: str) -> str:
    """As the script's schema allows it, or empty."""
    plain = Entry(_ascii(label.lower(), "a-z0-9-").lstrip("0123456789- "), (0, 0)).fields()["label"]
    return str(plain) if len(plain) > 1 else ""


def _ascii(text: str, allowed: str) -> str:
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(f"[^{allowed}]+", " ", unaccented).strip()


def _color(picture: Image, mask: Mask) -> str:
    """By a vote of pixels, since the mean of two colours is neither."""
    places = np.argwhere(mask)
    places = (places[:: len(places) // 200 + 1] + 0.5) / mask.shape * picture.shape[:2]
    return COLOR_NAMES[int(color_fits(picture[tuple(places.astype(np.intp).T)]).sum(axis=0).argmax())]
