"""The client of `qsr models serve`."""

import logging
import os
import time
from functools import cache
from typing import Any

import httpx
from numpy.typing import NDArray
from pydantic import ValidationError

from qsr.errors import InputError, ModelError
from qsr.geometry.arrays import Floats
from qsr.models import wire
from qsr.models.settings import ModelSettings

_CONNECT_SECONDS, _REPLY_SECONDS, _PAUSE = 3.0, 60.0, 0.5
_BUSY = (502, 503, 504)
_log = logging.getLogger(__name__)


class Served:
    """The model `name` on the server at `settings.url`. Raises ModelError unless it is there."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._url, self._patience = settings.url, settings.patience
        self._server = f"the model server at {self._url}"
        # Only a server that has answered before is waited for: a wrong URL is reported at once.
        reply = self._request("GET", "models", self._patience * (self._url in _answered))
        try:
            offer = wire.Offer.model_validate_json(reply)
        except ValidationError:
            raise ModelError(f"{self._url} is not a QSR model server; check mapping.models.url") from None
        _answered.add(self._url)
        kind = "embedder" if name == settings.embedder else "detector"
        self.model: wire.ServedModel = getattr(offer, kind)
        if self.model.name != name:
            raise ModelError(
                f"{self._server} runs {self.model.name!r:.100}, not {name!r}; "
                f"give both the same mapping.models.{kind}"
            )

    def run(self, role: str, *arrays: NDArray[Any]) -> list[Floats]:
        # The name goes with every call, since a server may come back with other models.
        options = {"params": {"model": self.model.name}, "content": wire.packed(arrays)}
        try:
            return wire.unpacked(self._request("POST", f"networks/{role}", self._patience, **options))
        except InputError:
            raise ModelError(f"{self._server} sent a damaged reply") from None

    def tokenizer(self) -> str:
        return self._request("GET", "tokenizer", self._patience, params={"model": self.model.name}).decode()

    def _request(self, method: str, path: str, patience: float, **options: Any) -> bytes:
        """A call changes nothing on the server, so it is simply repeated until the server is back."""
        url, deadline = f"{self._url}{wire.PREFIX}/{path}", None
        while True:
            try:
                reply = _client().request(method, url, headers=_authorization(), **options)
                if reply.status_code not in _BUSY:
                    break
                cause = f"HTTP {reply.status_code}"
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = str(error) or type(error).__name__
            problem = f"{self._server} does not answer ({cause})"
            if deadline is None:
                deadline = time.monotonic() + patience
                if patience:
                    _log.warning("Waiting up to %g s, as %s.", patience, problem)
            if time.monotonic() >= deadline:
                raise ModelError(
                    f"{problem}. Start it with 'qsr models serve', or clear mapping.models.url to run the "
                    "models here. What is already in a map is kept"
                )
            time.sleep(_PAUSE)
        if not reply.is_success:
            raise ModelError(self._refusal(reply))
        if deadline is not None:
            _log.warning("The model server is back.")
        return reply.content

    def _refusal(self, reply: httpx.Response) -> str:
        if reply.status_code == 401:
            return f"{self._server} wants its token: set {wire.TOKEN_VARIABLE} as it is set there"
        if reply.status_code == 404:
            return f"{self._url} is not a model server of this version of QSR; check mapping.models.url"
        try:
            reason = str(reply.json()["detail"])[:300]
        except (ValueError, KeyError, TypeError):
            reason = f"HTTP {reply.status_code}"
        return f"{self._server} refused: {reason if reason.isprintable() else repr(reason)}"


_answered: set[str] = set()


@cache
def _client() -> httpx.Client:
    # A proxy from the environment would be handed the camera's pictures. Idle connections are dropped before
    # the server drops them, at 5 s, which would look like an outage.
    return httpx.Client(
        timeout=httpx.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS),
        transport=httpx.HTTPTransport(limits=httpx.Limits(keepalive_expiry=2)),
        trust_env=False,
    )


def _authorization() -> dict[str, str]:
    token = os.environ.get(wire.TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ModelError(f"{wire.TOKEN_VARIABLE} should hold only letters and digits")
    return {"Authorization": f"Bearer {token}"} if token else {}
