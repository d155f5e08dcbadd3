"""Photos and stored views, made ready for a model."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from qsr.errors import InputError
from qsr.geometry.arrays import Image, Mask

Photo = str | os.PathLike[str] | bytes | Image
"""An image file, its bytes, or (H, W, 3) uint8 RGB."""

MOST_BYTES = 50_000_000
_MOST_PIXELS = 64_000_000
_LEAST_SIDE = 16
_WORKING_SIZE = (704, 704)
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP")
_GREY = (128, 128, 128)


def read_photo(photo: Photo) -> Image:
    """RGB, upright as its EXIF says, and no larger than a model can use."""
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
            raise InputError(f"a photo is (height, width, 3) uint8 RGB, not {photo.shape} {photo.dtype}")
        (small := Pillow.fromarray(photo)).thumbnail(_WORKING_SIZE)
        picture = np.asarray(small)
    else:
        picture = decode(photo if isinstance(photo, bytes) else _contents(Path(photo).expanduser()))
    if min(picture.shape[:2]) < _LEAST_SIDE:
        raise InputError(f"the photo is too small or too narrow: it needs {_LEAST_SIDE} pixels each way")
    return picture


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the photo {path}: {error.strerror}") from None


def decode(data: bytes) -> Image:
    if len(data) > MOST_BYTES:
        raise InputError(f"the photo is over {MOST_BYTES // 10**6} MB")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            file = Pillow.open(io.BytesIO(data), formats=_FORMATS)
            file.draft("RGB", _WORKING_SIZE)
            if file.width * file.height > _MOST_PIXELS:
                raise Pillow.DecompressionBombError
            file.thumbnail(_WORKING_SIZE)
            picture = ImageOps.exif_transpose(file).convert("RGBA")
    except Pillow.DecompressionBombError:
        raise InputError(f"the photo has over {_MOST_PIXELS // 10**6} million pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise InputError("the photo is damaged, or is not a JPEG, PNG, WebP or BMP file") from None
    # What lies under the clear pixels of a cut-out is arbitrary.
    return np.asarray(Pillow.alpha_composite(Pillow.new("RGBA", picture.size, _GREY), picture).convert("RGB"))


def framed(picture: Image, box: Sequence[float], margin: float, side: int) -> tuple[Image, Mask]:
    """A square picture of `box` (shares of the picture) with a margin on each side, and where the box is."""
    low, high = np.reshape(box, (2, 2)) * picture.shape[1::-1]
    reach = max((high - low).max() * (0.5 + margin), 8)
    start = (low + high) / 2 - reach
    source, scale = Pillow.fromarray(picture), side / (2 * reach)
    size = np.ceil(np.array(source.size) * scale).astype(int).tolist()
    left, top = np.round(-start * scale).astype(int).tolist()
    square = Pillow.new("RGB", (side, side), _GREY)
    square.paste(source.resize(size, Pillow.Resampling.BICUBIC), (left, top))
    (left, top), (right, bottom) = ((np.array([low, high]) - start) * scale).astype(int).clip(0, side)
    mask = np.zeros((side, side), bool)
    mask[top : bottom + 1, left : right + 1] = True
    return np.asarray(square), mask


def as_jpeg(picture: Image) -> bytes:
    Pillow.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()
