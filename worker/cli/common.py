"""Options and set-up that many commands share."""

from collections.abc import Coroutine
from contextlib import ExitStack, closing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar

import typer

from dispatch.errors import word
from worker.cli.completion import holder_names, strand_names
from worker.cli.terminal import warn
from worker.local.files import read_text_file

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from worker.settings import Settings

T = TypeVar("T")

# Closed when the running command ends.
open_until_exit = ExitStack()

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
HolderName = Annotated[
    str | None,
    typer.Option(
        "--holder", metavar="NAME", help="The holder, if there are several.", autocompletion=holder_names
    ),
]
DeliveryId = Annotated[str, typer.Argument(metavar="ID", help="A delivery's id, or any unambiguous ending.")]
Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="The id of a message or the like, or a Strand's name.",
        autocompletion=strand_names,
    ),
]
Reveal = Annotated[
    bool, typer.Option("--reveal", help="Show the text and the conversation too. It is audited.")
]
Mentions = Annotated[
    list[str] | None,
    typer.Option(
        "--mention", metavar="PERSON", help="A member's handle, name or principal id. May be repeated."
    ),
]
WHEN = typer.Option(
    metavar="WHEN", help="'tomorrow 9am', 'mon 14:30', '2027-03-01 09:00', 'in 90s' or RFC 3339."
)
Zone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Such as Europe/Paris; else the holder's, else this machine's."),
]

# Several times what a Station stores, so that the exact limit is the one that is reported.
_LARGEST_INPUT = 256 * 1024
_NAME_COLUMN = 40


def strand_option(about: str) -> Any:
    return typer.Option("--strand", metavar="STRAND", help=about, autocompletion=strand_names)


def command_group(about: str | None = None, completes: bool = False) -> typer.Typer:
    return typer.Typer(
        help=about, add_completion=completes, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def settings(keeps_running: bool = False) -> "Settings":
    from worker.logs import configure_logs
    from worker.settings import load_settings

    loaded = load_settings()
    # A command says what happened in its own words.
    level = loaded.log_level if keeps_running or loaded.log_level == "debug" else "error"
    configure_logs(loaded.log_format, level, when_needed=not keeps_running)
    return loaded


class Run(Protocol):
    def __call__(self, command: Coroutine[Any, Any, T], /) -> T: ...


def connect() -> tuple[Run, "Commands"]:
    """The commands, and the function that waits for one."""
    from worker.client import Client

    client = open_until_exit.enter_context(closing(Client(settings(), print_warning)))
    return client.run, client.commands


def print_warning(message: str) -> None:
    warn(f"Warning: {word(message)}")


def given_text(text: str) -> str:
    return read_text_file(Path(text), _LARGEST_INPUT, "The text").removesuffix("\n") if text == "-" else text


@lru_cache(maxsize=1024)
def short_name(name: str | None) -> str | None:
    """For a column. It is the end that tells one Strand's name, or one id, from another."""
    words = name and " ".join(name.split())
    if words and words.startswith("ak:"):
        return f"{words.split(':')[1][:10]} …{words[-8:]}"
    return f"…{words[1 - _NAME_COLUMN :]}" if words and len(words) > _NAME_COLUMN else words


def preview(text: str | None, length: int = 40) -> str | None:
    """On one line, and no longer than that."""
    words = text and " ".join(text.split())
    return f"{words[: length - 1]}…" if words and len(words) > length else words
