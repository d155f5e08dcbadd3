import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from qsr.errors import InputError
from qsr.serve.guard import Access, Guard, listen

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HERE, SOCKET = "localhost:8000", "ws://localhost:8000/socket"


async def echo(request):
    return PlainTextResponse(await request.body())


async def echo_socket(socket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)


@pytest.fixture
def client(monkeypatch):
    """Calls the guarded app in this process: nothing is bound or sent."""

    def make(host="127.0.0.1", token="", names=()):
        monkeypatch.setenv("A_TOKEN", token)
        routes = [Route("/", echo, methods=["GET", "POST"]), WebSocketRoute("/socket", echo_socket)]
        guard = Guard(Starlette(routes=routes), Access.of(host, "A_TOKEN", 100, names))
        return TestClient(guard, base_url=f"http://{HERE}")

    return make


def admits(client, headers, query=""):
    """HTTP and WebSockets must agree."""
    reply = client.post(f"/{query}", content="hello", headers=headers)
    try:
        with client.websocket_connect(SOCKET + query, headers=dict(headers)) as socket:
            socket.send_text("hello")
            echoed = socket.receive_text() == "hello"
    except WebSocketDisconnect:
        echoed = False
    assert echoed == (reply.text == "hello") == (reply.status_code not in (401, 403))
    return echoed


@pytest.mark.parametrize(
    ("headers", "welcome"),
    [
        ({}, True),
        ({"Host": "[::1]:8000"}, True),
        ({"Origin": f"http://{HERE}", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Host": "site.example:8000", "Origin": "http://site.example:8000"}, False),
        ({"Host": "localhost.site.example"}, False),
        ({"Host": "192.0.2.1"}, False),
        ({"Host": "[broken"}, False),
        ({"Origin": "https://site.example"}, False),
        ({"Origin": "http://localhost:9000"}, False),
        ({"Origin": "null"}, False),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, False),
    ],
)
def test_other_sites_are_kept_out(client, headers, welcome):
    assert admits(client(), headers) == welcome


def test_a_link_may_be_followed_but_the_page_not_framed(client):
    reply = client().get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (reply.status_code, reply.headers["X-Frame-Options"]) == (200, "SAMEORIGIN")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "robot.example"])
@pytest.mark.parametrize("token", ["", "short"])
def test_beyond_loopback_there_must_be_a_token(client, host, token):
    with pytest.raises(InputError, match="A_TOKEN"):
        client(host, token)


def test_the_token_is_needed_and_excuses_nothing_else(client):
    guarded = client("0.0.0.0", TOKEN, ["Robot.example"])
    assert not admits(guarded, {})
    assert not admits(guarded, {"Authorization": f"Bearer {TOKEN}0"})
    assert not admits(guarded, {}, "?token=é")
    assert admits(guarded, BEARER | {"Host": "192.0.2.1:8000"})
    assert admits(guarded, BEARER | {"Host": "robot.example"})
    assert not admits(guarded, BEARER | {"Host": "site.example"})
    assert not admits(guarded, BEARER | {"Origin": "http://site.example"})


def test_a_browser_gives_the_token_once(client):
    browser = client("0.0.0.0", TOKEN)
    assert TOKEN not in browser.get(f"/?token={TOKEN}").headers["Set-Cookie"]
    assert admits(browser, {})


def test_bodies_and_messages_have_a_limit(client):
    guarded = client()
    assert guarded.post("/", content=b"x" * 100).content == b"x" * 100
    assert guarded.post("/", content=b"x" * 101).status_code == 413
    assert guarded.post("/", content=iter([b"x" * 60] * 2)).status_code == 413
    with guarded.websocket_connect(SOCKET) as socket:
        socket.send_text("é" * 51)
        assert socket.receive()["code"] == 1009


def test_a_port_in_use_is_named():
    access = Access("127.0.0.1", 100)
    with listen(access, 0) as first, pytest.raises(InputError, match="in use"):
        listen(access, first.getsockname()[1])
