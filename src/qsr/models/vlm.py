"""A vision-language model, on this computer or behind an endpoint: a picture and a question in, text out."""

import base64
from collections.abc import Callable
from typing import Any

from qsr.errors import ModelError
from qsr.geometry.arrays import Image
from qsr.models.llm import LlmClient
from qsr.models.llm_settings import LlmSettings
from qsr.models.pictures import as_jpeg
from qsr.models.runtime import uses_cuda
from qsr.models.settings import ModelSettings

Vlm = Callable[[Image, str], str]
"""Raises `LlmError` or `ModelError` for a picture that gets no reply."""

_LOCAL_TOKENS = 40
_REMOTE_TOKENS = 300
"""A reply that reaches this counts as failed, so it leaves room for a wordy model."""
_LOCAL_SECONDS = 120.0


def remote_vlm(settings: LlmSettings) -> Vlm:
    client = LlmClient(settings)

    def ask(picture: Image, question: str) -> str:
        url = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(picture)).decode()}"
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
        reply = client.ask([{"role": "user", "content": content}], max_tokens=_REMOTE_TOKENS)
        return reply.rpartition("</think>")[2]

    return ask


def local_vlm(name: str, settings: ModelSettings) -> Vlm:
    import torch
    from PIL import Image as Pillow

    device = "cuda" if uses_cuda(settings) else "cpu"
    # Where the CPU has to emulate bfloat16, it is ten times slower than float32.
    has_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    dtype = torch.float16 if device == "cuda" else torch.bfloat16 if has_bf16 else torch.float32
    torch.set_num_threads(settings.thread_count)
    processor, model = _load(name, dtype)
    model.to(device)

    def ask(picture: Image, question: str) -> str:
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        try:
            text = processor.apply_chat_template(chat, add_generation_prompt=True)
            inputs = processor(text=text, images=[Pillow.fromarray(picture)], return_tensors="pt")
            tokens = model.generate(
                **inputs.to(device, dtype),
                do_sample=False,
                max_new_tokens=_LOCAL_TOKENS,
                max_time=_LOCAL_SECONDS,
                stop_strings=["."],
                tokenizer=processor.tokenizer,
            )
        except (RuntimeError, ValueError, TypeError) as error:
            raise ModelError(f"{name} failed: {_first_line(error)}") from error
        return str(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))

    return ask


def _load(name: str, dtype: object) -> tuple[Any, Any]:
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    for offline in (True, False):  # The copy on disk comes first, so that a robot starts offline.
        options = {"local_files_only": offline, "trust_remote_code": False}
        try:
            # Tiling a small picture would cost 17 times as much, and show nothing more.
            return (
                library.AutoProcessor.from_pretrained(name, do_image_splitting=False, **options),
                library.AutoModelForImageTextToText.from_pretrained(
                    name, dtype=dtype, use_safetensors=True, **options
                ),
            )
        except Exception as error:  # transformers lets the errors of many libraries through.
            cause = _first_line(error)
    raise ModelError(f"cannot load {name!r} as a vision-language model ({cause})")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
