"""The headers of PLY and PCD files. Their bodies are plain tables, which NumPy reads in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np

_LONGEST_LINE = 1 << 16
_PLY_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2",
    "int": "i4", "uint": "u4", "float": "f4", "double": "f8",
}  # fmt: skip
_PLY_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class Header:
    row: np.dtype[np.void]
    count: int
    encoding: str
    """`ascii`, `binary` or `binary_compressed`."""


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)

    def row(self, order: str) -> np.dtype[np.void]:
        if any(words[0] == "list" for words in self.properties):
            raise ValueError(f"its '{self.name}' has a list property; save it again as plain points")
        types = ((name, np.dtype(_PLY_TYPES.get(kind, kind))) for kind, name in self.properties)
        return np.dtype([(name.lower(), order + kind.str[1:]) for name, kind in types])


def read_header(file: IO[bytes]) -> Header:
    """Leaves `file` at the first point. Raises ValueError, TypeError or LookupError on a faulty header."""
    is_ply = file.read(3) == b"ply"
    file.seek(0)
    header = _ply(file) if is_ply else _pcd(file)
    names = header.row.names or ()
    if not {"x", "y", "z"} <= set(names):
        raise ValueError("its points have no x, y and z")
    if header.count < 0 or any(header.row[name].base.kind not in "iuf" for name in names):
        raise ValueError("its header is faulty")
    return header


def _lines(file: IO[bytes], last: str) -> Iterator[list[str]]:
    while (line := file.readline(_LONGEST_LINE)) and b"\0" not in line:
        if words := line.decode("latin-1").split():
            yield words
            if words[0] == last:
                return
    raise ValueError("it has no complete PLY or PCD header")


def _ply(file: IO[bytes]) -> Header:
    elements: list[_Element] = []
    encoding = ""
    for key, *words in _lines(file, "end_header"):
        if key == "format":
            encoding = words[0]
        elif key == "element":
            elements.append(_Element(words[0], int(words[1])))
        elif key == "property":
            elements[-1].properties.append(words)
    if encoding not in _PLY_ORDERS:
        raise ValueError(f"its format {encoding!r:.40} is not one of {', '.join(_PLY_ORDERS)}")
    order = _PLY_ORDERS[encoding]
    for element in elements:
        if element.name == "vertex":
            return Header(element.row(order), element.count, encoding.partition("_")[0])
        if encoding == "ascii":
            for _ in zip(range(element.count), file, strict=False):
                pass
        else:
            file.seek(element.count * element.row(order).itemsize, 1)
    raise ValueError("it has no vertices")


def _pcd(file: IO[bytes]) -> Header:
    entries = {key: words for key, *words in _lines(file, "DATA") if key.isupper()}
    if missing := {"FIELDS", "SIZE", "TYPE", "DATA"} - entries.keys():
        raise ValueError(f"its header has no {min(missing)}")
    names, (encoding,) = entries["FIELDS"], entries["DATA"]
    if encoding not in ("ascii", "binary", "binary_compressed"):
        raise ValueError(f"its DATA {encoding!r:.40} is not ascii, binary or binary_compressed")
    columns = zip(
        names, entries["TYPE"], entries["SIZE"], entries.get("COUNT", "1" * len(names)), strict=True
    )
    # PCL calls all its padding "_".
    row = [
        (f"_{at}" if name == "_" else name.lower(), f"<{kind.lower()}{size}", (int(n),) * (n != "1"))
        for at, (name, kind, size, n) in enumerate(columns)
    ]
    sides = entries.get("POINTS") or entries["WIDTH"] + entries["HEIGHT"]
    return Header(np.dtype(row), int(np.prod([int(side) for side in sides])), encoding)
