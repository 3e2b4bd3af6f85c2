"""Commands for saved items."""

from typing import Annotated

import typer

from dispatch.errors import BadInput
from worker.cli.common import AsJson, HolderName, Target, command_group, connect, given_text
from worker.cli.echo import name_of, names_of
from worker.cli.terminal import local_time, print_json, print_table, say
from worker.documents import saved_document

group = command_group("Saved items: private collections, shared with the holder's apps.")

Collection = Annotated[str, typer.Option(metavar="TITLE", help="The collection, in any letter case.")]
# The reference app's built-in one.
_DEFAULT_COLLECTION = "Saved"


@group.command()
def add(
    target: Target,
    collection: Collection = _DEFAULT_COLLECTION,
    note: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="A private note, or - for standard input. An empty one clears it."),
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Save something in a collection, or change its note."""
    run, commands = connect()
    owner = run(commands.holder(holder))
    # An empty input is more likely a broken pipeline than a wish to lose the note.
    if note == "-" and not (note := given_text(note)).strip():
        raise BadInput("The note on standard input is empty", "to clear a note, give --note ''")
    item = run(commands.save(owner, collection, target, note))
    if as_json:
        print_json(saved_document(owner.name, item))
    else:
        say(f"Saved {name_of(run, commands, owner, item.target_ref)} in '{item.title}'.")


@group.command("list")
def list_items(
    collection: Annotated[str | None, typer.Option(metavar="TITLE", help="Only this collection.")] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List the holder's saved items, by collection."""
    run, commands = connect()
    owner = run(commands.holder(holder))
    found = run(commands.list_saved(owner, collection))
    if as_json:
        print_json(
            {
                "items": [saved_document(owner.name, item) for item in found.items],
                "unreadable": found.unreadable,
            }
        )
    elif found.items:
        names = names_of(run, commands, owner, [item.target_ref for item in found.items])
        zone = run(commands.zone(owner.name))
        rows = (
            (i.title, names[i.target_ref], local_time(i.updated_hlc.written_at, zone), i.note)
            for i in found.items
        )
        print_table(("collection", "target", "saved", "note"), rows)
    else:
        say("There are no saved items to show.")


@group.command()
def remove(
    target: Target,
    collection: Collection = _DEFAULT_COLLECTION,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Take something out of one collection."""
    run, commands = connect()
    owner = run(commands.holder(holder))
    target, was_there = run(commands.unsave(owner, collection, target))
    if as_json:
        print_json(
            {"holder": owner.name, "collection": collection, "target_ref": target, "removed": was_there}
        )
    elif was_there:
        say(f"Removed {name_of(run, commands, owner, target)} from '{collection}'.")
    else:
        say(f"It was not in '{collection}'; 'sendlater saved list' shows every collection.")
