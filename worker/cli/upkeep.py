"""Commands that look after stored data."""

from typing import Annotated

import typer

from dispatch.when.durations import parse_duration
from worker.cli.common import AsJson, HolderName, command_group, connect, settings
from worker.cli.terminal import local_time, print_json, print_table, say
from worker.documents import audit_document

group = command_group()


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
        print_json(counts)
    else:
        say(f"Bodies erased: {counts['bodies']}. Attempt records deleted: {counts['attempts']}.")
        if counts["draft_copies"]:
            say(f"Expired copies of drafts erased: {counts['draft_copies']}.")


@group.command()
def audit(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List who wrote or changed plans by command, latest first."""
    run, commands = connect()
    found = run(commands.audit(holder, limit))
    if as_json:
        print_json({"items": [audit_document(entry) for entry in found]})
    elif found:
        print_table(
            ("when", "who", "holder", "command", "id", "outcome"),
            (
                (
                    local_time(e.at),
                    e.actor,
                    e.holder,
                    e.command,
                    e.delivery_id,
                    "done" if e.confirmed else "unknown",
                )
                for e in found
            ),
        )
    else:
        say("No plan has been written or changed by command.")
