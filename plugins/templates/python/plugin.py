from typing import Annotated

from tenon import Expansion, prompt, settings, skill, tool


@tool(title="Greet {name}")
def greet(name: Annotated[str, "Who to greet."]) -> str:
    """Greet someone by name."""
    return f"{settings()['greeting']}, {name}!"


@skill(hint="name")
def welcome(name: str) -> Expansion:
    """Welcome a newcomer to this project"""
    return prompt(f"Greet {name} with the greet tool, then say in two sentences what this project is.")
