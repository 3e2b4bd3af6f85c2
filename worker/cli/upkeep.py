"""Commands that look after stored data."""

from typing import Annotated

import typer

from worker.cli.common import AsJson, HolderName, command_group, open_client
from worker.cli.terminal import local_time, print_json, print_table, say

commands = command_group()


@commands.command()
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
    from dispatch.duties.prune import DELIVERIES_PER_BATCH
    from dispatch.when.durations import parse_duration

    client = open_client()
    keep_bodies = client.settings.keep_bodies if bodies is None else parse_duration(bodies)
    keep_attempts = client.settings.keep_attempts if attempts is None else parse_duration(attempts)
    batches = [client.store.prune(keep_bodies, keep_attempts, DELIVERIES_PER_BATCH)]
    while batches[-1].has_more:
        batches.append(client.store.prune(keep_bodies, keep_attempts, DELIVERIES_PER_BATCH))
    counts = {
        "bodies": sum(batch.bodies for batch in batches),
        "attempts": sum(batch.attempts for batch in batches),
        "draft_copies": sum(batch.draft_copies for batch in batches),
    }
    if as_json:
        print_json(counts)
    else:
        say(f"Bodies erased: {counts['bodies']}. Attempt records deleted: {counts['attempts']}.")
        if counts["draft_copies"]:
            say(f"Expired copies of drafts erased: {counts['draft_copies']}.")


@commands.command()
def audit(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List who wrote or changed plans by command, latest first."""
    from worker.documents import audit_document

    client = open_client()
    found = client.views.audit(client.holder_filter(holder), limit)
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
