"""Commands that say how the fleet is doing."""

from dataclasses import asdict
from typing import Annotated

import typer

from dispatch.when.durations import HOUR, format_duration
from worker.cli.common import AsJson, command_group, connect, settings
from worker.cli.terminal import print_json, print_table
from worker.documents import station_document, status_document

group = command_group()

_MOST_STATIONS = 5


@group.command()
def status(as_json: AsJson = False) -> None:
    """Show the fleet on one screen."""
    run, commands = connect()
    vitals, activity = run(commands.vitals()), run(commands.activity(24 * HOUR))
    stations = run(commands.stations())
    document = status_document(vitals, activity)
    if as_json:
        print_json(document | {"stations": list(map(station_document, stations))})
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
            *(("Paused", f"{what}, since {relative(at, '')}") for what, at in vitals.pauses.named()),
            *([("Overdue and held", vitals.held_by_pauses)] if vitals.pauses else []),
            (
                "Last tick",
                relative(vitals.last_tick_at, "never: start 'sendlater run', or beat and a worker"),
            ),
            (
                "Overdue since",
                relative(
                    vitals.first_due_at if document["oldest_due_at"] else None,
                    "nothing else is overdue" if vitals.held_by_pauses else "nothing is overdue",
                ),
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
            *(
                ("Station down", f"{each.url} ({each.down_reason}), since {relative(each.down_since, '')}")
                for each in stations[:_MOST_STATIONS]
                if not each.is_up
            ),
            *(
                (
                    "Station behind",
                    f"{each.url}: {each.overdue} overdue, since {relative(each.oldest_due_at, '')}",
                )
                for each in stations[:_MOST_STATIONS]
                if each.behind_since
            ),
        ),
    )


@group.command()
def doctor(
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check what sendlater depends on, and say how to mend it. Exits 1 if a check fails."""
    from worker.cli.doctor import Health, examine

    findings = examine(settings())
    if as_json:
        print_json({"items": [asdict(finding) for finding in findings]})
    else:
        rows = ((f.health, f.check, f"{f.found}; {f.mend}" if f.mend else f.found) for f in findings)
        print_table(None, rows)
    passing = (Health.OK,) if strict else (Health.OK, Health.WARNING)
    if any(finding.health not in passing for finding in findings):
        raise typer.Exit(1)
