"""A scripted Chat Completions server on loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, STALL, DRIP = object(), object(), object()
"""No answer; headers and no body; a body that never ends."""


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    return Response({"choices": [choice], "usage": usage})


def failure(status, message, code=None, retry_after="0"):
    error = {"error": {"message": message, "code": code}}
    return Response(error, status, {"Retry-After": retry_after})


class Server(ThreadingHTTPServer):
    """`script` holds a reply's text, a Response or HANG for each request. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.keys, self.paths = [], [], [], []
        self.hanging, self.closing = threading.Event(), threading.Event()

    @property
    def conversations(self):
        return [[each["content"] for each in request["messages"]] for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.keys.append(self.headers["Authorization"])
        server.paths.append(self.path)
        step = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        if step is HANG:
            server.hanging.set()
            server.closing.wait()
            return
        if step in (STALL, DRIP):
            self.send_response(200)
            self.end_headers()
            with suppress(ConnectionError):
                while not server.closing.wait(0.05):
                    self.wfile.write(b" " * (step is DRIP))
            return
        response = completion(step) if isinstance(step, str) else step
        is_page = isinstance(response.body, str)
        body = (response.body if is_page else json.dumps(response.body)).encode()
        self.send_response(response.status)
        kind = "text/html" if is_page else "application/json"
        headers = {"Content-Type": kind, "Content-Length": len(body), **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
