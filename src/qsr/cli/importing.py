"""`qsr import`: make a map from a list of objects."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, print_json


def import_objects(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help='JSON with {"objects": [...]}, or a scene.md.')
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MAP", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Make a map from a list of objects or a scene.md, keeping their ids."""
    from qsr.scene.store import import_map

    scene = import_map(file, output)
    if as_json:
        print_json(
            {"map": str(output), "frame": scene.frame, "revision": scene.revision, "objects": len(scene)}
        )
    else:
        print(f"Imported {len(scene)} object{'s' * (len(scene) != 1)} into {output}")
