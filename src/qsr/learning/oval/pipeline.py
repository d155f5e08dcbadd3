"""From sources to annotations. `rows.write_problems` makes the dataset of them."""

import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from qsr.errors import InputError
from qsr.evaluation.truth import load_truth
from qsr.learning.oval.folder import DatasetFolder
from qsr.learning.oval.items import Annotator, Source, items_of
from qsr.learning.oval.recordings import Outcome
from qsr.learning.oval.settings import OvalSettings

Progress = Callable[[int], AbstractContextManager[Callable[[], object]]]
"""Given the number of steps, it yields the function to call after each."""
_log = logging.getLogger(__name__)


def annotate(
    sources: Iterable[Source],
    dataset: str | Path,
    *,
    settings: OvalSettings | None = None,
    ray: str | None = None,
    progress: Progress = lambda _: nullcontext(lambda: None),
) -> Outcome:
    """Annotate what `dataset` lacks of the sources. `ray` is a cluster's address, or "local" to start one."""
    settings, folder, total = settings or OvalSettings(), DatasetFolder(dataset), Outcome()
    if not (items := items_of(sources, folder.path)):
        raise InputError("there is nothing to annotate: name a recording or a folder of photos")
    for item in items:
        if isinstance(item, Path) and settings.teacher == "truth":
            load_truth(item)  # Before hours go into the others.
    with folder.claimed(settings), progress(len(items)) as advance:
        if ray is None:
            outcomes: Iterable[Outcome] = map(Annotator(folder.path, settings), items)
        else:
            from qsr.learning.oval.cluster import annotate_on_ray

            outcomes = annotate_on_ray(items, folder.path, settings, ray)
        for outcome in outcomes:
            total.annotated += outcome.annotated
            total.resumed += outcome.resumed
            total.skipped += outcome.skipped
            for cause in outcome.skipped:
                _log.warning("Skipped %s", cause if cause.isprintable() else repr(cause))
            advance()
    if not total.annotated + total.resumed:
        raise InputError(f"no picture could be annotated: all {len(total.skipped)} were skipped")
    return total
