"""Renders a model reply as server-sent events. Each dialect yields an opening, one piece per block, and an ending."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4


class Text(NamedTuple):
    deltas: str | list[str]


class Reasoning(NamedTuple):
    deltas: str | list[str]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] | str  # a string is sent as is, so it may be malformed
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:24]}")


Block = Text | Reasoning | ToolCall


def _deltas(block: Block) -> list[str]:
    if isinstance(block, ToolCall):
        return [block.arguments if isinstance(block.arguments, str) else json.dumps(block.arguments)]
    return [block.deltas] if isinstance(block.deltas, str) else block.deltas


def _event(kind: str, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def chat(blocks: list[Block]) -> Iterator[str]:
    head = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion.chunk", "created": 1, "model": "bench"}

    def chunk(delta: dict[str, Any], finish: str | None = None, **extra: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({**head, 'choices': [choice], **extra})}\n\n"

    yield chunk({"role": "assistant"})
    calls = 0
    for block in blocks:
        if isinstance(block, ToolCall):
            function = {"name": block.name, "arguments": _deltas(block)[0]}
            yield chunk({"tool_calls": [{"index": calls, "id": block.id, "type": "function", "function": function}]})
            calls += 1
        else:
            key = "content" if isinstance(block, Text) else "reasoning_content"
            yield "".join(chunk({key: delta}) for delta in _deltas(block))
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    yield chunk({}, "tool_calls" if calls else "stop", usage=usage) + "data: [DONE]\n\n"


def responses(blocks: list[Block]) -> Iterator[str]:
    head = {"id": f"resp_{uuid4().hex}", "object": "response", "created_at": 1, "model": "bench"}
    yield _event("response.created", response={**head, "status": "in_progress", "output": []})
    output: list[dict[str, Any]] = []
    empty: dict[str, Any]
    full: dict[str, Any]
    for index, block in enumerate(blocks):
        whole, item_id = "".join(_deltas(block)), f"item_{uuid4().hex}"
        if isinstance(block, ToolCall):
            kind, item = "function_call_arguments", {"type": "function_call", "call_id": block.id, "name": block.name}
            empty, full = {"arguments": ""}, {"arguments": whole}
        elif isinstance(block, Text):
            kind, item = "output_text", {"type": "message", "role": "assistant"}
            empty, full = {"content": []}, {"content": [{"type": "output_text", "text": whole, "annotations": []}]}
        else:
            kind, item = "reasoning_summary_text", {"type": "reasoning"}
            empty, full = {"summary": []}, {"summary": [{"type": "summary_text", "text": whole}]}
        at = {"item_id": item_id, "output_index": index, "summary_index" if "summary" in full else "content_index": 0}
        output.append({"id": item_id, "status": "completed", **item, **full})
        yield (
            _event("response.output_item.added", output_index=index, item={"id": item_id, **item, **empty})
            + "".join(_event(f"response.{kind}.delta", delta=delta, **at) for delta in _deltas(block))
            + _event("response.output_item.done", output_index=index, item=output[-1])
        )
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield _event("response.completed", response={**head, "status": "completed", "output": output, "usage": usage})


def messages(blocks: list[Block]) -> Iterator[str]:
    head = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "bench", "content": []}
    yield _event("message_start", message={**head, "usage": {"input_tokens": 100, "output_tokens": 1}})
    for index, block in enumerate(blocks):
        if isinstance(block, ToolCall):
            start = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": _deltas(block)[0]}]
        else:
            key = "text" if isinstance(block, Text) else "thinking"
            start, deltas = {"type": key, key: ""}, [{"type": f"{key}_delta", key: d} for d in _deltas(block)]
            deltas += [{"type": "signature_delta", "signature": "bench"}] if key == "thinking" else []
        yield (
            _event("content_block_start", index=index, content_block=start)
            + "".join(_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            + _event("content_block_stop", index=index)
        )
    reason = "tool_use" if any(isinstance(block, ToolCall) for block in blocks) else "end_turn"
    yield _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 10}) + _event("message_stop")


DIALECTS = {"chat/completions": chat, "responses": responses, "messages": messages}
