"""A vision-language model that runs in this process, on transformers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image as Pillow

from qsr.errors import LlmError, LlmFault, MissingExtraError, ModelError, first_line
from qsr.geometry.arrays import Image
from qsr.models.hub import load_offline_first, model_file
from qsr.models.llm import json_object
from qsr.models.runtime import uses_cuda
from qsr.models.settings import ModelSettings

_SENTENCE_TOKENS = 40


@dataclass(frozen=True)
class Reply:
    text: str
    ended: bool
    """Whether the model stopped of itself."""

    def json(self) -> Any:
        if not self.ended:
            raise LlmError("the reply ran to the token limit", LlmFault.TRUNCATED)
        return json_object(self.text)


class LocalVlm:
    def __init__(self, name: str, settings: ModelSettings, seconds: float) -> None:
        self.name, self._seconds = name, seconds
        self._processor, self._model = load(name, settings)

    def ask(self, picture: Image, question: str) -> str:
        stop = {"stop_strings": ["."], "tokenizer": self._processor.tokenizer}
        return self.generate([(picture, question)], None, _SENTENCE_TOKENS, **stop)[0].text

    def ask_json(self, picture: Image, question: str, schema: Mapping[str, Any], *, max_tokens: int) -> Any:
        return self.generate([(picture, question)], [schema], max_tokens)[0].json()

    def generate(
        self,
        prompts: Sequence[tuple[Image, str]],
        schemas: Sequence[Mapping[str, Any]] | None,
        max_tokens: int,
        **options: object,
    ) -> list[Reply]:
        """The greedy replies, as one batch."""
        if schemas:
            options["logits_processor"] = [_HeldToSchemas(self._grammar_tokenizer, schemas)]
        start, seconds, model = time.monotonic(), self._seconds * len(prompts), self._model
        try:
            texts = [chat_text(self._processor, question) for _, question in prompts]
            inputs = encode(self._processor, [picture for picture, _ in prompts], texts)
            tokens = model.generate(
                **inputs.to(model.device, model.dtype),
                do_sample=False,
                max_new_tokens=max_tokens,
                max_time=seconds,
                **options,
            )[:, inputs["input_ids"].shape[1] :].cpu()
        except (RuntimeError, ValueError, TypeError) as error:
            raise ModelError(f"{self.name} failed: {first_line(error)}") from error
        if time.monotonic() - start > seconds:
            raise LlmError(f"no reply within {seconds:g} s", LlmFault.TIMED_OUT)
        ended = torch.isin(tokens, torch.tensor(model.generation_config.eos_token_id)).any(dim=1).tolist()
        return list(map(Reply, self._processor.batch_decode(tokens, skip_special_tokens=True), ended))

    @cached_property
    def _grammar_tokenizer(self) -> Any:
        try:
            import llguidance.hf
        except ImportError:
            raise MissingExtraError("Holding a local model to a schema", "scenelm") from None
        size = self._model.config.get_text_config().vocab_size
        ends = self._model.generation_config.eos_token_id
        return llguidance.hf.from_tokenizer(self._processor.tokenizer, size, ends)


class _HeldToSchemas:
    """Rules out every token that would not lead to JSON of its row's schema, and all needless whitespace."""

    def __init__(self, tokenizer: Any, schemas: Sequence[Mapping[str, Any]]) -> None:
        from llguidance import LLMatcher

        grammars = (
            LLMatcher.grammar_from_json_schema(dict(s), overrides={"whitespace_flexible": False})
            for s in schemas
        )
        self._matchers, self._begun = [LLMatcher(tokenizer, grammar) for grammar in grammars], False

    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        for matcher, token in zip(self._matchers, tokens[:, -1].tolist(), strict=True):
            if self._begun and not matcher.is_stopped():
                matcher.consume_token(token)
        self._begun = True
        allowed = np.array([np.frombuffer(m.compute_logit_bias(), np.uint8) for m in self._matchers])
        barred = torch.from_numpy(allowed[:, : scores.shape[1]] == 0)
        return scores.masked_fill(barred.to(scores.device), -torch.inf)


def encode(processor: Any, pictures: Sequence[Image], texts: Sequence[str]) -> Any:
    """A batch, padded on the left so that all the texts end together."""
    images = [[Pillow.fromarray(picture)] for picture in pictures]
    return processor(text=list(texts), images=images, padding=True, padding_side="left", return_tensors="pt")


def chat_text(processor: Any, question: str) -> str:
    """The prompt, up to where the model's reply begins."""
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
    return str(processor.apply_chat_template(chat, add_generation_prompt=True))


def load(name: str, settings: ModelSettings) -> tuple[Any, Any]:
    """The processor, and the model on its device."""
    torch.set_num_threads(settings.thread_count)
    device = "cuda" if uses_cuda(settings) else "cpu"

    def read(library: Any, offline: bool) -> tuple[Any, Any]:
        options = {"local_files_only": offline, "trust_remote_code": False}
        # Given a name, transformers asks the hub about adapters even when told to stay offline.
        source = model_file(name, "config.json").parent if offline else name
        processor = library.AutoProcessor.from_pretrained(source, **options)
        return processor, library.AutoModelForImageTextToText.from_pretrained(
            source, dtype=_precision(device), use_safetensors=True, **options
        )

    processor, model = load_offline_first(read, f"{name!r} as a vision-language model")
    _use_one_tile(processor.image_processor)
    return processor, model.to(device)


def _use_one_tile(images: Any) -> None:
    """Tiling a small picture would cost 17 times as much, and show nothing more."""
    if hasattr(images, "do_image_splitting"):
        images.do_image_splitting, images.do_resize = False, False


def _precision(device: str) -> torch.dtype:
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Where the CPU has to emulate bfloat16, it is ten times slower than float32.
    return torch.bfloat16 if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else torch.float32
