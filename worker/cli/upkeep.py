"""Commands that look after stored data."""

from typing import Annotated

import typer

from dispatch.when.durations import parse_duration
from worker.cli.common import AsJson, HolderName, command_group, connect, settings
from worker.cli.terminal import local_time, print_json, print_table, say, warn
from worker.documents import audit_document, checkpoint_document

group = command_group()


@group.command()
def sync(holder: HolderName = None, as_json: AsJson = False) -> None:
    """Read the holders' plans from their Stations now. Exits 1 if a read broke off."""
    from dispatch.model.holders import DAMAGE_REASONS, Coverage
    from dispatch.model.outcomes import DEVICE_REFUSALS
    from dispatch.station.answers import GRANT_REFUSALS

    run, commands = connect()
    holders = (holder is None and run(commands.holders())) or [run(commands.holder_view(holder))]
    synced = list(zip(holders, run(commands.sync(holders)), strict=True))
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
        way_out = "add the holder's bundle again" if done.reason in DAMAGE_REASONS else "try again later"
        if done.reason in GRANT_REFUSALS | DEVICE_REFUSALS:
            way_out = "see 'sendlater holder list --needs-action'"
        warn(
            f"The plans of {view.name}{others} could not be read in full from {view.station_url} "
            f"({done.reason}); what was known is kept, so {way_out}."
        )
        raise typer.Exit(1)


@group.command()
def migrate(as_json: AsJson = False) -> None:
    """Create or upgrade the database's schema."""
    from persistence import schema
    from worker.storage import connect as connect_to_database

    database = connect_to_database(settings())
    found = schema.migrate(database)
    if as_json:
        print_json({"from": found, "to": schema.CURRENT_REVISION})
    else:
        done = "was already" if found == schema.CURRENT_REVISION else "is now"
        say(f"The schema at {database.name} {done} at revision {schema.CURRENT_REVISION}.")


@group.command()
def prune(
    bodies: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Instead of SENDLATER_KEEP_BODIES.")
    ] = None,
    attempts: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Instead of SENDLATER_KEEP_ATTEMPTS.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Erase old deliveries' bodies and attempts now. Workers also do so by themselves."""
    run, commands = connect()
    loaded = settings()
    keep_bodies = loaded.keep_bodies if bodies is None else parse_duration(bodies)
    keep_attempts = loaded.keep_attempts if attempts is None else parse_duration(attempts)
    pruned = run(commands.prune(keep_bodies, keep_attempts))
    counts = {"bodies": pruned.bodies, "attempts": pruned.attempts, "draft_copies": pruned.draft_copies}
    if as_json:
        print_json(counts | {"events": pruned.events})
    else:
        say(f"Bodies erased: {counts['bodies']}. Attempt records deleted: {counts['attempts']}.")
        if counts["draft_copies"]:
            say(f"Expired copies of drafts erased: {counts['draft_copies']}.")
        if pruned.events:
            say(f"Outcome events deleted: {pruned.events}.")


@group.command()
def audit(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List who did what by command, latest first."""
    run, commands = connect()
    found = run(commands.audit(holder, limit))
    if as_json:
        print_json({"items": [audit_document(row) for row in found]})
    elif found:
        print_table(
            ("when", "who", "holder", "command", "about", "outcome"),
            (
                (
                    local_time(e.at),
                    e.actor,
                    e.holder,
                    e.command,
                    e.delivery_id or e.detail,
                    "done" if e.confirmed else "unknown",
                )
                for e in found
            ),
        )
    else:
        say("No plan has been written or changed by command.")
