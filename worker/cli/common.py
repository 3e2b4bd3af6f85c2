"""Options and set-up that many commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from worker.cli.terminal import warn

if TYPE_CHECKING:
    from worker.client import Client
    from worker.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
HolderName = Annotated[
    str | None, typer.Option("--holder", metavar="NAME", help="The holder, if there are several.")
]
DeliveryId = Annotated[str, typer.Argument(metavar="ID", help="A delivery's id, or any unambiguous ending.")]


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
