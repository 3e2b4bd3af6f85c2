"""Options and set-up that many commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worker.cli.terminal import print_json, say, warn

if TYPE_CHECKING:
    from dispatch.model.deliveries import DeliveryView
    from worker.client import Client
    from worker.settings import Settings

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


def open_client() -> "Client":
    from worker.client import Client

    return Client(settings(), lambda message: warn(f"Warning: {message}"))


def given_text(text: str) -> str:
    from worker.local.files import read_text_file

    return read_text_file(Path(text), _LARGEST_INPUT, "The text").removesuffix("\n") if text == "-" else text


def report(delivery: "DeliveryView", sentence: str, as_json: bool) -> None:
    from worker.documents import delivery_document

    if as_json:
        print_json(delivery_document(delivery))
    else:
        say(sentence)
