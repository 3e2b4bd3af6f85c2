"""The command that moves everything to another database."""

from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from dispatch.errors import BadInput
from worker.cli.common import AsJson, command_group, settings
from worker.cli.terminal import print_json, print_table, progress_bar, say

group = command_group()


@group.command("copy-database")
def copy_database(
    to: Annotated[
        str | None, typer.Option(metavar="URL", help="An empty database: postgresql://... or sqlite:///FILE.")
    ] = None,
    unmark: Annotated[
        bool, typer.Option("--unmark", help="Put this database back in use. Its copy must never run again.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Move everything to an empty database of either kind, and close this one."""
    from worker.storage import has_database

    if (to is not None) == unmark:
        raise BadInput("It takes either --to or --unmark", "see 'sendlater copy-database --help'")
    if not has_database(settings()):
        raise BadInput(
            f"There is no database in {settings().home}", "set SENDLATER_HOME or SENDLATER_DATABASE_URL"
        )
    if to is None:
        _unmark(as_json)
    else:
        _copy(to, as_json)


def _copy(url: str, as_json: bool) -> None:
    from persistence.db.database import Database
    from persistence.moving.copy import copy_database
    from worker.storage import connect, key_file

    with (
        closing(connect(settings())) as source,
        closing(Database(url, given_as="--to")) as target,
    ):
        tallies = copy_database(source, target, partial(progress_bar, "Copying"))
    if as_json:
        tables = {
            name: {"rows": each.rows, "digest": f"{each.digest:064x}"} for name, each in tallies.items()
        }
        print_json({"from": source.name, "to": target.name, "tables": tables})
        return
    print_table(("table", "rows"), ((name, each.rows) for name, each in tallies.items() if each.rows))
    say(f"Everything is now in {target.name}, with equal counts and digests.")
    key = (
        "keep the master key"
        if settings().master_key
        else f"set SENDLATER_MASTER_KEY_FILE={key_file(settings())}"
    )
    say(f"Set SENDLATER_DATABASE_URL to it and {key}.")
    say(
        f"{source.name} is closed. To go back before the copy has run, use 'sendlater copy-database --unmark'."
    )


def _unmark(as_json: bool) -> None:
    from persistence.moving.copy import unmark
    from worker.storage import connect

    with closing(connect(settings())) as database:
        mark = unmark(database)
    if as_json:
        print_json({"database": database.name, "was_copied_to": mark and mark.target})
    elif mark:
        say(f"{database.name} is open again. Never run its copy at {mark.target}: delete that now.")
    else:
        say(f"{database.name} was not marked as moved.")
