"""Commands for drafts."""

import unicodedata
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput
from dispatch.protocol.drafts import FIELD_SLOT, Draft, Place, field_slot
from dispatch.when.durations import parse_duration
from dispatch.when.times import parse_when
from worker.cli.common import (
    WHEN,
    AsJson,
    HolderName,
    Run,
    Zone,
    command_group,
    connect,
    given_text,
    preview,
    print_warning,
    strand_option,
)
from worker.cli.completion import strand_names
from worker.cli.echo import echo, name_of, names_of
from worker.cli.terminal import local_time, print_json, print_table, say
from worker.documents import draft_document, place_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.commands.drafts import DraftView
    from dispatch.model.holders import Holder

group = command_group("Drafts, shared with the holder's apps.")

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help="What it is for: a Strand's name, or any id.", autocompletion=strand_names
    ),
]
Field = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="A Strand's field, such as metadata.title, instead of a message."),
]
Keep = Annotated[str, typer.Option(metavar="DURATION", help="The draft expires after this long.")]
_KEEP = "30d"


@group.command("set")
def set_draft(
    target: Target,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - for standard input.")],
    field: Field = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The message is Markdown.")] = False,
    keep: Keep = _KEEP,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Write a draft. The text that it replaces is kept as a copy."""
    if markdown and field is not None:
        raise BadInput("Only a message can be Markdown", "leave out --markdown or --field")
    place, keep_for = _place(target, field), _keep_for(keep)
    run, commands = connect()
    owner, text = run(commands.holder(holder)), given_text(text)
    view = run(commands.set_draft(owner, place, text, markdown, keep_for))
    _report_written(run, commands, owner, view, "Saved the draft", as_json)


@group.command()
def show(target: Target, field: Field = None, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Show a draft, and the copies of the texts that lost to it."""
    place = _place(target, field)
    run, commands = connect()
    owner = run(commands.holder(holder))
    view = run(commands.show_draft(owner, place))
    if as_json:
        print_json(draft_document(owner, view))
        return
    zone = run(commands.zone(owner.name))
    if view.draft is None:
        say("There is no draft to show, but these copies remain.")
    else:
        _print_version("Draft", view.draft, owner, zone)
    for copy in view.copies:
        say()
        _print_version(f"Copy {copy.number}", copy.draft, owner, zone)


@group.command("list")
def list_drafts(holder: HolderName = None, as_json: AsJson = False) -> None:
    """List the holder's drafts, latest first."""
    run, commands = connect()
    owner = run(commands.holder(holder))
    found = run(commands.list_drafts(owner))
    if as_json:
        print_json(
            {"items": [draft_document(owner, view) for view in found.items], "unreadable": found.unreadable}
        )
    elif found.items:
        names = names_of(
            run, commands, owner, [view.draft.place.target_ref for view in found.items if view.draft]
        )
        zone = run(commands.zone(owner.name))
        rows = (
            (
                names[d.place.target_ref],
                d.place.slot,
                local_time(d.expires_at, zone),
                len(view.copies),
                preview(d.text),
            )
            for view in found.items
            if (d := view.draft)
        )
        print_table(("target", "slot", "expires", "copies", "text"), rows)
    else:
        say("There are no drafts to show.")


@group.command()
def restore(
    copy: Annotated[
        int, typer.Argument(metavar="COPY", min=1, max=2**63 - 1, help="A number from 'draft show'.")
    ],
    keep: Keep = _KEEP,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Make a copy the draft again. The text that it replaces becomes a copy."""
    keep_for = _keep_for(keep)
    run, commands = connect()
    owner = run(commands.holder(holder))
    view = run(commands.restore_draft(owner, copy, keep_for))
    _report_written(run, commands, owner, view, f"Restored copy {copy}", as_json)


@group.command()
def discard(target: Target, field: Field = None, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Delete a draft and its copies for good."""
    place = _place(target, field)
    run, commands = connect()
    owner = run(commands.holder(holder))
    target, was_there = run(commands.discard_draft(owner, place))
    if as_json:
        print_json({**place_document(owner, Place(target, place.slot)), "discarded": was_there})
    else:
        name = name_of(run, commands, owner, target)
        say(f"Discarded the draft for {name}, and its copies." if was_there else "There was no such draft.")


@group.command()
def schedule(
    target: Target,
    at: Annotated[str, WHEN],
    tz: Zone = None,
    strand: Annotated[str | None, strand_option("Where to send it, if not to the target.")] = None,
    reply_to: Annotated[str | None, typer.Option(metavar="ID", help="The message that it answers.")] = None,
    realm: Annotated[str | None, typer.Option(metavar="ID", help="The Strand's Realm.")] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Schedule a draft's text as a message, and delete the draft."""
    from dispatch.commands.schedule import NewMessage

    if strand is None and target.startswith("ak:") and not target.startswith("ak:strand:"):
        raise BadInput("The target is not a Strand", "say where to send the draft with --strand")
    run, commands = connect()
    owner = run(commands.holder(holder))
    zone, now = owner.zone(tz), run(commands.now())
    envelope = NewMessage(
        "",
        target if strand is None else strand,
        parse_when(at, now, zone, print_warning),
        reply_to=reply_to,
        realm_id=realm,
    )
    delivery = run(commands.schedule_draft(owner, target, envelope))
    echo(run, commands, delivery, as_json, "Scheduled {it} for {due}.", now, zone)


def _place(target: str, field: str | None) -> Place:
    if field is None:
        return Place(target)
    # Only its digest is stored, so a slot from 'draft list' has to do in place of a path.
    if FIELD_SLOT.fullmatch(field):
        return Place(target, field)
    if not (field.isprintable() and all(name and name == name.strip() for name in field.split("."))):
        raise BadInput("A field's path is names joined by dots", "write one like 'metadata.title'")
    return Place(target, field_slot(unicodedata.normalize("NFC", field)))


def _keep_for(keep: str) -> int:
    if (duration := parse_duration(keep)) < 1000:
        raise BadInput("With --keep under a second the draft would be gone at once", "give 1s or more")
    return duration


def _report_written(
    run: Run, commands: "Commands", owner: "Holder", view: "DraftView", deed: str, as_json: bool
) -> None:
    assert view.draft is not None
    if as_json:
        print_json(draft_document(owner, view))
        return
    name, zone = name_of(run, commands, owner, view.draft.place.target_ref), run(commands.zone(owner.name))
    say(f"{deed} for {name}; it expires {local_time(view.draft.expires_at, zone)}.")
    if view.copies:
        say(f"Earlier texts kept: {len(view.copies)}; 'sendlater draft show' has them.")


def _print_version(heading: str, draft: Draft, owner: "Holder", zone: tzinfo) -> None:
    where = "here" if draft.origin_device_id == owner.bundle.device_id else "on another device"
    written = f"written {where} {local_time(draft.updated_hlc.written_at, zone)}"
    say(f"{heading}, {written}, expires {local_time(draft.expires_at, zone)}:")
    # Indented, so that no text can pass for a heading.
    for line in ("(not text; --json shows its content)" if draft.text is None else draft.text).split("\n"):
        say(f"    {line}")
