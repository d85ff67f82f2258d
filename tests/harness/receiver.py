"""A webhook receiver on loopback, which answers as a test tells it to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.calls.append(Call(self.path, headers, body, time.time()))
        answer = self.server.script.pop(0) if self.server.script else self.server.usual
        answer(self) if callable(answer) else self.reply(answer)

    do_GET = do_POST

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives the answers in `script` first, then `usual`. An answer is a status, or a function of the handler."""

    request_queue_size = 64

    def __init__(self, usual=204, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.script, self.usual, self.closing = [], [], usual, threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        """The sender hangs up on answers that are too slow or too long."""

    def types(self):
        return [call.json["type"] for call in self.calls]


def reply(status, body=b"", **headers):
    return lambda handler: handler.reply(status, body, **headers)


def hang(handler):
    handler.server.closing.wait()
    handler.close_connection = True


def hang_up(handler):
    handler.close_connection = True


def slowly(seconds):
    def answer(handler):
        handler.server.closing.wait(seconds)
        handler.reply(204)

    return answer


def endless(start, more, pause=0):
    def answer(handler):
        handler.wfile.write(start)
        while not handler.server.closing.wait(pause):
            handler.wfile.write(more)
        handler.close_connection = True

    return answer
