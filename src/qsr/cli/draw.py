"""`qsr draw`: a picture of a map."""

import os
from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import MapPath


def draw(
    path: MapPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PNG", help="The picture to write.")],
    highlight: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Mark this object in red; may be repeated.")
    ] = None,
) -> None:
    """Draw a labelled picture of a map from above."""
    from qsr.drawing.top_down import draw_top_down
    from qsr.scene.folder import DATABASE_NAME
    from qsr.scene.store import MapStore, open_map

    # Walls and keyframes are read through a store, which a lone scene.md or a read-only map cannot have.
    if os.access(path / DATABASE_NAME, os.W_OK) and os.access(path, os.W_OK):
        with MapStore.open(path) as store:
            draw_top_down(store, output, highlight=highlight or ())
    else:
        draw_top_down(open_map(path), output, highlight=highlight or ())
    print(f"Drew {output}")
