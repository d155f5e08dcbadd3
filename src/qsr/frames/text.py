"""The text files of a recording: rows of numbers, with comments."""

from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.geometry.arrays import Floats


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecordingError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The line number and the fields of each line that holds more than a comment."""
    lines = (line.partition("#")[0] for line in read_text(path).splitlines())
    # Commas part fields only where blanks do not, so that a decimal comma is refused and not misread.
    rows = (line.replace(",", " ").split() if _comma_separated(line) else line.split() for line in lines)
    return [(number, fields) for number, fields in enumerate(rows, start=1) if fields]


def _comma_separated(line: str) -> bool:
    return all(len(field.split()) <= 1 for field in line.split(","))


def to_numbers(fields: list[str], path: Path, line: int) -> list[float]:
    numbers = []
    for field in fields:
        try:
            numbers.append(float(field))
        except ValueError:
            raise RecordingError(f"{path}, line {line}: {field!r} is not a number like 1.5") from None
    return numbers


def read_table(path: Path, columns: int, meaning: str) -> Floats:
    """(N, `columns`) numbers; `meaning` says what a row holds."""
    table = []
    for line, fields in read_rows(path):
        table.append(to_numbers(fields, path, line))
        if len(fields) != columns:
            raise RecordingError(f"{path}, line {line}: expected {meaning}, found {len(fields)} numbers")
    return np.array(table, dtype=float).reshape(-1, columns)


def read_numbers(path: Path) -> Floats:
    """Every number in the file, however they are spread over lines."""
    return np.array([x for line, fields in read_rows(path) for x in to_numbers(fields, path, line)])
