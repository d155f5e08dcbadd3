"""The syntax of `scene.md`."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, NonNegativeInt, ValidationError

from qsr.errors import InputError
from qsr.scene.object_list import MAX_OBJECTS, SPELLINGS
from qsr.scene.records import Axes, SceneObject, first_problem, id_number

FORMAT = 1

_NUMBER_LISTS = {"center": 3, "size": 3, "orientation": 4, "color": 3, "up": 3}
_KEYED = {"alternative": "alternatives", "attribute": "attributes"}
_SPELLINGS = SPELLINGS | {"next id": "next_id"}
_ENTRY_FIELDS = ("description", "center", "size", "orientation", "color", "room", "confidence", "pinned")

# Text is written bare only if neither Markdown nor this parser could take it for anything else.
_BARE = re.compile(r"""(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ .,;'"()/%+?!=°’-])+""")  # noqa: RUF001
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_PAIR = re.compile(r"((?:[^:`]*`[^`]*`\s*)|[^:]*):(.*)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_ROOM_HEADING = re.compile(r"#\s*(?:room\s*:(.*)|no\s+room)", re.IGNORECASE)
_REVISION = re.compile(r"revision\s*:\s*([0-9]{1,18})", re.IGNORECASE)
_MAX_LINE = 150_000
_Model = TypeVar("_Model", bound=BaseModel)


class Header(Axes):
    format: int = FORMAT
    revision: NonNegativeInt | None = None
    next_id: NonNegativeInt = 1
    """Lets a map that is recovered from its text go on without reusing an id."""


@dataclass(frozen=True)
class RoomHeading:
    line: int
    name: str
    keys: list[str] = field(default_factory=list)
    """The ids of the entries under it."""


@dataclass(frozen=True)
class SceneText:
    header: Header
    objects: list[SceneObject]
    header_lines: dict[str, int] = field(default_factory=dict)
    room_headings: list[RoomHeading] = field(default_factory=list)


def render_header(header: Header) -> str:
    return (
        f"# Scene map\n\n- format: {header.format}\n- revision: {header.revision}\n"
        f"- frame: {_quote(header.frame)}\n- up: {_numbers(header.up)}\n- next id: {header.next_id}\n"
    ) + ("" if header.scale == "measured" else f"- scale: {header.scale}\n")


def render_room_heading(room: str) -> str:
    """Changing it renames the room, but an entry's own `room` line says which room that entry is in."""
    return f"\n# Room: {_quote(room)}\n" if room else "\n# No room\n"


def render_entry(item: SceneObject) -> str:
    id = item.id if isinstance(item.id, int) else _quote(item.id, always=bool(_INTEGER.fullmatch(item.id)))
    lines = [f"\n## {id}: {_quote(item.label)}\n"]
    values = item.model_dump(exclude_defaults=True)
    for name in _ENTRY_FIELDS:
        if name in values:
            lines.append(f"- {name}: {_render_value(name, values[name])}")
    for word, name in _KEYED.items():
        lines += [
            f"- {word} {_quote(key)}: {_render_value(name, v)}" for key, v in getattr(item, name).items()
        ]
    return "\n".join(lines) + "\n"


def _render_value(name: str, value: Any) -> str:
    if isinstance(value, str):
        return _quote(value)
    if name == "pinned":
        return ", ".join(value)
    return _numbers(value if name in _NUMBER_LISTS else [value])


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(repr(value).removesuffix(".0") for value in values)


def _quote(text: str, always: bool = False) -> str:
    """`text` itself, or a JSON string in a code span, inside which Markdown and HTML mean nothing."""
    if not always and _BARE.fullmatch(text) and text == " ".join(text.split()):
        return text
    quoted = json.dumps(text, ensure_ascii=not text.isprintable())
    return "`" + re.sub("[`<]", lambda match: f"\\u{ord(match[0]):04x}", quoted) + "`"


def _unquote(text: str) -> str:
    text = text.strip()
    if not text.startswith('`"'):
        return " ".join(text.split())
    try:
        return str(json.loads(text.strip("`")))
    except ValueError:
        raise ValueError(f'{text:.60} should be one JSON string between backticks, like `"a: b"`') from None


@dataclass
class _Block:
    """The header or one entry, as typed, with the line of each field."""

    line: int
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)

    def checked(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.values)
        except ValidationError as error:
            name, problem = first_problem(error)
            raise InputError(f"line {self.lines.get(name, self.line)}: {problem}") from None


def parse_scene_text(text: str) -> SceneText:
    """Errors name their line. Entries that have no id are numbered."""
    headings: list[RoomHeading] = []
    blocks = _blocks(text, headings)
    top = next(blocks)
    header = top.checked(Header)
    objects: list[SceneObject] = []
    unnumbered: list[int] = []
    lines: dict[str, int] = {}
    for block in blocks:
        if len(objects) == MAX_OBJECTS:
            raise InputError(f"line {block.line}: more objects than the limit of {MAX_OBJECTS:,}")
        if "id" not in block.values:
            unnumbered.append(len(objects))
            block.values["id"] = 0
        elif (first := lines.setdefault(str(block.values["id"]), block.line)) != block.line:
            raise InputError(f"line {block.line}: the id {block.values['id']!r} is taken by line {first}")
        objects.append(block.checked(SceneObject))
    if not objects and not top.values:
        raise InputError("line 1: there is no header and no object")
    free = max([header.next_id, *((id_number(key) or 0) + 1 for key in lines)])
    for id, position in enumerate(unnumbered, free):
        objects[position] = objects[position].model_copy(update={"id": id})
    return SceneText(header, objects, top.lines, headings)


def claimed_revision(content: bytes) -> int | None:
    """The revision in the header of a file that may not parse."""
    found = _REVISION.search(content[:4096].decode(errors="replace"))
    return int(found[1]) if found else None


def _blocks(text: str, headings: list[RoomHeading]) -> Iterator[_Block]:
    """Adds the room headings to `headings` on the way."""
    block = top = _Block(1)
    keys: list[str] = []
    for number, raw in enumerate(_LINE.finditer(text), 1):
        line = raw[0].strip()
        try:
            if len(line) > _MAX_LINE:
                raise ValueError(f"longer than the limit of {_MAX_LINE:,} characters")
            if line.startswith("##"):
                yield block
                block = _Block(number, _parse_heading(line.lstrip("#")))
                if "id" in block.values:
                    keys.append(str(block.values["id"]))
            elif room := _ROOM_HEADING.fullmatch(line):
                keys = []
                if room[1] is not None:
                    headings.append(RoomHeading(number, _unquote(room[1]), keys))
            elif line and not (block is top and line.startswith("#")):
                _parse_field(line, number, block, block is top)
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
    yield block


def _parse_heading(text: str) -> dict[str, Any]:
    pair = _PAIR.fullmatch(text)
    if pair is None:
        return {"label": _unquote(text)}
    id = pair[1].strip()
    return {"id": int(id) if _INTEGER.fullmatch(id) else _unquote(id), "label": _unquote(pair[2])}


def _parse_field(line: str, number: int, block: _Block, in_header: bool) -> None:
    pair = _PAIR.fullmatch(line[1:] if line[0] in "-*+" else line)
    if pair is None:
        raise ValueError(f"expected '- field: value' or '## id: label' (found {line!r:.60})")
    words = pair[1].split(maxsplit=1)
    if len(words) == 2 and words[0].lower() in _KEYED and not in_header:
        name, key, value = _KEYED[words[0].lower()], _unquote(words[1]), _unquote(pair[2])
        target = block.values.setdefault(name, {})
    else:
        name = " ".join(pair[1].lower().split())
        name = key = _SPELLINGS.get(name, name)
        known = tuple(Header.model_fields) if in_header else _ENTRY_FIELDS
        if name not in known:
            choices = ", ".join(known if in_header else (*known, "alternative NAME", "attribute NAME"))
            raise ValueError(
                f"{name!r:.60} is not a field here; use {choices}, or '## id: label' for an entry"
            )
        if not pair[2].strip():
            return
        target, value = block.values, _parse_value(name, pair[2])
    if key in target:
        raise ValueError(f"{key} is given twice")
    target[key] = value
    block.lines[name] = number


def _parse_value(name: str, text: str) -> Any:
    if name not in _NUMBER_LISTS and name != "pinned":
        value = _unquote(text)
        if name == "format" and value != str(FORMAT):
            raise ValueError(f"format {value:.20} is not format {FORMAT}, which this QSR reads; upgrade QSR")
        return value
    parts = text.strip().strip("[]()").replace(",", " ").split()
    if name != "pinned" and len(parts) != _NUMBER_LISTS[name]:
        raise ValueError(
            f"{name} needs {_NUMBER_LISTS[name]} numbers, with decimal points (found {text.strip()!r:.60})"
        )
    return parts
