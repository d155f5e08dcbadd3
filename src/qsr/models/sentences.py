"""Short texts as vectors: a sentence-transformers model in ONNX Runtime, with no torch."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from qsr.errors import ModelError
from qsr.geometry.arrays import Floats
from qsr.models.hub import model_file
from qsr.models.runtime import cache_path
from qsr.models.settings import ModelSettings
from qsr.models.vectors import kept_vectors, unit

_WEIGHTS, _TOKENIZER = "onnx/model.onnx", "tokenizer.json"
_TOKENS = 48
_BATCH = 64
_log = logging.getLogger(__name__)


def download(settings: ModelSettings) -> None:
    """Gets the model's files unless they are here already. Raises ModelError."""
    for file in (_WEIGHTS, _TOKENIZER):
        model_file(settings.sentences, file)


class Sentences:
    """Loads `settings.sentences`, or raises ModelError."""

    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.sentences
        self._settings = settings
        weights, tokenizer = model_file(self.name, _WEIGHTS), model_file(self.name, _TOKENIZER)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A sentence is too small to share out.
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [entry.name for entry in self._session.get_inputs()]
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(_TOKENS)
            self.embed(["a trial"])
        except Exception as error:  # Neither library's errors have a narrower base.
            raise ModelError(f"cannot run {self.name!r} as a sentence model: {error}") from error

    def embed(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, (N, size), for one text or more."""
        ids = [self._tokenizer.encode(text).ids for text in texts]
        # Batches of one length need no padding.
        by_length = defaultdict(list)
        for at, row in enumerate(ids):
            by_length[len(row)].append(at)
        vectors: dict[int, Floats] = {}
        for rows in by_length.values():
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                vectors.update(zip(batch, self._run([ids[at] for at in batch]), strict=True))
        return np.array([vectors[at] for at in range(len(ids))])

    def embed_fixed(self, texts: Sequence[str]) -> Floats:
        """As `embed`, for texts that every run needs, which are kept on disk."""
        try:
            return kept_vectors(
                cache_path(self.name, self._settings, "texts.npz", _WEIGHTS), texts, self.embed
            )
        except OSError as error:
            _log.warning("Cannot keep embeddings in %s: %s", self._settings.cache, error)
            return self.embed(texts)

    def _run(self, rows: list[list[int]]) -> Floats:
        ids = np.array(rows, np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return unit(self._session.run(None, {name: feed[name] for name in self._inputs})[0].mean(axis=1))
