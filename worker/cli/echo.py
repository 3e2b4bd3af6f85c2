"""Saying back what a command did: to which delivery, in which conversation, and for when."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING

from dispatch.model.deliveries import DeliveryView, Kind
from dispatch.when.times import describe
from worker.cli.common import Run
from worker.cli.terminal import print_json, say, say_lines
from worker.documents import delivery_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.commands.reveal import Revealed
    from dispatch.model.holders import Holder


def echo(
    run: Run,
    commands: "Commands",
    delivery: DeliveryView,
    as_json: bool,
    sentence: str,
    now: int,
    zone: tzinfo | None = None,
    **others: str,
) -> None:
    """In the sentence, `{it}` is the delivery with its conversation, and `{due}` is its time."""
    if as_json:
        print_json(delivery_document(delivery))
        return
    found, zone = run(commands.whereabouts(delivery)), zone or run(commands.zone(delivery.holder))
    it = delivery.id + place(delivery.kind, found)
    due = describe(delivery.due_at, now, zone)
    say_lines(line.format(it=it, due=due, **others) for line in sentence.splitlines())
    if not delivery.state.is_final:
        say_mentions(found)


def place(kind: Kind, found: "Revealed") -> str:
    """Such as ` in Home/General`, to follow an id. It is empty where there is nothing to name."""
    name = found.strand_name or (found.content.target_ref if kind is Kind.REMINDER else None)
    return f" {'about' if kind is Kind.REMINDER else 'in'} {name}" if name else ""


def name_of(run: Run, commands: "Commands", holder: "Holder", target_ref: str) -> str:
    return names_of(run, commands, holder, [target_ref])[target_ref]


def names_of(run: Run, commands: "Commands", holder: "Holder", target_refs: Sequence[str]) -> dict[str, str]:
    """A Strand by its name if that is known, and anything else by its id."""
    directory = run(commands.directory(holder, [ref for ref in target_refs if ref.startswith("ak:strand:")]))
    return {ref: directory.name_of(ref) for ref in target_refs}


def say_mentions(found: "Revealed") -> None:
    if found.content.mentions:
        say(f"It mentions {', '.join(found.content.mentions)}.")
