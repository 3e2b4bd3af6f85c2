"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from itertools import takewhile
from typing import Annotated, NoReturn

import typer

from dispatch.errors import BadInput, SendlaterError
from worker.cli import (
    agenda,
    bulk,
    change,
    channels,
    deliveries,
    drafts,
    enrol,
    forecast,
    holders,
    imports,
    keys,
    moving,
    pausing,
    pins,
    report,
    roles,
    sandbox,
    saved,
    schedule,
    series,
    series_changes,
    status,
    subscriptions,
    tokens,
    upkeep,
)
from worker.cli.arguments import repeated_options, text_taken_for_an_option
from worker.cli.common import command_group, open_until_exit, print_warning
from worker.cli.terminal import output, print_error
from worker.exits import exit_status

app = command_group(
    "Sends Arkret scheduled messages on time and once, while their owners' apps are closed.", completes=True
)
for module in (
    sandbox,
    roles,
    schedule,
    imports,
    agenda,
    change,
    deliveries,
    status,
    forecast,
    report,
    upkeep,
    enrol,
):
    app.add_typer(module.group)
for module in (bulk, pausing, moving):
    app.add_typer(module.group)
series.group.add_typer(series_changes.group)
_GROUPS = {
    "holder": holders,
    "channel": channels,
    "subscription": subscriptions,
    "series": series,
    "draft": drafts,
    "saved": saved,
    "pin": pins,
    "keys": keys,
    "token": tokens,
}
for name, module in _GROUPS.items():
    app.add_typer(module.group, name=name)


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
    """Run one command, and return its exit status."""
    output.has_json = False
    try:
        for warning in repeated_options(_command(), arguments):
            print_warning(warning)
        with open_until_exit:
            answer = _command()(arguments or ["--help"], prog_name="sendlater", standalone_mode=False)
        return answer if isinstance(answer, int) else 0
    except (typer.Abort, KeyboardInterrupt):
        return 130
    except SendlaterError as error:
        failure = error
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "sendlater")
        cause = " ".join(error.format_message().split()).rstrip(".")
        failure = text_taken_for_an_option(_command(), arguments) or BadInput(
            cause, f"see '{command} --help'"
        )
    except Exception as error:
        if os.environ.get("SENDLATER_LOG_LEVEL", "").lower() == "debug":
            raise
        cause = f"An unexpected {type(error).__name__} stopped the command"
        failure = SendlaterError(cause, "SENDLATER_LOG_LEVEL=debug shows where", code="internal_error")
    # Read from the arguments, since they may be what could not be parsed.
    print_error(failure, as_json="--json" in takewhile(lambda given: given != "--", arguments))
    return exit_status(failure)


def main() -> NoReturn:
    # Collecting the libraries' objects, as they load and again at the exit, would take a fifth of a command's time.
    gc.set_threshold(20_000, 20, 20)
    exit_code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(exit_code)
