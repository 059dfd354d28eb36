"""A scripted Chat Completions server on loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, STALL, DRIP = object(), object(), object()
"""No answer; headers and no body; a stream of comments that never ends."""


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def stream(*events, end="data: [DONE]\n\n"):
    lines = [f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events]
    body = "".join([": still working\n\n", *lines, end])
    return Response(body, headers={"Content-Type": "text/event-stream"})


def piece(content=None, finish_reason=None, **delta):
    return {"choices": [{"delta": {"content": content, **delta}, "finish_reason": finish_reason}]}


def completion(text, finish_reason="stop", prompt_tokens=1000, **delta):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 100}
    pieces = piece(text[:3], **delta), piece(text[3:], finish_reason)
    return stream(*pieces, {"choices": [], "usage": usage})


def failure(status, message, code=None, retry_after=None):
    headers = {"Retry-After": retry_after} if retry_after else {}
    return Response({"error": {"message": message, "code": code}}, status, headers)


class Server(ThreadingHTTPServer):
    """`script` holds a reply's text, a Response or HANG for each request. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers, self.paths = [], [], [], []
        self.hanging, self.closing = threading.Event(), threading.Event()

    @property
    def conversations(self):
        return [[each["content"] for each in request["messages"]] for request in self.requests]

    @property
    def keys(self):
        return [headers["Authorization"].removeprefix("Bearer ") for headers in self.headers]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(self.headers)
        server.paths.append(self.path)
        step = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        with suppress(ConnectionError):
            if step is HANG:
                server.hanging.set()
                server.closing.wait()
            elif step in (STALL, DRIP):
                self._start(200, {"Content-Type": "text/event-stream"})
                while not server.closing.wait(0.05):
                    self.wfile.write(b": still working\n\n" * (step is DRIP))
            else:
                self._send(completion(step) if isinstance(step, str) else step)

    def _send(self, response):
        is_text = isinstance(response.body, str)
        body = (response.body if is_text else json.dumps(response.body)).encode()
        kind = "text/html" if is_text else "application/json"
        headers = {"Content-Type": kind, "Content-Length": len(body), **response.headers}
        self._start(response.status, headers)
        self.wfile.write(body)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
