"""Reading the files that people write: a `scene.md` or an object list."""

from pathlib import Path

from qsr.errors import InputError
from qsr.scene.object_list import parse_object_list
from qsr.scene.scene_text import Header, SceneText, parse_scene_text

MAX_BYTES = 256 * 2**20


def read_limited(path: Path) -> bytes:
    if path.stat().st_size <= MAX_BYTES:
        with path.open("rb") as file:
            content = file.read(-1 if path.is_file() else MAX_BYTES + 1)  # A pipe has no size.
        if len(content) <= MAX_BYTES:
            return content
    raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")


def parse_map_file(content: bytes, path: Path) -> SceneText:
    """Errors name `path`, and the line or the entry."""
    try:
        text = content.decode("utf-8-sig")
        if path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith(("{", "[")):
            objects, axes = parse_object_list(text)
            return SceneText(Header(**vars(axes)), objects)
        return parse_scene_text(text)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_map_file(path: Path) -> SceneText:
    try:
        return parse_map_file(read_limited(path), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
