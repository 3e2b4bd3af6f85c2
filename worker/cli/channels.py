"""`sendlater channel …`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dispatch.errors import SendlaterError
from worker.cli.common import AsJson, HolderName, command_group, connect, given_text
from worker.cli.terminal import print_json, say
from worker.documents import channel_document
from worker.local.files import read_text_file

if TYPE_CHECKING:
    from dispatch.model.channels import Channel

group = command_group("Choose how a holder's reminders and notices reach them.")
kinds = command_group("Set the holder's one channel, replacing any other.")
group.add_typer(kinds, name="set")

Reveal = Annotated[bool, typer.Option("--reveal", help="Let a reminder carry its target and note.")]


@kinds.command()
def webhook(
    url: Annotated[str, typer.Argument(metavar="URL")],
    secret: Annotated[
        str | None,
        typer.Option(
            metavar="whsec_…", help="The signing secret, or - for standard input. Made if left out."
        ),
    ] = None,
    reveal: Reveal = False,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Post to a Standard Webhooks receiver."""
    from dispatch.model.channels import new_webhook_secret

    made = new_webhook_secret() if secret is None else None
    channel = _checked("webhook", url=url, secret=made or (given_text(secret or "").strip()), reveal=reveal)
    _save(holder, channel, as_json, made)


@kinds.command()
def push(
    gateway_url: Annotated[str, typer.Argument(metavar="GATEWAY_URL")],
    gateway_id: Annotated[str, typer.Option(metavar="ID", help="The gateway's service id.")],
    service_id: Annotated[str, typer.Option(metavar="ID", help="Your notification service's id.")],
    key_id: Annotated[str, typer.Option(metavar="DID_URL", help="Its signing key's DID URL.")],
    key_file: Annotated[
        Path, typer.Option(metavar="FILE", help="Holds that key's Ed25519 seed, in base64url.")
    ],
    target: Annotated[str, typer.Option(metavar="ID", help="The holder's push target: ak:pseudonym:push:…")],
    device: Annotated[list[str], typer.Option(metavar="ID", help="A device to wake. May be repeated.")],
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Wake the holder's devices by Arkret's blind push. Needs a service key."""
    channel = _checked(
        "push",
        gateway_url=gateway_url,
        gateway_id=gateway_id,
        service_id=service_id,
        key_id=key_id,
        key=read_text_file(key_file, 4096, "The service key").strip(),
        target=target,
        devices=device,
    )
    _save(holder, channel, as_json)


@kinds.command()
def apprise(
    urls: Annotated[
        list[str], typer.Argument(metavar="URL...", help="Such as ntfys://HOST/TOPIC or mailtos://…")
    ],
    reveal: Reveal = False,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Send a sentence to a phone or a mailbox, through Apprise."""
    _save(holder, _checked("apprise", urls=urls, reveal=reveal), as_json)


@group.command("test")
def try_channel(holder: HolderName = None, as_json: AsJson = False) -> None:
    """Send one test wake-up now."""
    from dispatch.model.outcomes import Accepted

    run, commands = connect()
    owner = run(commands.holder(holder))
    outcome = run(commands.test_channel(owner))
    if as_json:
        print_json({"holder": owner.name, "result": outcome.result, "reason": outcome.reason})
    if not isinstance(outcome, Accepted):
        raise SendlaterError(
            f"The channel did not take the test ({outcome.reason})", "check its address and secret"
        )
    if not as_json:
        say(f"The channel of {owner.name} took the test.")


@group.command()
def clear(holder: HolderName = None, as_json: AsJson = False) -> None:
    """Remove the holder's channel."""
    _save(holder, None, as_json)


def _checked(kind: str, **members: Any) -> "Channel":
    from dispatch.model.channels import read_channel

    return read_channel({"type": kind, **members}, f"see 'sendlater channel set {kind} --help'")


def _save(name: str | None, channel: "Channel | None", as_json: bool, new_secret: str | None = None) -> None:
    run, commands = connect()
    holder = run(commands.holder_view(name))
    run(commands.set_channel(holder, channel))
    if as_json:
        print_json(channel_document(holder.name, channel, new_secret))
    elif channel is None:
        say(f"{holder.name} has no channel of their own now.")
    else:
        say(f"The channel of {holder.name} is now {channel.type}; try it with 'sendlater channel test'.")
        if new_secret:
            say(f"Give the receiver this secret, which is shown only once: {new_secret}")
