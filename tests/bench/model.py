"""A scripted model server on 127.0.0.1 that records every request. Times are time.monotonic()."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from wire import DIALECTS, Block, Text

MODELS = '{"object":"list","data":[{"id":"bench","object":"model","created":1,"owned_by":"bench"}]}'


class Delay(NamedTuple):
    seconds: float


class Hang:
    """Send nothing more until the agent hangs up. As the first step, not even headers."""


class Drop:
    """Close the connection without ending the stream. As the first step, before the headers."""


class HttpError(NamedTuple):  # an answer in place of the stream, so it must be the only step
    status: int
    headers: dict[str, str] = {}
    body: str = '{"type":"error","error":{"type":"api_error","message":"scripted error"}}'


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    received: float  # the whole body had arrived
    sent: float | None = None  # the reply, already rendered, started to go out
    finished: float | None = None  # the reply was over, or the agent hung up

    @property
    def json(self) -> Any:
        return json.loads(self.body)


Step = Block | Delay | Hang | Drop | HttpError


class ModelServer(ThreadingHTTPServer):
    """Serves until its `with` block ends. `script` may be replaced at any time."""

    def __init__(self, script: Callable[[Request], Sequence[Step]] = lambda _: [Text("ok")]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.url = script, f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: ModelServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(length := int(self.headers.get("content-length", 0)))
        if len(body) < length:
            raise ConnectionError("the agent hung up while sending")
        while "chunked" in self.headers.get("transfer-encoding", ""):
            size = int(self.rfile.readline().strip() or b"0", 16)
            body += self.rfile.read(size + 2)[:size]
            if not size:
                break
        now, route = time.monotonic(), self.path.partition("?")[0].removeprefix("/v1").strip("/")
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body, now)
        self.server.requests.append(request)
        with suppress(ConnectionError):
            if self.command == "POST" and route in DIALECTS:
                self._play(request, route, self.server.script(request))
            else:
                self._answer(*((200, MODELS) if route == "models" else (404, "{}")), {})
        request.finished = time.monotonic()

    do_GET = do_HEAD = do_POST

    def _answer(self, status: int, body: str, headers: dict[str, str]) -> None:
        fields = {"content-type": "application/json", "content-length": len(body.encode()), **headers}
        head = f"HTTP/1.1 {status} Scripted\r\n" + "".join(f"{k}: {v}\r\n" for k, v in fields.items())
        self.wfile.write(f"{head}\r\n{'' if self.command == 'HEAD' else body}".encode())

    def _play(self, request: Request, route: str, steps: Sequence[Step]) -> None:
        if steps and isinstance(error := steps[0], HttpError):
            request.sent = time.monotonic()
            return self._answer(error.status, error.body, error.headers)
        rendered = DIALECTS[route]([step for step in steps if isinstance(step, Block)])
        opening, *pieces, ending = (b"%x\r\n%s\r\n" % (len(p), p.encode()) if p else b"" for p in rendered)
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n" + opening
        out = b""  # everything between two pauses leaves in one write
        for step in [*steps, None]:
            if isinstance(step, Block):
                out, head = out + head + pieces.pop(0), b""
                continue
            if step is None:
                out += head + ending + b"0\r\n\r\n"
            if out:
                request.sent = request.sent or time.monotonic()
                self.wfile.write(out)
                out = b""
            if isinstance(step, Delay):
                time.sleep(step.seconds)
            elif step is not None:
                self.close_connection = True
                if isinstance(step, Hang):
                    self.rfile.read()
                return
