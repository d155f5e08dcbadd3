"""Annotates on Ray Data. Every machine needs QSR, and the sources and the dataset at the same paths."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

from qsr.errors import InputError, MissingExtraError, QsrError
from qsr.learning.oval.items import Annotator, Item, Photo
from qsr.learning.oval.recordings import Outcome
from qsr.learning.oval.settings import OvalSettings

LOCAL = "local"
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
"""The first is what keeps Ray on the loopback interface, on Linux too."""
_MOST_BLOCKS = 10_000


class _Worker:
    def __init__(self, dataset: Path, settings: OvalSettings) -> None:
        self._dataset, self._annotator = dataset, Annotator(dataset, settings)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        # An error travels as text, since Ray would wrap it in a traceback.
        try:
            if not self._dataset.is_dir():
                raise InputError(f"a Ray worker cannot see {self._dataset}: put it on a shared file system")
            return {"outcome": pickle.dumps(self._annotator(pickle.loads(row["item"]))), "error": ""}
        except (QsrError, OSError) as error:
            return {"outcome": pickle.dumps(None), "error": str(error)}


def annotate_on_ray(
    items: Sequence[Item], dataset: Path, settings: OvalSettings, address: str
) -> Iterator[Outcome]:
    if not all(isinstance(item, Photo | Path) for item in items):
        raise InputError("Ray takes sources by their paths: write a recording that is in memory to a folder")
    with redirect_stdout(sys.stderr), _connected(address) as ray:
        resources, models = ray.cluster_resources(), settings.mapping.models
        gpus = 0 if models.device == "cpu" else int(resources.get("GPU", 0))
        threads = models.threads or 1
        workers = min(len(items), gpus or max(int(resources.get("CPU", 1)) // threads, 1))
        mapping = settings.mapping.model_copy(
            update={"models": models.model_copy(update={"threads": threads})}
        )
        rows = [{"item": pickle.dumps(item)} for item in items]
        results = ray.data.from_items(rows, override_num_blocks=min(len(rows), _MOST_BLOCKS)).map(
            _Worker,
            fn_constructor_args=(dataset, settings.model_copy(update={"mapping": mapping})),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
            num_cpus=min(threads, resources.get("CPU", 1)),
            num_gpus=min(gpus, 1),
        )
        for row in results.iter_rows():
            if row["error"]:
                raise QsrError(row["error"])
            yield pickle.loads(row["outcome"])


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    with patch.dict(os.environ, _PRIVATE if address == LOCAL else {}):
        try:
            import ray.data
        except ImportError:
            raise MissingExtraError("Running on Ray", "ray") from None
        if ray.is_initialized():  # The caller's own.
            yield ray
            return
        try:
            _start(ray, address)
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = context.print_on_execution_start = False
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            yield ray
        except ray.exceptions.RayError as error:
            raise QsrError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
        finally:
            ray.shutdown()


def _start(ray: Any, address: str) -> None:
    try:
        if address != LOCAL:
            ray.init(address, logging_level=logging.ERROR)
            return
        # With the dashboard and statistics off, its server still starts and probes cloud metadata URLs.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(
                LOCAL, include_dashboard=False, logging_level=logging.ERROR, _node_ip_address="127.0.0.1"
            )
    except (ConnectionError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot use Ray at {address!r}: {cause}") from None
