"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, NoReturn

import typer

from dispatch.errors import SendlaterError
from worker.cli import change as changing
from worker.cli import channels, deliveries, drafts, holders, pins, saved, series
from worker.cli import enrol as enrolling
from worker.cli import imports as importing
from worker.cli import report as reporting
from worker.cli import run as running
from worker.cli import schedule as scheduling
from worker.cli import status as operations
from worker.cli import upkeep as care
from worker.cli.common import command_group
from worker.cli.terminal import warn

app = command_group("Sends Arkret scheduled messages on time and once, while their owners' apps are closed.")
for group in (
    running.commands,
    scheduling.commands,
    importing.commands,
    changing.commands,
    deliveries.commands,
    operations.commands,
    reporting.commands,
    care.commands,
    enrolling.commands,
):
    app.add_typer(group)
app.add_typer(holders.commands, name="holder")
app.add_typer(channels.commands, name="channel")
app.add_typer(series.commands, name="series")
app.add_typer(drafts.commands, name="draft")
app.add_typer(saved.commands, name="saved")
app.add_typer(pins.commands, name="pin")
app.add_typer(care.keys, name="keys")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sendlater {version('sendlater')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@cache
def _command() -> Callable[..., object]:
    return typer.main.get_command(app)


def run(arguments: list[str]) -> int:
    """Run one command, and answer its exit status."""
    try:
        status = _command()(arguments or ["--help"], prog_name="sendlater", standalone_mode=False)
    except SendlaterError as error:
        warn(f"{str(error).removesuffix('.')}.")
        return error.exit_status
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "sendlater")
        warn(f"{' '.join(error.format_message().split()).rstrip('.')}; see '{command} --help'.")
        return 2
    except (typer.Abort, KeyboardInterrupt):
        return 130
    except Exception as error:
        if os.environ.get("SENDLATER_LOG_LEVEL", "").lower() == "debug":
            raise
        warn(
            f"An unexpected {type(error).__name__} stopped the command; SENDLATER_LOG_LEVEL=debug shows where."
        )
        return 1
    return status if isinstance(status, int) else 0


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))
