"""What 500 skills add to start-up, to the first request's delay, and to its size."""

from statistics import median

from harness import World, report, world
from model import Request, Step
from wire import Text

SKILLS = 500
RUNS = 21


def add_skills(user: World) -> None:
    for index in range(SKILLS):
        folder = user.work / f".claude/skills/skill-{index}"
        folder.mkdir(parents=True)
        head = f"name: skill-{index}\ndescription: {'Use this when the task calls for it. ' * 5}"
        (folder / "SKILL.md").write_text(f"---\n{head}\n---\n" + "A line of the instructions.\n" * 150)


def first_request(user: World) -> tuple[float, int]:
    """The milliseconds from spawn to the model's first request, and its bytes."""
    seen: list[tuple[float, int]] = []

    def script(request: Request) -> list[Step]:
        seen.append((request.received, len(request.body)))
        return [Text("Done.")]

    user.server.script = script
    with user.editor() as client:
        client.prompt(client.new_session().value["sessionId"], "Go.").result(60)
        return (seen[0][0] - client.spawned) * 1000, seen[0][1]


def main() -> None:
    with world() as bare, world() as stocked:
        add_skills(stocked)
        bare.warm()
        stocked.warm()
        report("start-up added by 500 skills", stocked.start_ms() - bare.start_ms(), "ms", 20)
        pairs = [(first_request(bare), first_request(stocked)) for _ in range(RUNS)]
        report("delay added to the first request", median(more[0] - less[0] for less, more in pairs), "ms", 20)
        report("size added to the first request", (pairs[0][1][1] - pairs[0][0][1]) / 1000, "kB")


if __name__ == "__main__":
    main()
