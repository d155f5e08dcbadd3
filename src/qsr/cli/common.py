"""Arguments and printing that several commands share."""

import json
from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
MapPath = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder, or a scene.md.")]


def print_json(result: object) -> None:
    print(json.dumps(result))
