"""A tool, a mode and a hook that work together."""

import re
from typing import Annotated, Literal

from tenon import Event, Info, Verdict, hook, mode, search, tool

MARKS = r"\b(TODO|FIXME|XXX)\b"
MAX_REVIEWS = 3


@tool(kind="search", title="Find TODO comments", effects=["read"])
def todos(
    path: Annotated[str, "The folder to look in."] = ".",
    mark: Annotated[Literal["TODO", "FIXME", "XXX"] | None, "Only those with this mark."] = None,
) -> str:
    """List the TODO, FIXME and XXX comments."""
    found = search.grep(path, rf"\b{mark}\b" if mark else MARKS, None, 200)
    lines = [f"{hit.path}:{hit.line}: {hit.text.strip()}" for hit in found.hits]
    return "\n".join(lines + ["[There are more.]"] * found.truncated) or "There are none."


@hook("after-tool", on=["edit", "write"])
def new_todo(event: Event) -> Verdict | None:
    """Reminds the model of a TODO that it has just written."""
    old, new = event["input"].get("old_string", ""), event["input"].get("new_string") or event["input"].get("content")
    if event["failed"] or len(re.findall(MARKS, new or "")) <= len(re.findall(MARKS, old)):
        return None
    return {"action": "note", "text": "You left a TODO. Do it now, or tell the user that it is open."}


tidy = mode(
    "tidy",
    "Works off the TODO comments",
    instructions="Resolve the TODO comments one by one, and remove each when it is done.",
    effects=["read"],
)


@tidy.review
def until_none_is_left(info: Info) -> str | None:
    if info["turn"]["reviews"] >= MAX_REVIEWS or not search.grep(".", MARKS, None, 1).hits:
        return None
    return f"These are still open:\n{todos()}"
