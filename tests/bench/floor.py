"""A pseudo-agent that does the least a turn needs. Its times are the limit of the harness, not a target."""

import json
import os
import re
import socket
import sys

model = socket.create_connection(("127.0.0.1", int(os.environ["URL"].rpartition(":")[2])))
model.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
history, out = bytearray(b'{"tools":[{"name":"read"}],"messages":[""'), sys.stdout.buffer
CHUNK = (
    b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'
    b'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%s}}}}\n'
)


def turn(entry: object) -> None:
    history.extend(b"," + json.dumps(entry).encode())
    model.sendall(b"POST /v1/chat/completions HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s]}" % (len(history) + 2, history))
    reply = bytearray()
    while not reply.endswith(b"\r\n0\r\n\r\n"):
        reply += model.recv(1 << 20) or sys.exit("the model server hung up")
    if found := re.search(rb'"tool_calls": \[(.*)\]\}, "finish_reason"', reply):
        call = json.loads(found[1])
        with open(json.loads(call["function"]["arguments"])["path"]) as file:
            return turn([call["id"], file.name, file.read()])
    out.write(b"".join(CHUNK % text for text in re.findall(rb'"content": ("[^"]*")', reply)))


for message in map(json.loads, sys.stdin.buffer):
    if message["method"] == "session/prompt":
        turn(message["params"]["prompt"])
    result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    out.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode() + b"\n")
    out.flush()
