"""`qsr mcp`: a map as tools for an agent."""

from typing import Annotated

import typer

from qsr.cli.common import MapPath
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings
from qsr.errors import MapError, MissingExtraError


def mcp(
    path: MapPath,
    allow_edits: Annotated[
        bool, typer.Option("--allow-edits", help="Let the agent add, change and remove objects.")
    ] = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Let an agent query a map: an MCP server on stdin and stdout."""
    try:
        from qsr.serve.mcp_server import mcp_server
    except ImportError as error:  # Version 1 of the SDK is there but lacks the names.
        if not (error.name or "").startswith("mcp"):
            raise
        raise MissingExtraError("The MCP server", "mcp") from None
    from qsr.serve.service import MapService

    grounder = chosen_settings(settings, assignments, vocabulary).grounder()
    service = MapService(path, grounder=grounder, editable=allow_edits)
    if allow_edits and service.why_read_only:
        raise MapError(f"cannot allow edits: {service.why_read_only}")
    service.start_warming()
    mcp_server(service).run("stdio")
