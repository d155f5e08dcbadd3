"""A vision-language model that runs in this process, on transformers."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image as Pillow

from qsr.errors import LlmError, LlmFault, MissingExtraError, ModelError
from qsr.geometry.arrays import Image
from qsr.models.llm import json_object
from qsr.models.runtime import uses_cuda
from qsr.models.settings import ModelSettings

_SENTENCE_TOKENS = 40


class LocalVlm:
    def __init__(self, name: str, settings: ModelSettings, seconds: float) -> None:
        self.name, self._seconds = name, seconds
        self._processor, self._model = load(name, settings)

    def ask(self, picture: Image, question: str) -> str:
        stop = {"stop_strings": ["."], "tokenizer": self._processor.tokenizer}
        return self.generate(picture, question, _SENTENCE_TOKENS, **stop)[0]

    def ask_json(self, picture: Image, question: str, schema: Mapping[str, Any], *, max_tokens: int) -> Any:
        held = _HeldToSchema(self._grammar_tokenizer, schema)
        text, tokens = self.generate(picture, question, max_tokens, logits_processor=[held])
        if tokens >= max_tokens:
            raise LlmError("the reply ran to the token limit", LlmFault.TRUNCATED)
        return json_object(text)

    def generate(self, picture: Image, question: str, max_tokens: int, **options: object) -> tuple[str, int]:
        """The greedy reply, and its length in tokens."""
        start = time.monotonic()
        try:
            inputs = self._processor(
                text=chat_text(self._processor, question),
                images=[Pillow.fromarray(picture)],
                return_tensors="pt",
            ).to(self._model.device, self._model.dtype)
            tokens = self._model.generate(
                **inputs, do_sample=False, max_new_tokens=max_tokens, max_time=self._seconds, **options
            )[0, inputs["input_ids"].shape[1] :]
        except (RuntimeError, ValueError, TypeError) as error:
            raise ModelError(f"{self.name} failed: {_first_line(error)}") from error
        if time.monotonic() - start > self._seconds:
            raise LlmError(f"no reply within {self._seconds:g} s", LlmFault.TIMED_OUT)
        return str(self._processor.decode(tokens, skip_special_tokens=True)), len(tokens)

    @cached_property
    def _grammar_tokenizer(self) -> Any:
        try:
            import llguidance.hf
        except ImportError:
            raise MissingExtraError("Holding a local model to a schema", "scenelm") from None
        size = self._model.config.get_text_config().vocab_size
        ends = self._model.generation_config.eos_token_id
        return llguidance.hf.from_tokenizer(self._processor.tokenizer, size, ends)


class _HeldToSchema:
    """Rules out every token that would not lead to JSON of this schema, and all whitespace between fields."""

    def __init__(self, tokenizer: Any, schema: Mapping[str, Any]) -> None:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(dict(schema), overrides={"whitespace_flexible": False})
        self._matcher, self._begun = LLMatcher(tokenizer, grammar), False

    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._begun:
            self._matcher.consume_token(int(tokens[0, -1]))
        self._begun = True
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: scores.shape[1]]
        return scores.masked_fill(torch.from_numpy(allowed == 0).to(scores.device), -torch.inf)


def chat_text(processor: Any, question: str) -> str:
    """The prompt, up to where the model's reply begins."""
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
    return str(processor.apply_chat_template(chat, add_generation_prompt=True))


def load(name: str, settings: ModelSettings) -> tuple[Any, Any]:
    """The processor, and the model on its device."""
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    torch.set_num_threads(settings.thread_count)
    device = "cuda" if uses_cuda(settings) else "cpu"
    for offline in (True, False):  # The copy on disk comes first, so that a robot starts offline.
        options = {"local_files_only": offline, "trust_remote_code": False}
        try:
            processor = library.AutoProcessor.from_pretrained(name, **options)
            model = library.AutoModelForImageTextToText.from_pretrained(
                name, dtype=_precision(device), use_safetensors=True, **options
            )
        except Exception as error:  # transformers lets the errors of many libraries through.
            cause = _first_line(error)
        else:
            _use_one_tile(processor.image_processor)
            return processor, model.to(device)
    raise ModelError(f"cannot load {name!r} as a vision-language model ({cause})")


def _use_one_tile(images: Any) -> None:
    """Tiling a small picture would cost 17 times as much, and show nothing more."""
    if hasattr(images, "do_image_splitting"):
        images.do_image_splitting, images.do_resize = False, False


def _precision(device: str) -> torch.dtype:
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Where the CPU has to emulate bfloat16, it is ten times slower than float32.
    return torch.bfloat16 if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else torch.float32


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
