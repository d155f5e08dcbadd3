"""`qsr models`: get the models ahead, or run them for another process."""

import sys
from typing import Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings
from qsr.errors import MissingExtraError

app = typer.Typer(help="Download the models, or serve them.", no_args_is_help=True)


@app.command()
def download(
    vlm: Annotated[bool, typer.Option("--vlm", help="Also the model for captions and scenelm.")] = False,
    speech: Annotated[bool, typer.Option("--speech", help="Also the model for spoken questions.")] = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Fetch and convert the models, so that mapping and questions start with no network."""
    from qsr.mapping.describing import Describer
    from qsr.mapping.naming import Namer
    from qsr.models.detector import Detector
    from qsr.models.embedder import Embedder
    from qsr.models.sentences import Sentences
    from qsr.scene.scene_map import SceneMap
    from qsr.scene.vocabulary import load_vocabulary

    chosen = chosen_settings(settings, assignments, vocabulary)
    models, terms = chosen.mapping.models, load_vocabulary(chosen.mapping.vocabulary)
    names: list[str] = []

    def begin(name: str) -> None:
        print(printable(f"Preparing {name}"), file=sys.stderr)
        names.append(name)

    # Each is loaded as a run would load it, which fetches, converts and keeps just what a run needs.
    begin(models.sentences)
    Sentences(models)
    chosen.grounder().warm(SceneMap.from_objects([]))
    begin(models.detector)
    Detector(models)
    begin(models.embedder)
    embedder = Embedder(models)
    Namer(terms, embedder)
    Describer(terms, embedder)
    embedder.embed_phrases(["a trial"])
    for use in (chosen.mapping.captions, chosen.mapping.scenelm):
        if (vlm or use.model) and not use.llm_url and use.name not in names:
            from qsr.models.local_vlm import load

            begin(use.name)
            load(use.name, models)
    if speech:
        from qsr.models.speech import Transcriber

        begin(models.speech)
        Transcriber(models).warm()
    if as_json:
        print_json({"models": names, "cache": str(models.cache.expanduser())})
    else:
        print(f"{len(names)} models are ready, and need no internet from now on.")


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token in QSR_MODELS_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8770,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name that clients call this computer.")
    ] = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Run the detector and the embedder for those that set mapping.models.url."""
    try:
        from qsr.serve import guard
        from qsr.serve.models import Networks, models_app
    except ModuleNotFoundError as error:
        if error.name not in ("fastapi", "starlette", "uvicorn"):
            raise
        raise MissingExtraError("Serving the models", "serve") from None
    from qsr.models import wire

    # One settings file may serve both ends, and its URL is then this server's own.
    models = chosen_settings(settings, assignments, None).mapping.models.model_copy(update={"url": ""})
    access = guard.Access.of(host, wire.TOKEN_VARIABLE, wire.MOST_BYTES, allow_host or ())
    with guard.listen(access, port) as listener:
        networks = Networks(models)
        what = f"{models.detector} and {models.embedder} on {networks.offer.device}"
        print(printable(f"Serving {what} at {guard.url_of(listener)}"), flush=True)
        guard.guarded_server(models_app(networks), access).run([listener])
