"""A user's PLY or PCD file, read in chunks however large it is."""

import struct
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from numpy.typing import NDArray

from qsr.errors import InputError, MissingExtraError
from qsr.export.cloud import Points, slices
from qsr.export.cloud_headers import Header, read_header
from qsr.geometry.arrays import Image

Table = NDArray[np.void]

_FARTHEST = 1e9
_CHANNELS = (("red", "green", "blue"), ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_PACKED = ("rgb", "rgba")
_MOST_LZF_RATIO = 100
_CUT_SHORT = "it ends before the last of its points"


class CloudFile:
    """Each loop over it reads the file again. Points that are not finite are left out."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.skipped = 0

    def __iter__(self) -> Iterator[Points]:
        self.skipped = 0
        try:
            with self.path.open("rb") as file:
                header = read_header(file)
                read = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}[header.encoding]
                for table in read(file, header):
                    points = _points(table)
                    self.skipped += len(table) - len(points)
                    yield points
        except OSError as error:
            raise InputError(f"cannot read the cloud {self.path}: {error.strerror}") from None
        except (TypeError, LookupError, OverflowError, struct.error):
            raise InputError(f"cannot read the cloud {self.path}: its header is faulty") from None
        except ValueError as error:
            raise InputError(f"cannot read the cloud {self.path}: {str(error).split('; use `')[0]}") from None
        if self.skipped == header.count:
            raise InputError(f"the cloud {self.path} has no finite points")


def _lengths(header: Header) -> Iterator[int]:
    return (min(part.stop, header.count) - part.start for part in slices(header.count))


def _binary(file: IO[bytes], header: Header) -> Iterator[Table]:
    for length in _lengths(header):
        if len(table := np.fromfile(file, header.row, length)) < length:
            raise ValueError(_CUT_SHORT)
        yield table


def _text(file: IO[bytes], header: Header) -> Iterator[Table]:
    # PCL writes no padding as text.
    names = [name for name in header.row.names or () if not name.startswith("_")]
    row = np.dtype([(name, "f8" if name in _PACKED else header.row[name]) for name in names])
    lines = (line.decode("latin-1") for line in file if line.strip())
    for length in _lengths(header):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That there is no data, which is said below.
            numbers = np.loadtxt(islice(lines, length), ndmin=2)
        if len(numbers) < length:
            raise ValueError(_CUT_SHORT)
        if numbers.shape[1] != (width := sum(int(np.prod(row[name].shape)) for name in names)):
            raise ValueError(f"its header promises {width} numbers a point, but it has {numbers.shape[1]}")
        with np.errstate(invalid="ignore", over="ignore"):
            table = unstructured_to_structured(numbers, row)
        yield table


def _compressed(file: IO[bytes], header: Header) -> Iterator[Table]:
    """One LZF block that holds field after field, so it has to be unpacked whole."""
    try:
        import lzf
    except ImportError:
        raise MissingExtraError("A binary_compressed PCD", "export") from None
    if not header.count:
        return
    packed_size, size = struct.unpack("<II", file.read(8))
    # PCL leaves its padding out.
    fields = [(name, header.row[name]) for name in header.row.names or ()]
    row = header.row
    if size != header.count * row.itemsize:
        row = np.dtype([(name, kind) for name, kind in fields if not name.startswith("_")])
    if len(packed := file.read(packed_size)) < packed_size:
        raise ValueError(_CUT_SHORT)
    plausible = size == header.count * row.itemsize and size <= _MOST_LZF_RATIO * packed_size
    if not plausible or len(data := lzf.decompress(packed, size) or b"") != size:
        raise ValueError("its compressed points are damaged")
    del packed
    for part, length in zip(slices(header.count), _lengths(header), strict=True):
        table = np.empty(length, row)
        for name, (kind, offset, *_) in (row.fields or {}).items():
            table[name] = np.frombuffer(
                data, kind, length, offset * header.count + part.start * kind.itemsize
            )
        yield table


def _points(table: Table) -> Points:
    with np.errstate(invalid="ignore"):
        positions = np.column_stack([table[axis] for axis in "xyz"]).astype(float)
        ids = table["true_id"].astype(np.int64) if "true_id" in (table.dtype.names or ()) else None
        points = Points(positions, _colors(table), ids)
    return points.take(np.flatnonzero((np.abs(positions) < _FARTHEST).all(axis=1)))


def _colors(table: Table) -> Image | None:
    names = table.dtype.names or ()
    for channels in _CHANNELS:
        if set(channels) <= set(names):
            values = np.nan_to_num(np.column_stack([table[name] for name in channels]))
            # Floats run to 1 or to 255, and 16 bits may hold 8.
            most = values.max(initial=0)
            scale = 255 if values.dtype.kind == "f" and most <= 1 else 1 / 257 if most > 255 else 1
            return np.asarray(np.rint(values * float(scale)).clip(0, 255), np.uint8)
    for name in _PACKED:
        if name in names:
            return (_bits(table[name])[:, None] >> np.array([16, 8, 0], np.uint32)).astype(np.uint8)
    return None


def _bits(packed: NDArray[Any]) -> NDArray[np.uint32]:
    """PCL keeps a colour in the bits of a float; as text, that is either the float or the integer."""
    if packed.dtype.itemsize == 4:
        return packed.astype(packed.dtype.newbyteorder("=")).view(np.uint32)
    as_float = (packed < 1) | (packed >= 2**32)
    return np.where(as_float, packed.astype(np.float32).view(np.uint32), packed.astype(np.uint32))
