"""Commands for whoever runs sendlater."""

import typer

from worker.cli.common import AsJson, HolderName, command_group, open_client, settings
from worker.cli.terminal import local_time, print_json, print_table, say, warn

commands = command_group()
keys = command_group("Manage the master key that seals the database.")


@commands.command()
def sync(holder: HolderName = None, as_json: AsJson = False) -> None:
    """Read the holders' plans from their Stations now. Exits 1 if a read broke off."""
    from dispatch.holders import Coverage
    from worker.documents import checkpoint_document

    client = open_client()
    holders = (holder is None and client.views.holders()) or [client.holder_view(holder)]
    synced = list(zip(holders, client.sync(holders), strict=True))
    if as_json:
        print_json({"items": [{"holder": view.name, **checkpoint_document(done)} for view, done in synced]})
    else:
        print_table(
            ("holder", "coverage", "reason", "unreadable", "last synced"),
            (
                (
                    view.name,
                    done.coverage,
                    done.reason,
                    done.unreadable_count,
                    local_time(done.last_success_at),
                )
                for view, done in synced
            ),
        )
    if partial := [(view, done) for view, done in synced if done.coverage is Coverage.PARTIAL]:
        view, done = partial[0]
        others = f" and {len(partial) - 1} more" if len(partial) > 1 else ""
        warn(
            f"The plans of {view.name}{others} could not be read in full from {view.station_url} "
            f"({done.reason}); what was known is kept, so try again later."
        )
        raise typer.Exit(1)


@commands.command()
def migrate(as_json: AsJson = False) -> None:
    """Create or upgrade the database's schema."""
    from persistence import schema
    from worker.storage import connect

    database = connect(settings())
    found = schema.migrate(database)
    if as_json:
        print_json({"from": found, "to": schema.CURRENT_REVISION})
    else:
        done = "was already" if found == schema.CURRENT_REVISION else "is now"
        say(f"The schema at {database.name} {done} at revision {schema.CURRENT_REVISION}.")


@keys.command()
def generate(as_json: AsJson = False) -> None:
    """Print a new key for SENDLATER_MASTER_KEY."""
    from worker.storage import new_master_key

    if as_json:
        print_json({"master_key": new_master_key()})
    else:
        say(new_master_key())
