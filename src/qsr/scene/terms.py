"""One entry of the vocabulary, and the CSV files that entries come from."""

import csv
import io
import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from qsr.errors import InputError
from qsr.scene.words import spelling_key, split_words

_log = logging.getLogger(__name__)

PLACES = ("floor", "surface", "wall", "ceiling")
ROLES = ("object", "fixture", "structure", "person", "category")
COLUMNS = (
    "name",
    "synonyms",
    "parents",
    "min_size",
    "max_size",
    "min_height",
    "max_height",
    "places",
    "role",
    "common",
    "uses",
    "properties",
)

Entry = Mapping[str, Any]
"""The filled cells of one row, by column."""


@dataclass(frozen=True)
class Term:
    """A kind of thing. The defaults rule out next to nothing."""

    name: str
    synonyms: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    """Broader words that it answers to."""
    size: tuple[float, float] = (0.01, 5.0)
    """The least and the greatest usual length of its longest side, in metres."""
    height: tuple[float, float] = (0.001, 5.0)
    """The least and the greatest usual vertical extent."""
    places: tuple[str, ...] = PLACES
    role: str = "object"
    """One of `ROLES`. A category, such as furniture, can be asked for but names nothing in a picture."""
    common: int = 2
    """1 is rare, 2 ordinary, and 3 in most buildings."""
    uses: tuple[str, ...] = ()
    """What it is for, as short verb phrases, the main one first. See `Vocabulary.inherited`."""
    properties: tuple[str, ...] = ()
    """Its usual physical nature, such as soft, fragile or metal."""


def apply_entry(term: Term, entry: Entry) -> Term:
    """`term` with the cells that `entry` fills in. Raises ValueError, naming the cell at fault."""
    for column in entry:
        _choice("a column", column, COLUMNS)
    places = _items(entry.get("places", term.places))
    return replace(
        term,
        synonyms=_items(entry.get("synonyms", term.synonyms)),
        parents=_items(entry.get("parents", term.parents)),
        uses=_items(entry.get("uses", term.uses)),
        properties=_items(entry.get("properties", term.properties)),
        size=_range(entry, "size", term.size),
        height=_range(entry, "height", term.height),
        places=tuple(_choice("a place", place, PLACES) for place in places),
        role=_choice("role", entry.get("role", term.role), ROLES),
        common=int(
            _choice("common", str(entry.get("common", term.common)).removesuffix(".0"), ("1", "2", "3"))
        ),
    )


def read_entries(path: Path) -> Iterator[tuple[str, Entry]]:
    """Each row of a CSV file, after the file and line that a message about it should name."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the vocabulary as CSV in UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the vocabulary {path}: {error.strerror}") from None
    lines = text.split("\n")
    start, separator = _find_header(path, lines)
    reader = csv.reader(
        io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        titles = next(reader)
        header = _checked_header(path, titles)
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if any(cells) and not cells[0].startswith("#") and row != titles:
                yield f"{path}, line {start + reader.line_num}", _entry(header, cells)
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The index of the header's line, below any title, and the separator, which varies with the locale."""
    for at, line in enumerate(lines):
        separator = max(",;\t", key=line.count)
        if "name" in map(spelling_key, line.split(separator)):
            return at, separator
    raise InputError(f"{path} has no header: start it with 'name' and any of {', '.join(COLUMNS[1:])}")


def _checked_header(path: Path, titles: list[str]) -> list[str]:
    header = ["_".join(split_words(title)) for title in titles]
    if repeated := [column for column in COLUMNS if header.count(column) > 1]:
        raise ValueError(f"there are two {repeated[0]!r} columns")
    for column in header:
        if column and column not in COLUMNS:
            _log.warning(
                "%s: ignoring the column %r, which is not one of %s", path, column, ", ".join(COLUMNS)
            )
    return header


def _entry(header: list[str], cells: list[str]) -> Entry:
    filled = [(column, cell) for column, cell in zip_longest(header, cells) if cell]
    if not all(column for column, _ in filled):
        raise ValueError("a cell is under no column; separate the words of a list with |")
    return {column: cell for column, cell in filled if column in COLUMNS}


def _items(cell: Any) -> tuple[str, ...]:
    items = cell.replace(";", "|").replace(",", "|").split("|") if isinstance(cell, str) else cell
    return tuple(item.strip() for item in items if item and spelling_key(item))


def _choice(what: str, value: object, choices: tuple[str, ...]) -> str:
    choice = str(value).lower()
    if choice not in choices:
        raise ValueError(f"{what} must be one of {', '.join(choices)}, not {value!r}")
    return choice


def _range(entry: Entry, what: str, default: tuple[float, float]) -> tuple[float, float]:
    least, greatest = _length(entry, f"min_{what}", default[0]), _length(entry, f"max_{what}", default[1])
    if least > greatest:
        raise ValueError(f"min_{what} ({least:g}) is greater than max_{what} ({greatest:g}); both are metres")
    return least, greatest


def _length(entry: Entry, column: str, default: float) -> float:
    cell = entry.get(column, default)
    try:
        # Nothing here is a thousand metres long, so a comma is a decimal comma.
        length = float(str(cell).replace(",", "."))
    except ValueError:
        length = math.nan
    if not 0 < length < math.inf:
        raise ValueError(f"{column} must be a positive number of metres, such as 0.25, not {cell!r}")
    return length
