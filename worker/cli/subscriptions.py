"""`sendlater subscription …`"""

from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.when.durations import parse_duration
from worker.cli.common import AsJson, command_group, connect, given_text
from worker.cli.completion import holder_names
from worker.cli.terminal import local_time, print_json, print_table, say
from worker.documents import subscription_document

if TYPE_CHECKING:
    from dispatch.model.subscriptions import Subscription

group = command_group("Have a webhook told whenever a delivery ends.")

Id = Annotated[str, typer.Argument(metavar="ID", help="A subscription's id, or any unambiguous ending.")]
OneHolder = Annotated[
    str | None,
    typer.Option("--holder", metavar="NAME", help="Only this holder; else all.", autocompletion=holder_names),
]
Secret = Annotated[
    str | None,
    typer.Option(metavar="whsec_…", help="The signing secret, or - for standard input. Made if left out."),
]


@group.command()
def add(
    url: Annotated[str, typer.Argument(metavar="URL")],
    secret: Secret = None,
    holder: OneHolder = None,
    as_json: AsJson = False,
) -> None:
    """Post an event to a Standard Webhooks receiver for each delivery that ends from now on."""
    run, commands = connect()
    chosen = _given_or_new(secret)
    added = run(commands.add_subscription(holder, url, chosen))
    sentence = f"{added.view.id} gets the events of {added.view.holder or 'all holders'} from now on."
    _answer(added, sentence, as_json, chosen if secret is None else None)


@group.command("list")
def list_subscriptions(holder: OneHolder = None, as_json: AsJson = False) -> None:
    """List the subscriptions, and how far behind each one is."""
    run, commands = connect()
    found = run(commands.subscriptions(holder))
    if as_json:
        print_json({"items": [subscription_document(each) for each in found]})
    elif found:
        print_table(("id", "holder", "state", "reason", "behind since", "missed", "url"), map(_row, found))
    else:
        say("There is no subscription; add one with 'sendlater subscription add URL'.")


@group.command()
def rotate(
    subscription_id: Id,
    secret: Secret = None,
    overlap: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the old secret signs too. 0s ends it now.")
    ] = "24h",
    holder: OneHolder = None,
    as_json: AsJson = False,
) -> None:
    """Change the signing secret."""
    run, commands = connect()
    chosen = _given_or_new(secret)
    rotated = run(commands.rotate_subscription(subscription_id, holder, chosen, parse_duration(overlap)))
    receiver = rotated.receiver
    until = local_time(receiver.old_secret_until) if receiver and receiver.old_secret else None
    old = f"the old one signs too until {until}" if until else "the old one signs nothing more"
    _answer(
        rotated,
        f"{rotated.view.id} has a new secret, and {old}.",
        as_json,
        chosen if secret is None else None,
    )


@group.command()
def resume(subscription_id: Id, holder: OneHolder = None, as_json: AsJson = False) -> None:
    """Go on pushing now, from the first event that the receiver has not taken."""
    run, commands = connect()
    resumed = run(commands.resume_subscription(subscription_id, holder))
    since = local_time(resumed.view.behind_since)
    owed = f", and gets the events since {since}" if since else ""
    _answer(resumed, f"{resumed.view.id} is active{owed}.", as_json)


@group.command()
def remove(subscription_id: Id, holder: OneHolder = None, as_json: AsJson = False) -> None:
    """Stop pushing for good, and erase the address and the secret."""
    run, commands = connect()
    removed = run(commands.remove_subscription(subscription_id, holder))
    _answer(removed, f"{removed.view.id} is removed.", as_json)


def _given_or_new(secret: str | None) -> str:
    from dispatch.model.channels import new_webhook_secret

    return new_webhook_secret() if secret is None else given_text(secret).strip()


def _row(subscription: "Subscription") -> tuple[object, ...]:
    view, url = subscription.view, subscription.receiver and subscription.receiver.shown_url
    whose = view.holder or "(all)"
    return view.id, whose, view.state, view.reason, local_time(view.behind_since), view.missed, url


def _answer(
    subscription: "Subscription", sentence: str, as_json: bool, new_secret: str | None = None
) -> None:
    if as_json:
        print_json(subscription_document(subscription, new_secret))
        return
    say(sentence)
    if new_secret:
        say(f"Give the receiver this secret, which is shown only once: {new_secret}")
