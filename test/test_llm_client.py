import asyncio
import logging
import socket

import pytest

from llm_server import LlmServer, hangs, hangs_up, raw, says, streams
from qsr.errors import InputError, LlmError
from qsr.models.llm import LlmClient
from qsr.models.llm_settings import LlmSettings
from qsr.settings import load_settings

HELLO = [{"role": "user", "content": "hello"}]
KEY = "a-made-up-key"


def client(url, **settings):
    return LlmClient(LlmSettings(llm_url=url, **settings))


def ask(url, **settings):
    return client(url, **settings).ask_json(HELLO, {"type": "object"}, max_tokens=9)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_request(path, monkeypatch):
    monkeypatch.delenv("QSR_LLM_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with LlmServer(says({"a": 1})) as server:
        assert ask(server.url.removesuffix("/v1") + path, llm_model="small") == {"a": 1}
    [request] = server.requests
    assert request["path"] == "/v1/chat/completions" and "Authorization" not in request["headers"]
    assert (request["body"]["model"], request["body"]["messages"]) == ("small", HELLO)
    assert request["body"]["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_plain_text_can_be_asked_for_inside_an_event_loop():
    async def call(url):
        return client(url).ask(HELLO, max_tokens=9)

    with LlmServer(says("a red mug")) as server:
        assert asyncio.run(call(server.url)) == "a red mug"


@pytest.mark.parametrize(
    "content", ['```json\n{"a": 1}\n```', '<think>{"a": 2}?</think>Sure: {"a": 1, "b": null}. Done {}']
)
def test_json_is_found_in_a_chatty_reply(content):
    with LlmServer(says(content)) as server:
        assert ask(server.url) == {"a": 1}


@pytest.mark.parametrize(
    ("status", "message", "field"),
    [
        (400, "cannot do that", "response_format"),
        (500, "response_format is not supported", "response_format"),
        (400, "Unsupported parameter: 'max_tokens'", "max_tokens"),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(status, message, field):
    with LlmServer(raw({"error": {"message": message}}, status), says({})) as server:
        llm = client(server.url)
        assert [llm.ask_json(HELLO, {}, max_tokens=9) for _ in range(2)] == [{}, {}]
    assert [field in request["body"] for request in server.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (raw({"error": {"message": "slow\x1b\ndown"}}, 429), "HTTP 429 Too Many Requests: slow down$"),
        (raw(b"<html>", 500), "HTTP 500 Internal Server Error$"),
        (raw({"detail": "no such model"}, 400), "HTTP 400 Bad Request: no such model"),
        (hangs_up, "failed"),
        (raw(b"{", **{"Content-Length": 99}), "failed"),
        (streams(b" " * 65536, 0), "over 1000 kB"),
        (raw(b"\xff\xfe\x00"), "not a chat completion"),
        (raw(b"[" * 100_000), "not a chat completion"),
        (raw({"choices": []}), "not a chat completion"),
        (raw({"choices": ["text"]}), "not a chat completion"),
        (says(None), "empty"),
        (says("I would rather not."), "not JSON"),
        (says('{"a":' * 100_000), "not JSON"),
        (says('{"a": [1, 1, 1', "length"), "token limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_names_its_fault(reply, cause):
    with LlmServer(reply) as server, pytest.raises(LlmError, match=cause):
        ask(server.url)


@pytest.mark.parametrize("reply", [hangs, streams(b" ", 0.02)], ids=["silent", "dripping"])
def test_the_time_out_covers_the_whole_reply(reply):
    with LlmServer(reply) as server, pytest.raises(LlmError, match=r"no reply within 0\.3 s"):
        ask(server.url, llm_timeout=0.3)


def test_a_dead_server():
    with socket.socket() as deaf, pytest.raises(LlmError, match="cannot connect"):
        deaf.bind(("127.0.0.1", 0))
        ask(f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_neither_a_redirect_nor_a_proxy_diverts_a_local_request(monkeypatch):
    with LlmServer(says({})) as other, LlmServer(raw(b"", 307, Location=other.url)) as server:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(LlmError, match="HTTP 307"):
            ask(server.url)
    assert other.requests == []


@pytest.mark.parametrize(("status", "key"), [(401, KEY), (500, KEY), (200, f"{KEY}\nmore")])
def test_the_key_is_sent_and_never_shown(status, key, monkeypatch, caplog):
    monkeypatch.setenv("MY_KEY", key)
    caplog.set_level(logging.DEBUG)
    with LlmServer(raw({"error": f"bad key {KEY}"}, status)) as server, pytest.raises(LlmError) as caught:
        ask(server.url, llm_key_variable="MY_KEY")
    assert KEY not in f"{caught.value} {caplog.text}"
    assert [r["headers"]["Authorization"] for r in server.requests] == [f"Bearer {KEY}"] * (key == KEY)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("llm_url", "localhost:8080", "of the form"),
        ("llm_url", "http://localhost:port", "of the form"),
        ("llm_url", f"http://me:{KEY}@localhost", "password"),
        ("llm_key_variable", KEY, "not the key"),
        ("llm_timeout", 0, "llm_timeout"),
        ("llm_mode", "guess", "'program' or 'choose'"),
    ],
)
def test_a_bad_setting_names_its_fault(name, value, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load_settings(overrides={f"grounding.{name}": value})
    assert KEY not in str(caught.value)
