"""Pictures and names as vectors in one space."""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from tokenizers import Tokenizer

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.models.hub import model_config, model_file
from qsr.models.runtime import cache_path, load_network
from qsr.models.settings import ModelSettings
from qsr.models.vectors import kept_vectors, unit

_TOKENS = 64  # SigLIP reads its last position, so it needs all the padding that it was trained with.
_log = logging.getLogger(__name__)


class Embedder:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.embedder
        self._settings = settings
        # Pictures side by side use the cores better than one picture spread over them.
        self._network = load_network("image", self.name, settings.model_copy(update={"threads": 1}))
        self._pool = ThreadPoolExecutor(settings.thread_count, "embedder")
        self._patch = model_config(self.name)["vision_config"].get("patch_size", 16)

    def embed_pictures(self, pictures: Iterable[tuple[Image, Mask]]) -> list[Floats]:
        """A unit vector for the thing under the mask in each RGB picture."""
        return list(self._pool.map(lambda pair: self._embed(*pair), pictures))

    def _embed(self, picture: Image, mask: Mask) -> Floats:
        # The whole picture, and the thing's own patches. Blurring or blanking the rest names things worse.
        grid = picture.shape[1] // self._patch, picture.shape[0] // self._patch
        cover = cv2.resize(mask.astype(np.float32), grid, interpolation=cv2.INTER_AREA).ravel()
        focus = np.stack([np.zeros_like(cover), np.log(cover + 1e-4)])
        return unit(unit(self._network(picture[None], focus)[0]).sum(axis=0))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, (N, size). They are slow to compute and so are kept on disk."""
        return kept_vectors(cache_path(self.name, self._settings, "texts.npz"), texts, self._compute)

    def _compute(self, texts: list[str]) -> Floats:
        _log.warning("Learning %d names. This happens once.", len(texts))
        network = load_network("text", self.name, self._settings)
        tokenizer = Tokenizer.from_file(str(model_file(self.name, "tokenizer.json")))
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding(
            pad_id=model_config(self.name)["text_config"].get("pad_token_id", 1), length=_TOKENS
        )
        ids = np.array([tokenizer.encode(text.lower()).ids for text in texts], np.int64)
        # One at a time, since a batch shares int8 scales and a name's vector must not depend on others.
        return unit(np.concatenate([network(row[None])[0] for row in ids]))
