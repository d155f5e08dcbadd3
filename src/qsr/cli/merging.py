"""`qsr merge`: join two maps of one place."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, print_json


def merge(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="The map whose frame and ids are kept.")],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="A map that overlaps it, in any frame.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MAP", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Align two maps by the objects they share, and join them into a new one."""
    from qsr.mapping.merging import merge_maps

    scene = merge_maps(first, second, output)
    if as_json:
        print_json({"map": str(output), "frame": scene.frame, "objects": len(scene)})
    else:
        print(f"Merged into {output}: {len(scene)} objects in the frame of {first}")
