"""The client for any OpenAI-compatible chat endpoint."""

import asyncio
import ipaddress
import json
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any

import httpx

from qsr.errors import InputError, LlmError, LlmFault
from qsr.models.llm_settings import LlmSettings

Message = Mapping[str, Any]
"""`{"role", "content"}`; the content is text, or a list of text and image parts."""

MOST_REPLY_BYTES = 1_000_000

_OPTIONAL_FIELDS = ("response_format", "max_tokens", "temperature")
_ROUTE = "/chat/completions"

# Reading the certificates takes longer than a request to a local server.
_certificates = cache(httpx.create_ssl_context)


class LlmClient:
    """Connects only when asked, and only to `settings.llm_url`. Any thread may use it."""

    def __init__(self, settings: LlmSettings) -> None:
        if not settings.llm_url:
            raise InputError("no LLM endpoint is set")
        try:
            url = httpx.URL(settings.llm_url)
        except httpx.InvalidURL as error:
            raise InputError(f"the LLM's URL is not valid ({error})") from None
        self._url = url.copy_with(path=(url.path.rstrip("/") or "/v1").removesuffix(_ROUTE) + _ROUTE)
        self._settings = settings
        self._refused: frozenset[str] = frozenset()

    def ask_json(self, messages: Sequence[Message], schema: Mapping[str, Any], *, max_tokens: int) -> Any:
        """The JSON object in the reply. Not every server keeps to `schema`, so validate it."""
        form = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return json_object(self._complete(messages, max_tokens=max_tokens, response_format=form))

    def ask(self, messages: Sequence[Message], *, max_tokens: int) -> str:
        """The text of the reply."""
        return self._complete(messages, max_tokens=max_tokens)

    def _complete(self, messages: Sequence[Message], **options: object) -> str:
        model, seconds = self._settings.llm_model, self._settings.llm_timeout
        request = {"messages": messages, "temperature": 0, **options} | ({"model": model} if model else {})
        reply: Future[bytes] = Future()

        def work() -> None:
            try:
                reply.set_result(asyncio.run(asyncio.wait_for(self._exchange(request), seconds)))
            except Exception as error:
                reply.set_exception(error)

        # HTTP time-outs are per read, so only cancelling stops a server that drips. A thread of its own
        # keeps the deadline through a stuck name look-up, and suits callers inside an event loop.
        threading.Thread(target=work, name="qsr-llm", daemon=True).start()
        if not wait([reply], seconds).done or isinstance(reply.exception(), asyncio.TimeoutError):
            raise LlmError(f"no reply within {seconds:g} s", LlmFault.TIMED_OUT)
        return _content(reply.result())

    async def _exchange(self, request: Mapping[str, object]) -> bytes:
        key, refused = self._key(), self._refused
        while True:
            fields = {name: value for name, value in request.items() if name not in refused}
            status, body = await self._post(fields, key)
            if status == 200:
                self._refused = refused
                return body
            cause = _cause(body).replace(key, "***") if key else _cause(body)
            if not (field := _field_to_drop(status, cause, fields)):
                # Servers quote parts of a wrong key.
                cause = f"check {self._settings.llm_key_variable}" if status in (401, 403) else cause
                raise LlmError(
                    f"HTTP {status} {httpx.codes.get_reason_phrase(status)}: {cause:.100}".strip(": "),
                    LlmFault.BUSY if status in (429, 503) else LlmFault.REFUSED,
                )
            refused |= {field}

    async def _post(self, fields: Mapping[str, object], key: str) -> tuple[int, bytes]:
        # Uncompressed, so that the cap on the reply is also a cap on memory.
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        body, place = bytearray(), self._url.netloc.decode()
        try:
            client = httpx.AsyncClient(
                timeout=None, trust_env=not _is_local(self._url.host), verify=_certificates()
            )
            call = client.stream("POST", self._url, headers=headers, content=json.dumps(fields))
            async with client, call as response:
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > MOST_REPLY_BYTES:
                        raise LlmError(f"the reply is over {MOST_REPLY_BYTES // 1000} kB", LlmFault.TRUNCATED)
                return response.status_code, bytes(body)
        except httpx.ConnectError as error:
            hint = "; its certificate is not trusted" * ("CERTIFICATE_VERIFY_FAILED" in str(error))
            raise LlmError(f"cannot connect to {place}{hint}", LlmFault.UNREACHABLE) from None
        except (httpx.HTTPError, OSError, ImportError, ValueError) as error:  # The last two: proxy variables.
            cause = f"the connection to {place} failed ({type(error).__name__})"
            raise LlmError(cause, LlmFault.UNREACHABLE) from None

    def _key(self) -> str:
        key = os.environ.get(self._settings.llm_key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            cause = f"{self._settings.llm_key_variable} holds characters that a key cannot"
            raise LlmError(cause, LlmFault.REFUSED)
        return key


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def _field_to_drop(status: int, cause: str, fields: Mapping[str, object]) -> str | None:
    """The optional field that a server seems to have refused; a schema is the likeliest."""
    sent = [name for name in _OPTIONAL_FIELDS if name in fields]
    named = next((name for name in sent if name in cause), None)
    if status in (400, 422, 501):
        return named or ("response_format" if "response_format" in sent else None)
    return named if status == 500 else None


def _cause(body: bytes) -> str:
    """The message of an error reply, on one line; servers nest it in several ways."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return ""
    for name in ("error", "detail", "message"):
        found = found.get(name, found) if isinstance(found, dict) else found
    return " ".join("".join(c if c.isprintable() else " " for c in str(found)).split())


def _content(body: bytes) -> str:
    try:
        choice = json.loads(body)["choices"][0]
        content, finish = choice["message"]["content"], choice.get("finish_reason")
    except (ValueError, RecursionError, LookupError, TypeError):
        raise LlmError("the reply is not a chat completion") from None
    if finish == "length":
        raise LlmError("the reply ran to the token limit", LlmFault.TRUNCATED)
    if not isinstance(content, str) or not content.strip():
        raise LlmError("the reply is empty")
    return content


def json_object(content: str) -> Any:
    """A model that no schema holds may think aloud first, or wrap its JSON in a fence. Nulls are dropped."""
    decoder = json.JSONDecoder(object_hook=lambda pairs: {k: v for k, v in pairs.items() if v is not None})
    with suppress(ValueError, RecursionError):
        said = content.rpartition("</think>")[2]
        return decoder.raw_decode(said, said.index("{"))[0]
    raise LlmError("the reply is not JSON")
