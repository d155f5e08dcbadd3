"""The image model at question time: stored views, photos and phrases as vectors in one space."""

import hashlib
import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qsr.errors import InputError, MapError
from qsr.geometry.arrays import Floats, Image
from qsr.models.embedder import Embedder
from qsr.models.pictures import decode, framed
from qsr.models.runtime import cache_path
from qsr.models.settings import ModelSettings
from qsr.models.vectors import kept_vectors, unit
from qsr.scene.glimpses import Glimpse

SIDE = 176
OBJECT, SURROUNDINGS = 0.0, 0.25
"""The scales of a view, as its margin around the object. Either embedding leans to the object's patches."""
_SUBJECT_SHARES = (1.0, 0.7)
"""Of a photo's middle, which its subject may fill."""
_KEPT_VECTORS = 6000
"""About 18 MB, or 1,000 objects."""


class Sight:
    """A view is embedded when a question first needs it, and the vector is kept in the cache."""

    def __init__(self, settings: ModelSettings) -> None:
        # Someone is waiting for the answer, so a model server that is down is not waited for.
        self._embedder, self._lock = Embedder(settings.model_copy(update={"patience": 0})), threading.Lock()
        self._path = cache_path(settings.embedder, settings, "views.npz")
        self.of_phrase = lru_cache(256)(self._of_phrase)

    def of_objects(self, objects: Sequence[Sequence[Glimpse]], margin: float) -> list[Floats]:
        """(views, D) for each object's views, at one scale."""
        keys = [[_key(view, margin) for view in views] for views in objects]
        view_of = {k: v for pair in zip(keys, objects, strict=True) for k, v in zip(*pair, strict=True)}

        def compute(missing: list[str]) -> Floats:
            pictures = (framed(_decoded(view_of[key]), view_of[key].box, margin, SIDE) for key in missing)
            return np.array(self._embedder.embed_pictures(pictures))

        vectors = kept_vectors(self._path, [key for row in keys for key in row], compute, _KEPT_VECTORS)
        return np.split(vectors, np.cumsum([len(row) for row in keys])[:-1])[: len(keys)]

    def of_photo(self, photo: Image) -> Floats:
        boxes = [((1 - share) / 2,) * 2 + ((1 + share) / 2,) * 2 for share in _SUBJECT_SHARES]
        return unit(
            np.sum(self._embedder.embed_pictures(framed(photo, box, 0.1, SIDE) for box in boxes), axis=0)
        )

    def _of_phrase(self, phrase: str) -> Floats:
        with self._lock:  # So that questions at the same moment load one text model.
            vector: Floats = self._embedder.embed_phrases([f"a photo of a {phrase}."])[0]
        return vector


def _key(view: Glimpse, margin: float) -> str:
    return hashlib.sha256(view.jpeg + repr((view.box, margin, SIDE)).encode()).hexdigest()[:24]


def _decoded(view: Glimpse) -> Image:
    try:
        return decode(view.jpeg)
    except InputError:
        raise MapError("a picture in the map is damaged") from None
