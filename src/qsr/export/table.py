"""The objects as a table that is safe to open in a spreadsheet."""

import csv
import io
import re
from typing import IO, Any

from qsr.export.legend import numbered
from qsr.scene.attributes import USUAL
from qsr.scene.scene_map import SceneMap

_AXES = {"center": "xyz", "size": "xyz", "orientation": "xyzw"}
_FIRST = ["id", "object_id", "label", "description", "room", "confidence", "color"]
_FIRST += [f"{name}_{axis}" for name, axes in _AXES.items() for axis in axes]
# A spreadsheet that splits at semicolons or tabs starts a cell there, quoted or not.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])')


def flat_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """An object's fields as plain numbers and texts, without those that are empty."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if value is None:
            continue
        if name in _AXES:
            flat |= {f"{name}_{axis}": float(part) for axis, part in zip(_AXES[name], value, strict=True)}
        elif name == "color":
            flat[name] = f"#{bytes(value).hex()}"
        elif name == "attributes":
            # One column for what is usual, and not one for each kind of thing.
            own = USUAL + fields["label"]
            flat |= {"usual" if key == own else f"attribute:{key}": text for key, text in value.items()}
        elif isinstance(value, dict | list):
            flat[name] = ", ".join(map(str, value))
        else:
            flat[name] = value
    return {name: value for name, value in flat.items() if value != ""}


def write_csv(file: IO[bytes], scene: SceneMap) -> None:
    rows = [
        flat_fields(item.model_dump(mode="json") | {"object_id": n}) for n, item in numbered(scene).items()
    ]
    columns = _FIRST + sorted({name for row in rows for name in row}.difference(_FIRST))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_inert(row.get(name, "")) for name in columns] for row in rows)
    file.write(text.getvalue().encode("utf-8-sig", "backslashreplace"))  # Excel needs the mark to see UTF-8.


def _inert(value: Any) -> Any:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
