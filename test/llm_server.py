"""A chat endpoint on loopback that replies as a test tells it to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def raw(body, status=200, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def reply(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)

    return reply


def says(content, finish_reason="stop"):
    content = json.dumps(content) if isinstance(content, dict) else content
    return raw({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


def hangs(handler):
    handler.server.closing.wait()


def hangs_up(handler):
    handler.connection.close()


def streams(chunk, pause):
    def reply(handler):
        handler.send_response(200)
        handler.end_headers()
        while not handler.server.closing.wait(pause):
            handler.wfile.write(chunk)

    return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        with suppress(OSError):
            server.replies[min(len(server.requests), len(server.replies)) - 1](self)

    def log_message(self, *_):
        pass


class LlmServer(ThreadingHTTPServer):
    """Gives `replies` in turn, and then the last one again."""

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests, self.closing = replies, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
