"""The daemon: the time from agent.start to the first text, and 1,000 sessions at once on one connection."""

import json
import re
import resource
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from harness import TENON, World, report, world
from model import Delay, Request, Step
from wire import Text, ToolCall

SESSIONS, PIECES = 1000, 10
Event = dict[str, Any]


class Connection:
    def __init__(self, home: Path, pid: int) -> None:
        self.pid, self._socket = pid, socket.socket(socket.AF_UNIX)
        self._socket.settimeout(300)
        self._socket.connect(str(home / "daemon.sock"))
        self._lines = self._socket.makefile("rb")
        self.send(type="auth", token=(home / "daemon.token").read_text())
        self.until("auth_ok")

    def send(self, **message: str) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def until(self, kind: str) -> list[Event]:
        events = [json.loads(self._lines.readline())]
        while events[-1]["type"] != kind:
            events.append(json.loads(self._lines.readline()))
        return events


@contextmanager
def daemon(place: World) -> Iterator[Connection]:
    """With the limit on open files that users have, and its plugins loaded."""
    command = ["sh", "-c", 'ulimit -Sn 1024 && exec "$0" daemon', TENON]
    with subprocess.Popen(command, cwd=place.work, env=place.env(), stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr and b"Listening" in process.stderr.readline()
            connection = Connection(place.home, process.pid)
            calls = [("read", {"path": "."}), ("bash", {"command": "true"}), ("web_fetch", {"url": "none://"})]
            steps: list[Step] = [*(ToolCall(*call) for call in calls), ToolCall("skill", {"name": "none"}), Text("ok")]
            place.server.script = lambda _: [steps.pop(0)]
            connection.send(type="agent.start", session_id=f"warm-{process.pid}", task="Go.")
            connection.until("agent.done")
            yield connection
        finally:
            process.terminate()


def first_text_ms(connection: Connection, session: str) -> float:
    start = time.monotonic()
    connection.send(type="agent.start", session_id=session, task="Go.")
    connection.until("agent.text")
    elapsed = time.monotonic() - start
    connection.until("agent.done")
    return elapsed * 1000


def words(session: str, part: str) -> list[str]:
    return [f"{session}.{part}.{piece} " for piece in range(PIECES)]


def is_whole(session: str, events: list[Event]) -> bool:
    def show(event: Event) -> str:
        found = re.findall(r"<s\d+>", event.get("output", ""))
        return str(event.get("delta") or f"[{event['type']}{''.join(found)}{event.get('success', '')}]")

    before, after = ("".join(words(session, part)) for part in ("before", "after"))
    tool = f"[agent.tool_call][agent.tool_result<{session}>True]"
    return "".join(map(show, events)) == f"[agent.started]{before}{tool}{after}[agent.doneTrue]"


def crowd(place: World, connection: Connection) -> None:
    # No request is answered until every session has made its own, so all are at work at once.
    all_at_work = threading.Barrier(SESSIONS, timeout=280)

    def script(request: Request) -> Sequence[Step]:
        messages, request.body = request.json["messages"], b""
        session, has_read = messages[1]["content"], messages[-1]["role"] == "tool"
        all_at_work.wait()
        stream = (s for word in words(session, "after" if has_read else "before") for s in (Text(word), Delay(0.05)))
        return [*stream] if has_read else [*stream, ToolCall("read", {"path": session})]

    def start_all() -> None:
        for session in sessions:
            connection.send(type="agent.start", session_id=session, task=session)

    sessions, place.server.script = [f"s{number}" for number in range(SESSIONS)], script
    for session in sessions:
        (place.work / session).write_text(f"<{session}>\n")
    start, by_session = time.monotonic(), defaultdict(list)
    threading.Thread(target=start_all, daemon=True).start()
    for event in (event for _ in sessions for event in connection.until("agent.done")):
        by_session[event["session_id"]].append(event)
    report("time for 1,000 sessions", time.monotonic() - start, "s")

    peak_kb = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{connection.pid}/status").read_text())[0]
    report("peak memory with 1,000 sessions", int(peak_kb) * 1024 / 1e6, "MB", 300)
    broken = [session for session in sessions if not is_whole(session, by_session[session])]
    report("sessions with an event lost, crossed or out of order", len(broken), "of 1,000", 1)
    if broken:
        sys.exit(f"for example: {by_session[broken[0]]}")


def main() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with world() as place:
        place.server.socket.listen(2 * SESSIONS)
        # The first daemon compiles the plugins, which is no part of the second one's peak memory.
        with daemon(place) as connection:
            place.server.script = lambda _: [Text("ok")]
            times = [first_text_ms(connection, f"quick-{number}") for number in range(201)]
            report("start to first text, median", median(times), "ms", 5)
        with daemon(place) as connection:
            crowd(place, connection)


if __name__ == "__main__":
    main()
