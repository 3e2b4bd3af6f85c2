"""Options and set-up that many commands share."""

from collections.abc import Coroutine
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar

import typer

from dispatch.errors import word
from dispatch.model.deliveries import DeliveryView
from worker.cli.terminal import print_json, say, warn
from worker.documents import delivery_document
from worker.local.files import read_text_file

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from worker.settings import Settings

T = TypeVar("T")

# Closed when the running command ends.
open_until_exit = ExitStack()

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
HolderName = Annotated[
    str | None, typer.Option("--holder", metavar="NAME", help="The holder, if there are several.")
]
DeliveryId = Annotated[str, typer.Argument(metavar="ID", help="A delivery's id, or any unambiguous ending.")]
Target = Annotated[str, typer.Argument(metavar="TARGET", help="The id of a message, Strand or the like.")]
WHEN = typer.Option(
    metavar="WHEN", help="'tomorrow 9am', 'mon 14:30', '2027-03-01 09:00', 'in 90s' or RFC 3339."
)
Zone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Such as Europe/Paris; else the holder's, else this machine's."),
]

# Several times what a Station stores, so that the exact limit is the one that is reported.
_LARGEST_INPUT = 256 * 1024


def command_group(about: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=about, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def settings(keeps_running: bool = False) -> "Settings":
    from worker.logs import configure_logs
    from worker.settings import load_settings

    loaded = load_settings()
    # A command says what happened in its own words.
    configure_logs(
        loaded.log_format, loaded.log_level if keeps_running or loaded.log_level == "debug" else "error"
    )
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


def report(delivery: DeliveryView, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(delivery_document(delivery))
    else:
        say(sentence)
