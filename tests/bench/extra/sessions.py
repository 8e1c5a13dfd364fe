"""Loading a session of 200 tool calls, listing among 10,000 sessions, and memory while refusing a 300 MiB frame."""

import re
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from harness import World, median_ms, report, world

from wire import ToolCall


def load(user: World) -> None:
    for number in range(200):
        (user.work / f"{number}.txt").write_text(f"line of file {number}\n" * 40)
    (user.home / "config.toml").write_text("[limits]\nmax_steps = 1000\n")
    with user.editor() as client:
        session = client.new_session().value["sessionId"]
        user.round_trips(client, session, [ToolCall("read", {"path": f"{number}.txt"}) for number in range(200)])

    def once() -> float:
        with user.editor() as client:
            start = time.monotonic()
            loaded = client.request("session/load", {"sessionId": session, "cwd": str(user.work), "mcpServers": []})
            if len(client.updates_of("tool_call")) != 200:
                raise SystemExit("the replay is not whole")
            return (loaded.at - start) * 1000

    report("load 200 tool calls in a new process", median(once() for _ in range(21)), "ms", 10)


def listing(user: World) -> None:
    rows = ((f"{number:032x}", f"/projects/{number % 100}", f"Task {number}", number) for number in range(10_000))
    with closing(sqlite3.connect(user.home / "journal/sessions.db")) as journal, journal:
        journal.executemany("INSERT INTO sessions (id, cwd, title, updated_ms) VALUES (?, ?, ?, ?)", rows)
    with user.editor() as client:
        for name, params in (("all folders", {}), ("a folder with none, so all are passed over", {"cwd": "/none"})):
            report(
                f"list 10,000 sessions, {name}", median_ms(partial(client.request, "session/list", params)), "ms", 20
            )


def oversize(user: World) -> None:
    with user.editor() as client:
        client.notify("_large", {"text": "x" * (300 << 20)})
        client.request("session/list", {})
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{client.process.pid}/status").read_text())
        report("peak memory after a 300 MiB frame", int(peak[0]) / 1024, "MiB", 64)


if __name__ == "__main__":
    with world() as user:
        load(user)
        listing(user)
        oversize(user)
