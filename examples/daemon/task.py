#!/usr/bin/env python3
"""Gives a running `tenon daemon` one task in the current folder: task.py TASK [SESSION_ID]"""

import json
import os
import socket
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypedDict, cast


class Text(TypedDict):
    type: Literal["agent.text"]
    session_id: str
    delta: str


class ToolCall(TypedDict):
    type: Literal["agent.tool_call"]
    session_id: str
    tool: str
    input: dict[str, object]


class Done(TypedDict):
    type: Literal["agent.done"]
    session_id: str
    success: bool


class Problem(TypedDict):
    type: Literal["agent.error", "auth_error"]
    code: str
    message: str


# The events that this client uses. It passes over any other.
Event = Text | ToolCall | Done | Problem


class Daemon:
    def __init__(self) -> None:
        home = Path(os.environ.get("TENON_HOME") or Path.home() / ".tenon")
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(home / "daemon.sock"))
        self._lines = self._socket.makefile("rb")
        self.send(type="auth", token=os.environ.get("TENON_TOKEN") or (home / "daemon.token").read_text("utf-8"))
        answer = next(self.events())
        if answer["type"] == "auth_error":
            sys.exit(f"{answer['code']}: {answer['message']}")

    def send(self, **message: object) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def events(self) -> Iterator[Event]:
        while line := self._lines.readline():
            yield cast(Event, json.loads(line))
        raise ConnectionError("it closed the connection")


def run(task: str, session_id: str) -> bool:
    daemon = Daemon()
    daemon.send(type="agent.start", session_id=session_id, task=task, cwd=os.getcwd())
    for event in daemon.events():
        if event["type"] == "agent.text":
            print(event["delta"], end="", flush=True)
        elif event["type"] == "agent.tool_call":
            print(event["tool"], json.dumps(event["input"]), file=sys.stderr)
        elif event["type"] == "agent.done":
            print()
            return event["success"]
        elif event["type"] == "agent.error":
            print(f"{event['code']}: {event['message']}", file=sys.stderr)
            break
    return False


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        sys.exit(0 if run(sys.argv[1], sys.argv[2] if len(sys.argv) == 3 else uuid.uuid4().hex) else 1)
    except OSError as error:
        sys.exit(f"Cannot talk to the daemon ({error}). Is `tenon daemon` running?")
