"""Commands that show deliveries."""

import re
from typing import Annotated

import typer

from dispatch.errors import BadInput
from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.pins import action_of
from worker.cli.common import AsJson, DeliveryId, HolderName, command_group, connect
from worker.cli.terminal import local_time, print_json, print_table, say, warn
from worker.documents import delivery_document, pin_document

group = command_group()


@group.command("list")
def list_deliveries(
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="Only this state.")] = None,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False, help="Only this kind.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    after: Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from an earlier list.")] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List deliveries, latest due first."""
    run, commands = connect()
    found = run(commands.deliveries(holder, state, kind, limit + 1, _position(after)))
    page = found[:limit]
    cursor = f"c{page[-1].due_at}.{page[-1].pk}" if len(found) > limit else None
    if as_json:
        print_json({"items": [delivery_document(delivery) for delivery in page], "next_cursor": cursor})
        return
    if not page:
        say("There are no such deliveries.")
        return
    _print_deliveries(page)
    if cursor:
        warn(f"There are more; add --after {cursor}")


@group.command()
def show(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Show one delivery, with its attempts."""
    run, commands = connect()
    delivery = run(commands.find(delivery_id, holder))
    document = delivery_document(delivery, run(commands.attempts(delivery)))
    plan = run(commands.pin_plan(delivery)) if delivery.kind is Kind.PIN else None
    pins = run(commands.pins_of(delivery)) if delivery.kind is Kind.SEND else []
    if plan:
        document |= pin_document(plan)
    if as_json:
        print_json(document | ({"pins": [delivery_document(pin) for pin in pins]} if pins else {}))
        return
    attempts = document.pop("attempts")
    print_table(None, document.items())
    if attempts:
        say()
        print_table(
            ("attempt", "started", "finished", "result", "reason"), (list(a.values()) for a in attempts)
        )
    if pins:
        say()
        _print_deliveries(pins)


def _print_deliveries(deliveries: list[DeliveryView]) -> None:
    def kind(delivery: DeliveryView) -> str:
        return f"pin {action_of(delivery.id)}" if delivery.kind is Kind.PIN else delivery.kind

    print_table(
        ("id ends in", "holder", "kind", "due", "state", "attempts", "reason"),
        (
            (d.id[-12:], d.holder, kind(d), local_time(d.due_at), d.state, d.attempt_count, d.reason)
            for d in deliveries
        ),
    )


def _position(cursor: str | None) -> tuple[int, int] | None:
    if cursor is None:
        return None
    if not (match := re.fullmatch(r"c(-?[0-9]{1,16})\.([0-9]{1,18})", cursor)):
        raise BadInput("The cursor is malformed", "pass --after the next_cursor of an earlier list")
    return int(match[1]), int(match[2])
