"""What the single-purpose benchmarks share. Importing it also makes `client`, `model` and `system` importable."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from client import Client
from model import ModelServer, Request, Step
from wire import Text, ToolCall

REPOSITORY = Path(__file__).resolve().parents[3]
TENON = os.path.abspath(shutil.which(os.environ.get("TENON_BIN", "tenon")) or sys.exit("set TENON_BIN"))


@dataclass
class World:
    """A throwaway user with a workspace, and a scripted model."""

    root: Path
    server: ModelServer

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def home(self) -> Path:
        return self.root / "user/.tenon"

    def env(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root / "user"),
            "TMPDIR": str(self.root / "temp"),
            "TENON_MODEL": "openai-compatible/bench",
            "OPENAI_COMPATIBLE_BASE_URL": f"{self.server.url}/v1",
        }

    @contextmanager
    def editor(self, env: Mapping[str, str] | None = None) -> Iterator[Client]:
        """`tenon acp`, initialized."""
        with Client([TENON, "acp"], self.work, self.env() | dict(env or {})) as client:
            client.initialize()
            yield client

    def warm(self) -> None:
        """Fills the compile cache, so that no compiling in the background competes with what is timed."""
        with self.editor() as client:
            calls = [ToolCall("read", {"path": "."}), ToolCall("bash", {"command": "true"})]
            self.round_trips(client, client.new_session().value["sessionId"], calls)

    def start_ms(self, runs: int = 21) -> float:
        """The median time from spawn to the answer to session/new."""

        def once() -> float:
            with self.editor() as client:
                return (client.new_session().at - client.spawned) * 1000

        return median(once() for _ in range(runs))

    def round_trips(self, client: Client, session: str, calls: Sequence[ToolCall]) -> list[float]:
        """Has the model make `calls` one by one. For each, the milliseconds until the request with its result."""
        steps: list[Step] = [*calls, Text("Done.")]
        times: list[Request] = []

        def script(request: Request) -> Sequence[Step]:
            if times:
                times[-1].body = b""
            times.append(request)
            return [steps[len(times) - 1]]

        self.server.script = script
        client.updates.clear()
        client.prompt(session, "Go.").result(3600)
        done = [u for u in client.updates_of("tool_call_update") if u.value.get("status") == "completed"]
        if len(done) != len(calls):
            sys.exit(f"only {len(done)} of {len(calls)} calls completed: {client.updates[-3:]}")
        return [(after.received - (before.sent or 0)) * 1000 for before, after in zip(times, times[1:], strict=False)]


@contextmanager
def world() -> Iterator[World]:
    with tempfile.TemporaryDirectory(prefix="tenon-bench-") as folder, ModelServer() as server:
        root = Path(folder).resolve()
        for name in ("work", "temp", "user/.tenon"):
            (root / name).mkdir(parents=True)
        yield World(root, server)


def median_ms(work: Callable[[], object], runs: int = 21) -> float:
    def once() -> float:
        start = time.monotonic()
        work()
        return (time.monotonic() - start) * 1000

    return median(once() for _ in range(runs))


def report(metric: str, value: float, unit: str, goal: float | None = None) -> None:
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"{metric}: {figure} {unit}" + (f" (goal under {goal:g})" if goal is not None else ""), flush=True)
