"""What tenon adds to an MCP call, and what five servers add to session/new."""

import json
import subprocess
import time
from statistics import median

from harness import World, median_ms, report, world

from wire import ToolCall

CALLS = 200
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
TOOLS = {"tools": [{"name": "t", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]}
SERVER = f"""while IFS= read -r line; do
  case $line in
    *'"initialize"'*) result='{json.dumps(GREETING)}' ;;
    *tools/list*) result='{json.dumps(TOOLS)}' ;;
    *tools/call*) result='{{"content":[{{"type":"text","text":"ok"}}]}}' ;;
    *) continue ;;
  esac
  id=${{line#*'"id":'}}
  echo '{{"jsonrpc":"2.0","id":'"${{id%%,*}}"',"result":'"$result"'}}'
done"""


def configure(here: World, servers: int) -> None:
    (here.work / "server.sh").write_text(SERVER)
    tables = (f"[mcp.s{n}]\ncommand = 'bash'\nargs = ['server.sh']\n" for n in range(servers))
    (here.home / "config.toml").write_text("".join(tables))


def server_alone_ms() -> float:
    params = {"_meta": {"progressToken": 1}, "name": "t", "arguments": {}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n"
    with subprocess.Popen(["bash", "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=-1) as server:

        def once() -> None:
            assert server.stdin and server.stdout
            server.stdin.write(request)
            server.stdin.flush()
            server.stdout.readline()

        return median_ms(once, CALLS)


def call_ms(here: World) -> tuple[float, float]:
    """From the card's opening to its closing, and from the model's reply to the next request."""
    configure(here, 1)
    with here.editor() as client:
        session = client.new_session().value["sessionId"]
        steps = here.round_trips(client, session, [ToolCall("mcp__s0__t", {"n": n}) for n in range(CALLS - 1)])
        opened = {update.value["toolCallId"]: update.at for update in client.updates_of("tool_call")}
        closed = [update for update in client.updates_of("tool_call_update") if update.value["status"] == "completed"]
    return median((update.at - opened[update.value["toolCallId"]]) * 1000 for update in closed), median(steps)


def new_session_ms(here: World, servers: int) -> float:
    configure(here, servers)
    with here.editor() as client:
        asked = time.monotonic()
        return (client.new_session().at - asked) * 1000


def main() -> None:
    with world() as here:
        here.warm()
        own, (card, step) = server_alone_ms(), call_ms(here)
        report("the server's own time", own, "ms")
        report("an MCP call adds", card - own, "ms", 1)
        report("a whole step with one, less the server's time", step - own, "ms")
        added = median(new_session_ms(here, 5) - new_session_ms(here, 0) for _ in range(41))
        report("five servers add to session/new", added, "ms", 2)


if __name__ == "__main__":
    main()
