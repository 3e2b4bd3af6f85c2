"""Commands for whoever runs sendlater."""

from dataclasses import asdict

import typer

from dispatch.when.durations import HOUR, format_duration
from worker.cli.common import AsJson, HolderName, command_group, connect, settings
from worker.cli.terminal import local_time, print_json, print_table, say, warn
from worker.documents import checkpoint_document, status_document

group = command_group()


@group.command()
def sync(holder: HolderName = None, as_json: AsJson = False) -> None:
    """Read the holders' plans from their Stations now. Exits 1 if a read broke off."""
    from dispatch.model.holders import DAMAGE_REASONS, Coverage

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
def status(as_json: AsJson = False) -> None:
    """Show the fleet on one screen."""
    run, commands = connect()
    vitals, activity = run(commands.vitals()), run(commands.activity(24 * HOUR))
    document = status_document(vitals, activity)
    if as_json:
        print_json(document)
        return

    def relative(instant: int | None, otherwise: str) -> str:
        if instant is None:
            return otherwise
        span = format_duration(abs(instant - vitals.now))
        return f"in {span}" if instant > vitals.now else f"{span} ago"

    def counts(by_name: dict[str, int]) -> str:
        return ", ".join(f"{count} {name}" for name, count in by_name.items() if count) or "none"

    print_table(
        None,
        (
            (
                "Last tick",
                relative(vitals.last_tick_at, "never: start 'sendlater run', or beat and a worker"),
            ),
            (
                "Overdue since",
                relative(vitals.first_due_at if document["oldest_due_at"] else None, "nothing is overdue"),
            ),
            ("Next due", relative(activity.next_due_at, "nothing")),
            *((f"Waiting {kind}s", counts(states)) for kind, states in document["backlog"].items()),
            ("Due in the last 24 h", counts(document["last_24h"])),
            ("Holders", counts(document["holders"])),
            (
                "Sync coverage",
                counts({"not yet synced" if c == "none" else c: n for c, n in document["coverage"].items()}),
            ),
            ("Stalest sync", relative(vitals.oldest_sync_at, "none")),
            ("First grant expiry", relative(vitals.first_grant_expiry, "none")),
            ("Claims held", activity.claims),
            ("Stations held by a 429", activity.held_stations),
        ),
    )


@group.command()
def doctor(as_json: AsJson = False) -> None:
    """Check what sendlater depends on, and say how to mend it. Exits 1 if a check fails."""
    from worker.cli.doctor import Health, examine

    findings = examine(settings())
    if as_json:
        print_json({"items": [asdict(finding) for finding in findings]})
    else:
        rows = ((f.health, f.check, f"{f.found}; {f.mend}" if f.mend else f.found) for f in findings)
        print_table(None, rows)
    if any(finding.health is Health.FAILED for finding in findings):
        raise typer.Exit(1)
