"""An ACP v1 client that drives one agent process over stdio. Times are time.monotonic()."""

import itertools
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, cast

Json = dict[str, Any]


class Timed(NamedTuple):
    at: float
    value: Json


class AcpError(Exception):
    """A JSON-RPC error (`args[0]` is its object), or the agent's exit while a request was open."""


def allow_once(params: Json) -> Json:
    option = next(o for o in params["options"] if o["kind"] == "allow_once")
    return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}


class Client:
    """`handlers` maps an agent-to-client method, such as fs/read_text_file, to a function from params to result."""

    def __init__(
        self,
        command: list[str],
        cwd: Path,
        env: Mapping[str, str],
        stderr: IO[bytes] | None = None,
        handlers: Mapping[str, Callable[[Json], Any]] | None = None,
        timeout: float = 120,
    ) -> None:
        self.cwd, self.timeout = cwd, timeout
        self.handlers = {"session/request_permission": allow_once, **(handlers or {})}
        self.updates: list[Timed] = []  # the params of every session/update
        self.others: list[Json | bytes] = []  # other calls from the agent, and lines that were not JSON objects
        self._ids, self._lock, self._ended = itertools.count(1), threading.Lock(), False
        self._open: dict[int, Future[Timed]] = {}
        self._lines: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        self.spawned = time.monotonic()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self._stdin, self._stdout = self.process.stdin, cast(BufferedReader, self.process.stdout)
        for work in (self._pump, self._dispatch):
            threading.Thread(target=work, daemon=True).start()

    def send(self, message: Json) -> None:
        with self._lock, suppress(BrokenPipeError):
            self._stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._stdin.flush()

    def notify(self, method: str, params: Json) -> None:
        self.send({"method": method, "params": params})

    def start(self, method: str, params: Json) -> Future[Timed]:
        future: Future[Timed] = Future()
        self._open[number := next(self._ids)] = future
        if self._ended:
            raise AcpError("the agent has exited")
        self.send({"id": number, "method": method, "params": params})
        return future

    def request(self, method: str, params: Json) -> Timed:
        return self.start(method, params).result(self.timeout)

    def initialize(self, version: int = 1) -> Timed:
        fs = {f"{verb}TextFile": f"fs/{verb}_text_file" in self.handlers for verb in ("read", "write")}
        return self.request(
            "initialize",
            {
                "protocolVersion": version,
                "clientCapabilities": {"fs": fs},
                "clientInfo": {"name": "acpbench", "version": "1"},
            },
        )

    def new_session(self) -> Timed:
        return self.request("session/new", {"cwd": str(self.cwd), "mcpServers": []})

    def prompt(self, session: str, text: str) -> Future[Timed]:
        return self.start("session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": text}]})

    def updates_of(self, kind: str) -> list[Timed]:
        return [Timed(at, p["update"]) for at, p in self.updates if p["update"]["sessionUpdate"] == kind]

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        """Closes stdin, allows two seconds for a clean exit, then ends the agent's process group."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._stdin.close()
            self.process.wait(2)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _pump(self) -> None:
        """Only reads and stamps, so that parsing neither delays a timestamp nor blocks the agent's writes."""
        with self._stdout as pipe:
            while data := pipe.read1(1 << 20):
                self._lines.put((time.monotonic(), data if data.endswith(b"\n") else data + pipe.readline()))
        self._lines.put((0, b""))

    def _dispatch(self) -> None:
        for at, data in iter(self._lines.get, (0, b"")):
            for line in data.splitlines():
                try:
                    self._receive(at, json.loads(line))
                except (ValueError, LookupError, AttributeError):
                    self.others.append(line)
        self._ended = True
        while self._open:
            self._open.popitem()[1].set_exception(AcpError("the agent has exited"))

    def _receive(self, at: float, message: Json) -> None:
        if (method := message.get("method")) == "session/update":
            self.updates.append(Timed(at, message["params"]))
        elif method:
            self.others.append(message)
            if "id" in message:
                threading.Thread(target=self._answer, args=(message,), daemon=True).start()
        elif "error" in message:
            self._open.pop(message["id"]).set_exception(AcpError(message["error"]))
        else:
            self._open.pop(message["id"]).set_result(Timed(at, message.get("result") or {}))

    def _answer(self, call: Json) -> None:
        handler, unknown = self.handlers.get(call["method"]), {"code": -32601, "message": "Method not found"}
        try:
            reply = {"result": handler(call["params"])} if handler else {"error": unknown}
        except Exception as error:  # a failing handler is the agent's to deal with
            reply = {"error": {"code": -32603, "message": repr(error)}}
        self.send({"id": call["id"], **reply})
