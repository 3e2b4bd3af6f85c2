"""Commands that show deliveries."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.model.deliveries import DeliveryView, Kind
from dispatch.model.pages import position_of, split_page
from dispatch.model.pins import action_of
from dispatch.when.spans import read_span
from dispatch.when.times import describe
from worker.cli.common import (
    AsJson,
    DeliveryId,
    HolderName,
    Reveal,
    Zone,
    command_group,
    connect,
    preview,
    print_warning,
    short_name,
)
from worker.cli.filters import OfKind, OfReason, OfState, OfStation, OfStrand, Overdue, Since, Until
from worker.cli.terminal import local_time, print_json, print_table, say, say_indented, warn
from worker.documents import (
    delivery_document,
    history_document,
    pin_document,
    revealed_document,
    superseded_document,
    timestamp,
)

if TYPE_CHECKING:
    from dispatch.commands.reveal import Revealed
    from dispatch.model.history import History

group = command_group()


@group.command("list")
def list_deliveries(
    state: OfState = None,
    kind: OfKind = None,
    since: Since = None,
    until: Until = None,
    reason: OfReason = None,
    strand: OfStrand = None,
    station: OfStation = None,
    overdue: Overdue = False,
    oldest_first: Annotated[bool, typer.Option("--oldest-first", help="Earliest due first.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    after: Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from an earlier list.")] = None,
    reveal: Reveal = False,
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List deliveries, latest due first."""
    from dispatch.model.filters import DeliveryFilter

    run, commands = connect()
    zone, now = run(commands.zone(holder, tz)), run(commands.now())
    first, last = read_span(since, until, now, zone, print_warning)
    which = DeliveryFilter(
        holder=holder,
        state=state,
        kind=kind,
        since=first,
        until=last,
        reason=reason,
        strand=strand,
        station=station,
        overdue=overdue,
    )
    found = run(commands.deliveries(which, limit + 1, position_of(after), oldest_first))
    page, cursor = split_page(found, limit)
    revealed = run(commands.reveal_all(page)) if reveal else None
    if as_json:
        items = [delivery_document(delivery) for delivery in page]
        for item, shown in zip(items, revealed or (), strict=False):
            item |= revealed_document(shown)
        print_json({"items": items, "next_cursor": cursor})
        return
    ends = [
        f"{word} {describe(end, now, zone)}"
        for word, end in (("from", first), ("until", last))
        if end is not None
    ]
    if ends:
        warn(f"Due {' '.join(ends)}.")
    if not page:
        say("There are no such deliveries.")
        return
    _print_deliveries(page, zone, revealed)
    if cursor:
        warn(f"There are more; add --after {cursor}")


@group.command()
def show(
    delivery_id: DeliveryId,
    reveal: Reveal = False,
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Show one delivery, with its attempts and what it has waited on."""
    run, commands = connect()
    delivery = run(commands.find(delivery_id, holder))
    zone = run(commands.zone(delivery.holder, tz))
    document = delivery_document(delivery, run(commands.attempts(delivery)))
    history = run(commands.history(delivery))
    plan = run(commands.pin_plan(delivery)) if delivery.kind is Kind.PIN else None
    pins = run(commands.pins_of(delivery)) if delivery.kind is Kind.SEND else []
    superseded = [superseded_document(event) for event in run(commands.superseded(delivery))]
    revealed = run(commands.reveal(delivery)) if reveal else None
    if plan:
        document |= pin_document(plan)
    if as_json:
        document |= history_document(history)
        document |= revealed_document(revealed) if revealed else {}
        document |= {"superseded": superseded} if superseded else {}
        print_json(document | ({"pins": [delivery_document(pin) for pin in pins]} if pins else {}))
        return
    attempts = document.pop("attempts")
    rows = list((document | _history_rows(history) | (revealed_rows(revealed) if revealed else {})).items())
    rows.insert(list(document).index("due_at"), ("due", describe(delivery.due_at, run(commands.now()), zone)))
    print_table(None, rows)
    if revealed and revealed.content.text is not None:
        say()
        say_indented(revealed.content.text)
    if waits := history_document(history)["waits"]:
        say()
        print_table(("waited on", "first", "last", "times"), (list(wait.values()) for wait in waits))
    if attempts:
        say()
        print_table(
            ("attempt", "started", "finished", "result", "reason"), (list(a.values()) for a in attempts)
        )
    if superseded:
        say()
        print_table(
            ("superseded Event", "last attempt", "closed", "reason"), (list(e.values()) for e in superseded)
        )
    if pins:
        say()
        _print_deliveries(pins, zone)


def _history_rows(history: "History") -> dict[str, str]:
    rows = {
        "held": history.paused and f"its {history.paused} is paused",
        "behind": history.behind,
        "next_try_at": timestamp(history.next_try_at),
    }
    if notice := history.notice:
        rows |= {"type": notice.type, "about": notice.delivery_id, "because": notice.reason}
    return {name: value for name, value in rows.items() if value}


def revealed_rows(revealed: "Revealed") -> dict[str, str]:
    """All that there is to show but the text."""
    content = revealed.content
    rows = {
        "conversation": revealed.strand_name,
        "strand": content.strand,
        "target_ref": content.target_ref,
        "reply_to": content.reply_to,
        "mentions": ", ".join(content.mentions),
    }
    return {name: value for name, value in rows.items() if value}


def _print_deliveries(
    deliveries: list[DeliveryView], zone: tzinfo, revealed: "list[Revealed] | None" = None
) -> None:
    def kind(delivery: DeliveryView) -> str:
        return f"pin {action_of(delivery.id)}" if delivery.kind is Kind.PIN else delivery.kind

    headings = ["id ends in", "holder", "kind", "due", "state", "attempts", "reason"]
    rows: list[list[object]] = [
        [d.id[-12:], d.holder, kind(d), local_time(d.due_at, zone), d.state, d.attempt_count, d.reason]
        for d in deliveries
    ]
    if revealed is not None:
        headings += ["conversation", "text"]
        for row, shown in zip(rows, revealed, strict=True):
            row += [short_name(shown.strand_name), preview(shown.content.text, 60)]
    print_table(headings, rows)
