"""One entry of the vocabulary, and the CSV files that entries come from."""

import csv
import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qsr.errors import InputError
from qsr.scene.words import spelling_key, split_words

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


def apply_entry(term: Term, entry: Entry) -> Term:
    """`term` with the cells that `entry` fills in. Raises ValueError, naming the cell at fault."""
    for column in entry:
        _choice("a column", column, COLUMNS)
    places = _items(entry.get("places", term.places))
    return replace(
        term,
        synonyms=_items(entry.get("synonyms", term.synonyms)),
        parents=_items(entry.get("parents", term.parents)),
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
    # Spreadsheets choose the separator by locale. No column's name holds one, so the header tells.
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if not any(cells) or cells[0].startswith("#"):
                continue
            columns = _column_names(cells) if not header or cells[0].lower() == header[0] else None
            if not header:
                header = _checked_header(columns or [])
            elif columns != header:
                yield f"{path}, line {reader.line_num}", _entry(header, cells)
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    if not header:
        raise InputError(f"{path} is empty; a vocabulary starts with a header that has a 'name' column")


def _column_names(cells: list[str]) -> list[str]:
    return ["_".join(split_words(cell)) for cell in cells]


def _checked_header(columns: list[str]) -> list[str]:
    if "name" not in columns:
        raise ValueError(f"the first row must name the columns: 'name', and any of {', '.join(COLUMNS[1:])}")
    for column in filter(None, columns):
        _choice("a column", column, COLUMNS)
        if columns.count(column) > 1:
            raise ValueError(f"there are two {column!r} columns")
    return columns


def _entry(header: list[str], cells: list[str]) -> Entry:
    entry = {column: cell for column, cell in zip(header, cells, strict=False) if column and cell}
    if len(entry) < sum(map(bool, cells)):
        raise ValueError("a cell is under no column; separate the words of a list with |")
    return entry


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
