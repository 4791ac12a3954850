"""An OpenAI-compatible server on loopback that answers as a test tells it to.

with MockServer(lambda request: {"echo": request.data}) as server:
    Endpoint(server.url, "mock")

The function gets a `Request` and returns the reply's text, a dict or list (sent as JSON text), or a `Reply`.
"""

import json
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Request:
    number: int  # from 1, in order of arrival
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict[str, Any]
    time: float

    @property
    def system(self) -> str:
        return self.body["messages"][0]["content"]

    @property
    def text(self) -> str:
        """The user message."""
        return self.body["messages"][-1]["content"]

    @property
    def data(self) -> Any:
        """The item that a judge was asked about."""
        return json.loads(self.text)


@dataclass
class Reply:
    content: Any = ""
    finish_reason: str | None = "stop"
    usage: dict[str, Any] | bool = True  # True: plausible counts. False: none.
    status: int = 200
    error: dict[str, Any] | None = None  # the body's "error", with another status
    message: dict[str, Any] = field(default_factory=dict)  # more fields, such as "refusal"
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None  # the whole body
    delay: float = 0
    trickle: float = 0  # seconds between the body's bytes
    hang_up: bool = False

    def body(self, request: Request) -> bytes:
        if self.raw is not None:
            return self.raw
        if self.status != 200:
            return json.dumps({"error": self.error or {"message": "mock failure"}}).encode()
        content = self.content
        if isinstance(content, dict | list):
            content = json.dumps(content, ensure_ascii=False)
        message = {"role": "assistant", "content": content, **self.message}
        body = {
            "object": "chat.completion",
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish_reason}],
        }
        counted = {
            "prompt_tokens": len(request.system + request.text),
            "completion_tokens": len(content or ""),
        }
        if self.usage:
            body["usage"] = counted if self.usage is True else self.usage
        return json.dumps(body).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "MockServer"

    def do_POST(self) -> None:
        body, server = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            request = Request(len(server.requests) + 1, self.path, headers, body, time.monotonic())
            server.requests.append(request)
            server.active += 1
            server.most_at_once = max(server.most_at_once, server.active)
        try:
            reply = server.answer(request)
            reply = reply if isinstance(reply, Reply) else Reply(reply)
            server.closing.wait(reply.delay)
        finally:
            with server.lock:
                server.active -= 1
        if reply.hang_up:
            self.close_connection = True
            return
        content = reply.body(request)
        try:
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            for piece in [bytes([byte]) for byte in content] if reply.trickle else [content]:
                self.wfile.write(piece)
                server.closing.wait(reply.trickle)
        except OSError:  # the client gave up
            self.close_connection = True

    def log_message(self, *arguments: Any) -> None:
        pass


class MockServer(ThreadingHTTPServer):
    """`url` is its base URL, `requests` what it has received, and `answer` may be replaced at any time."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, answer: Callable[[Request], Any] = lambda request: "A summary.") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Request] = []
        self.lock, self.closing, self.active, self.most_at_once = threading.Lock(), threading.Event(), 0, 0

    def __enter__(self) -> "MockServer":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
