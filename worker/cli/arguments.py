"""Slips in a command's arguments that the parser passes over, or reports without a way out."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dispatch.errors import BadInput
from dispatch.when.durations import quote

_OPTION_NAME = re.compile(r"--[a-z][\w-]*|-[a-z]", re.IGNORECASE)


def repeated_options(root: Any, arguments: Sequence[str]) -> list[str]:
    """A warning for each option that takes one value and is given several times."""
    values: dict[str, list[str]] = {}
    for name, option, value in _options(root, arguments):
        if option is not None and value is not None and not option.multiple:
            values.setdefault(name, []).append(value)
    return [
        f"{name} is given {len(given)} times; only the last{_shown(name, given[-1], arguments[0])} is used."
        for name, given in values.items()
        if len(given) > 1
    ]


def text_taken_for_an_option(root: Any, arguments: Sequence[str]) -> BadInput | None:
    for name, option, _ in _options(root, arguments):
        if option is None and name != "--help":
            if _OPTION_NAME.fullmatch(name):
                return None
            return BadInput(
                f"{quote(name)} begins with a hyphen, so it is taken for an option",
                "if it is a text, put the options first, then --, and then the text",
            )
    return None


def _options(command: Any, arguments: Sequence[str]) -> Iterator[tuple[str, Any, str | None]]:
    """Each option as it was typed, what the command declares of it if anything, and its value."""
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            return
        if argument == "-" or not argument.startswith("-"):
            command = getattr(command, "commands", {}).get(argument, command)
            continue
        name, equals, value = argument.partition("=")
        option = next((param for param in command.params if name in param.opts), None)
        if option is None or option.is_flag:
            yield name, option, None
        else:
            yield name, option, value if equals else next(rest, None)


def _shown(name: str, value: str, command: str) -> str:
    may_be_secret = command == "channel" or "secret" in name or "token" in name or "://" in value
    return "" if may_be_secret else f", {quote(value)},"
