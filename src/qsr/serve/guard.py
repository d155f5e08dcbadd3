"""Who may reach a server of ours, over HTTP and WebSockets. It wraps any ASGI app.

A browser lets every page send to localhost, so loopback alone keeps nobody out. `Host` gives away a page that
has pointed its own name at this computer, and `Origin` or `Sec-Fetch-Site` one that has not.
"""

import hashlib
import hmac
import os
import re
import socket
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qsr.errors import InputError

_POLICY_VIOLATION, _TOO_BIG = 1008, 1009


@dataclass(frozen=True)
class Access:
    """Where a server listens, and what it asks of a request."""

    host: str
    most_bytes: int
    """Of a body, or of one WebSocket message."""
    token: str = field(default="", repr=False)
    names: frozenset[str] = frozenset()
    """That it answers to, besides localhost and plain addresses."""

    @classmethod
    def of(cls, host: str, token_variable: str, most_bytes: int, names: Iterable[str] = ()) -> "Access":
        """Takes the token from the environment. Beyond loopback there must be one."""
        token, local = os.environ.get(token_variable, "").strip(), _is_loopback(host)
        if (token or not local) and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
            raise InputError(
                f"{'' if local else f'other computers can reach {host!r}, so '}{token_variable} must hold a "
                f"token of 16 or more letters and digits: export {token_variable}=$(openssl rand -hex 16)"
            )
        own = () if local else (host, socket.gethostname(), f"{socket.gethostname()}.local")
        return cls(host, most_bytes, token, frozenset(name.lower() for name in (*own, *names)))

    def answers_to(self, host_header: str) -> bool:
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            if name in self.names or _is_loopback(name):
                return True
            ip_address(name)  # No page can take an address for its own name.
        except ValueError:
            return False
        return not _is_loopback(self.host)


class Guard:
    """Refuses with `{"detail": reason}`, or by closing the WebSocket, before `app` sees the request.

    A program sends `Authorization: Bearer TOKEN`. A browser opens any page with `?token=TOKEN` once, and gets
    a cookie that serves for the page's files and sockets.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        # Cookies go to every port of a host, so each token has its own, and none holds the token itself.
        digest = hashlib.sha256(access.token.encode()).hexdigest()
        self._cookie_name, self._cookie = f"qsr-{digest[:8]}", digest[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        refusal = self._refusal(request)
        if scope["type"] == "websocket":
            if refusal:
                return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            return await self._app(scope, self._small_messages(receive, send), send)
        if refusal is None and (body := await self._small_body(request.headers, receive)):
            return await self._app(scope, body, self._with_headers(request, send))
        status, reason = refusal or (413, f"the body is over {self._access.most_bytes:,} bytes")
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        await JSONResponse({"detail": reason}, status, headers)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        if not self._access.answers_to(request.headers.get("host", "")):
            return 403, "this server does not answer to that name; use its address, or --allow-host"
        if _is_from_another_site(request):
            return 403, "another site's page may not use this server"
        if self._access.token and not self._has_token(request):
            return 401, "the token is missing or wrong"
        return None

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return (
            (scheme.lower() == "bearer" and _same(bearer, self._access.token))
            or _same(request.query_params.get("token", ""), self._access.token)
            or _same(request.cookies.get(self._cookie_name, ""), self._cookie)
        )

    async def _small_body(self, headers: Headers, receive: Receive) -> Receive | None:
        """Read whole before the app begins, since a chunked body does not state its size."""
        stated = headers.get("content-length", "")
        if stated.isdecimal() and float(stated) > self._access.most_bytes:
            return None
        messages, size = deque[Message](), 0
        while not messages or messages[-1].get("more_body"):
            messages.append(await receive())
            if (size := size + len(messages[-1].get("body", b""))) > self._access.most_bytes:
                return None

        async def again() -> Message:
            return messages.popleft() if messages else await receive()

        return again

    def _small_messages(self, receive: Receive, send: Send) -> Receive:
        async def checked() -> Message:
            message = await receive()
            if len(message.get("bytes") or (message.get("text") or "").encode()) <= self._access.most_bytes:
                return message
            await send({"type": "websocket.close", "code": _TOO_BIG})
            return {"type": "websocket.disconnect", "code": _TOO_BIG}

        return checked

    def _with_headers(self, request: HTTPConnection, send: Send) -> Send:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"] = "SAMEORIGIN"  # Or a page could trick its reader into a click.
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
                if self._access.token and "token" in request.query_params:
                    cookie = f"{self._cookie_name}={self._cookie}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        return marked


def listen(access: Access, port: int) -> socket.socket:
    """Call it before slow loading: a port in use is reported at once, and early clients queue."""
    try:
        family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
        listener = socket.create_server((access.host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        raise InputError(f"cannot listen on {access.host!r}, port {port}: {error}") from None
    # Connections inherit it. Without it a small reply waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def guarded_server(app: ASGIApp, access: Access) -> uvicorn.Server:
    """Start it with `run([listener])`. It keeps no access log, where a token could land."""
    config = uvicorn.Config(
        Guard(app, access),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        ws_max_size=access.most_bytes,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _is_from_another_site(request: HTTPConnection) -> bool:
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers["host"].lower()
    # An image or a script is fetched with no Origin. A link that a person follows is welcome.
    followed = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
