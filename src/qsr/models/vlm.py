"""A vision-language model, on this computer or behind an endpoint: a picture and a question in, text out."""

import base64
from collections.abc import Mapping
from typing import Any, Protocol

from qsr.geometry.arrays import Image
from qsr.models.llm import LlmClient, Message
from qsr.models.llm_settings import LlmSettings, VlmSettings
from qsr.models.pictures import as_jpeg
from qsr.models.settings import ModelSettings

_SENTENCE_TOKENS = 300
"""A reply that reaches this counts as failed, so it leaves room for a wordy model."""


class Vlm(Protocol):
    """Raises `LlmError` or `ModelError` for a picture that gets no reply."""

    def ask(self, picture: Image, question: str) -> str:
        """A reply of about a sentence."""

    def ask_json(self, picture: Image, question: str, schema: Mapping[str, Any], *, max_tokens: int) -> Any:
        """The JSON object in the reply. Not every server keeps to `schema`, so validate it."""


def open_vlm(settings: VlmSettings, models: ModelSettings) -> Vlm:
    if settings.llm_url:
        return RemoteVlm(settings)
    from qsr.models.local_vlm import LocalVlm

    return LocalVlm(settings.name, models, settings.llm_timeout)


class RemoteVlm:
    def __init__(self, settings: LlmSettings) -> None:
        self._client = LlmClient(settings)

    def ask(self, picture: Image, question: str) -> str:
        return self._client.ask(_chat(picture, question), max_tokens=_SENTENCE_TOKENS).rpartition("</think>")[
            2
        ]

    def ask_json(self, picture: Image, question: str, schema: Mapping[str, Any], *, max_tokens: int) -> Any:
        return self._client.ask_json(_chat(picture, question), schema, max_tokens=max_tokens)


def _chat(picture: Image, question: str) -> list[Message]:
    url = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(picture)).decode()}"
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    return [{"role": "user", "content": content}]
