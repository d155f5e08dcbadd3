"""Pictures and names as vectors in one space."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby

import cv2
import numpy as np
from tokenizers import Tokenizer

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.models.runtime import Network, cache_path, load_network, network_config, network_tokenizer, uses_cuda
from qsr.models.settings import ModelSettings
from qsr.models.vectors import kept_vectors, unit
from qsr.models.wire import BATCH, TOKENS

_log = logging.getLogger(__name__)


class Embedder:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.embedder
        self._settings = settings
        self._batched = bool(settings.url) or uses_cuda(settings)
        # Pictures side by side use the cores better than one picture spread over them.
        one_thread = settings.model_copy(update={"threads": 1})
        self._network = load_network("images" if self._batched else "image", self.name, one_thread)
        self._pool = ThreadPoolExecutor(settings.thread_count, "embedder")
        self._config = network_config(self.name, settings)
        self._patch = self._config["vision_config"].get("patch_size", 16)
        if self._batched:  # CUDA loads its kernels on first use, which would hold up the first objects.
            self.embed_pictures([(np.zeros((176, 176, 3), np.uint8), np.ones((176, 176), bool))])

    def embed_pictures(self, pictures: Iterable[tuple[Image, Mask]]) -> list[Floats]:
        """A unit vector for the thing under the mask in each RGB picture."""
        inputs = [(picture, self._focus(picture, mask)) for picture, mask in pictures]
        views = self._in_batches(inputs) if self._batched else self._pool.map(self._alone, inputs)
        return [unit(unit(pair).sum(axis=0)) for pair in views]

    def _alone(self, inputs: tuple[Image, Floats]) -> Floats:
        return self._network(inputs[0][None], inputs[1])[0]

    def _in_batches(self, inputs: list[tuple[Image, Floats]]) -> Iterator[Floats]:
        for start in range(0, len(inputs), BATCH):
            for _, alike in groupby(inputs[start : start + BATCH], lambda pair: pair[0].shape):
                yield from self._network(*map(np.stack, zip(*alike, strict=True)))[0]

    def _focus(self, picture: Image, mask: Mask) -> Floats:
        # The whole picture, and the thing's own patches. Blurring or blanking the rest names things worse.
        grid = picture.shape[1] // self._patch, picture.shape[0] // self._patch
        cover = cv2.resize(mask.astype(np.float32), grid, interpolation=cv2.INTER_AREA).ravel()
        return np.stack([np.zeros_like(cover), np.log(cover + 1e-4)])

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, (N, size). They are slow to compute and so are kept on disk."""
        return kept_vectors(cache_path(self.name, self._settings, "texts.npz"), texts, self._learn)

    def _learn(self, texts: list[str]) -> Floats:
        _log.warning("Learning %d names. This happens once.", len(texts))
        return self._compute(texts, load_network("text", self.name, self._settings))

    def embed_phrases(self, texts: list[str]) -> Floats:
        """As `embed_texts`, for the words of questions: the model stays loaded, and nothing is kept."""
        return self._compute(texts, self._text_network)

    @cached_property
    def _text_network(self) -> Network:
        # A person waits for the answer, so a model server that is down is not waited for.
        return load_network("text", self.name, self._settings.model_copy(update={"patience": 0}))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer: Tokenizer = Tokenizer.from_str(network_tokenizer(self.name, self._settings))
        tokenizer.enable_truncation(TOKENS)
        tokenizer.enable_padding(pad_id=self._config["text_config"].get("pad_token_id", 1), length=TOKENS)
        return tokenizer

    def _compute(self, texts: list[str], network: Network) -> Floats:
        ids = np.array([self._tokenizer.encode(text.lower()).ids for text in texts], np.int64)
        # In int8 one at a time, since a batch shares scales and a name's vector must not depend on others.
        step = BATCH if self._batched else 1
        return unit(np.concatenate([network(ids[at : at + step])[0] for at in range(0, len(ids), step)]))
