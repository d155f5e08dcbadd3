"""`qsr serve`: a map in the browser and over HTTP."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import MapPath, printable
from qsr.cli.settings_options import (
    Assignments,
    LlmMode,
    LlmModel,
    LlmUrl,
    SettingsFile,
    VocabularyFiles,
    chosen_settings,
)
from qsr.errors import MissingExtraError


def serve(
    path: MapPath,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token in QSR_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8080,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name that clients call this computer.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse edits.")] = False,
    nav_map: Annotated[
        Path | None, typer.Option(metavar="YAML", help="A Nav2 map file, for approach poses.")
    ] = None,
    robot: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="generic (the default), stretch, spot, sim or a YAML file."),
    ] = None,
    field: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A radiance field of this map, for previews.")
    ] = None,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    llm_mode: LlmMode = None,
) -> None:
    """Show a map in the browser, and answer over HTTP. It follows a running mapper."""
    try:
        from qsr.serve import app, guard
    except ModuleNotFoundError as error:
        if (error.name or "qsr").startswith("qsr"):
            raise
        raise MissingExtraError("Serving a map", "serve") from None
    from qsr.acting.nav_map import read_nav_map
    from qsr.serve.service import MapService

    given = [*(assignments or ()), *([] if robot is None else [f"robot.profile={robot}"])]
    chosen = chosen_settings(
        settings, given, vocabulary, llm_url=llm_url, llm_model=llm_model, llm_mode=llm_mode
    )
    access = app.access_for(host, allow_host or ())
    with guard.listen(access, port) as listener:
        costmap = read_nav_map(nav_map) if nav_map else None
        service = MapService(
            path, grounder=chosen.grounder(), robot=chosen.robot, costmap=costmap, editable=not read_only
        )
        if field:
            from qsr.field.previews import Previewer

            service.previewer = Previewer.load(field, robot=service.robot, grounder=service.grounder)
        service.start_warming()
        hint = f" (in a browser, add /?token= and ${app.TOKEN_VARIABLE})" if access.token else ""
        print(printable(f"Serving {path} at {guard.url_of(listener)}{hint}"), flush=True)
        app.run(service, access, listener)
