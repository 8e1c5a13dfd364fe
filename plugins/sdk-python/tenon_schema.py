"""Makes the JSON Schema of a tool's arguments from its function's type hints."""

import inspect
from collections.abc import Callable, Collection, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Schema = dict[str, Any]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def of_parameters(function: Callable[..., object]) -> Schema:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name in parameters.keys() - hints.keys():
        raise TypeError(f"{function.__name__}: give the parameter {name} a type hint")
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return _record({name: hints[name] for name in parameters}, required)


def _record(fields: Mapping[str, Any], required: Collection[str]) -> Schema:
    properties = {name: _of(hint) for name, hint in fields.items()}
    return {"type": "object", "properties": properties, "required": sorted(required), "additionalProperties": False}


def _of(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        description = " ".join(note for note in arguments[1:] if isinstance(note, str))
        return _of(arguments[0]) | ({"description": description} if description else {})
    if origin in (Union, UnionType):
        # An optional argument is simply left out; the host drops a null.
        choices = [_of(choice) for choice in arguments if choice is not NoneType]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    if origin is Literal:
        return _of(type(arguments[0])) | {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _of(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _of(arguments[1])}
    if is_typeddict(hint):
        notes = get_type_hints(hint, include_extras=True).items()
        bare = get_type_hints(hint)
        fields = {name: noted if get_origin(noted) is Annotated else bare[name] for name, noted in notes}
        return _record(fields, hint.__required_keys__)
    if hint is Any:
        return {}
    if hint in _PLAIN:
        return {"type": _PLAIN[hint]}
    raise TypeError(f"{hint} has no form in JSON: use str, int, float, bool, list, dict, Literal or a TypedDict")
