"""Files of a model that is named by its hub id or by a folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from qsr.errors import ModelError, first_line

Loaded = TypeVar("Loaded")


def model_file(name: str, file: str) -> Path:
    """The path of one file, downloading it only if it is not here yet, so that a robot starts offline."""
    if Path(name).is_dir():
        if not (Path(name) / file).is_file():
            raise ModelError(f"the model folder {name} has no {file}")
        return Path(name) / file
    try:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        raise ModelError(
            f"cannot get {file} of the model {name!r} ({str(error).strip().splitlines()[0]}). Check the name,"
            " connect once to download it, or name a folder that holds it"
        ) from error


def model_config(name: str) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(model_file(name, "config.json").read_bytes())
    return config


def load_offline_first(load: Callable[[Any, bool], Loaded], what: str) -> Loaded:
    """`load` gets transformers, and whether to keep to the copy on disk, so that a robot starts offline."""
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    for offline in (True, False):
        try:
            return load(library, offline)
        except Exception as error:  # transformers lets the errors of many libraries through.
            cause = first_line(error)
    raise ModelError(f"cannot load {what} ({cause})")
