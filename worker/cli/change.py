"""Commands that change a delivery. Repeating one that already took effect succeeds."""

from typing import Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.times import describe, parse_when
from worker.cli.common import (
    WHEN,
    AsJson,
    DeliveryId,
    HolderName,
    Zone,
    command_group,
    connect,
    given_text,
    report,
)

group = command_group()


@group.command()
def cancel(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Cancel a delivery, and delete its plan. Exits 3 if it is too late."""
    run, commands = connect()
    delivery = run(commands.cancel(run(commands.find(delivery_id, holder))))
    report(delivery, f"Cancelled {delivery.id}.", as_json)


@group.command()
def edit(
    delivery_id: DeliveryId,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="The new text or note, or - for standard input."),
    ] = None,
    at: Annotated[str | None, WHEN] = None,
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Change a plan's text or time. Exits 3 if it is too late."""
    from dispatch.commands.change import Edit

    if text is None and at is None:
        raise BadInput("There is nothing to change", "give --text, --at or both")
    run, commands = connect()
    found = run(commands.find(delivery_id, holder))
    text, zone, now = (
        text and given_text(text),
        run(commands.holder(found.holder)).zone(tz),
        run(commands.now()),
    )
    delivery = run(commands.edit(found, Edit(text, None if at is None else parse_when(at, now, zone))))
    report(delivery, f"Edited {delivery.id}, due {describe(delivery.due_at, now, zone)}.", as_json)


@group.command("send-now")
def send_now(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Make a plan due at once."""
    run, commands = connect()
    delivery = run(commands.send_now(run(commands.find(delivery_id, holder))))
    report(delivery, f"{delivery.id} is {'sent' if delivery.state == 'sent' else 'due now'}.", as_json)


@group.command()
def retry(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Try a failed, expired, unknown or waiting delivery again. What was frozen keeps its bytes."""
    run, commands = connect()
    delivery = run(commands.retry(run(commands.find(delivery_id, holder))))
    report(delivery, f"{delivery.id} is {delivery.state}.", as_json)


@group.command()
def abandon(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Stop retrying a frozen delivery."""
    run, commands = connect()
    delivery = run(commands.abandon(run(commands.find(delivery_id, holder))))
    report(delivery, f"Abandoned {delivery.id}, which is now {delivery.state}.", as_json)
