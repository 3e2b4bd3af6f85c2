"""`sendlater token …`"""

from typing import Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.durations import parse_duration
from worker.cli.common import AsJson, HolderName, command_group, connect
from worker.cli.completion import holder_names
from worker.cli.terminal import print_json, print_table, say, warn
from worker.documents import timestamp, token_document

group = command_group("Let a holder, an operator or a program in over HTTP.")


@group.command()
def create(
    holder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="It reads and writes this holder's plans.", autocompletion=holder_names
        ),
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="It runs the fleet, and never sees a text.")
    ] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="It changes nothing.")] = False,
    expires: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 90d; else never.")] = None,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Who has it, for the audit.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it this once."""
    if operator == (holder is not None):
        raise BadInput("A token is one holder's or an operator's", "give either --holder NAME or --operator")
    lifetime = None if expires is None else parse_duration(expires)
    run, commands = connect()
    token, secret = run(commands.create_token(holder, read_only=read_only, lifetime=lifetime, label=label))
    if as_json:
        print_json(token_document(token, token.created_at) | {"token": secret})
    else:
        # Standard output has the token alone, for `TOKEN=$(…)`.
        warn(f"Made {token.id} for {token.holder or 'an operator'}. The token is shown only this once:")
        say(secret)


@group.command("list")
def list_tokens(holder: HolderName = None, as_json: AsJson = False) -> None:
    """List tokens, oldest first."""
    run, commands = connect()
    found, now = run(commands.tokens(holder)), run(commands.now())
    if as_json:
        print_json({"items": [token_document(token, now) for token in found]})
    elif found:
        rows = (
            (
                t.id,
                t.role,
                t.holder,
                "read" if t.read_only else "read, write",
                t.state(now),
                timestamp(t.expires_at),
                t.label,
            )
            for t in found
        )
        print_table(("id", "role", "holder", "may", "state", "expires", "label"), rows)
    else:
        say("There are no tokens; make one with 'sendlater token create'.")


@group.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="A token's id, or the token itself.")],
    as_json: AsJson = False,
) -> None:
    """Refuse a token from its next request on."""
    run, commands = connect()
    token = run(commands.revoke_token(token_id))
    if as_json:
        print_json(token_document(token, run(commands.now())))
    else:
        say(f"Revoked {token.id}.")
