"""Runs the command line in a rig, and reads what a holder's channel was sent."""

from dataclasses import replace

from dispatch.commands.names import LIFETIME
from dispatch.model.deliveries import Kind
from tests.support.waiting import wait_until

TARGET = "ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19"
OTHER_TARGET = "ak:message:" + "B" * 44
HOUR = 3600


def succeed(rig, *arguments):
    """The document of a command that has to succeed."""
    ran = rig.cli(*arguments, "--json")
    assert ran.status == 0, ran.err
    return ran.json


def refuse(rig, status, words, *arguments):
    ran = rig.cli(*arguments)
    assert (ran.status, ran.out) == (status, ""), ran.err
    assert words in said(ran)
    return ran


def said(ran):
    return " ".join(ran.err.split())


def send(rig, holder, text="hello", *options, at="in 1h"):
    arguments = ("--strand", holder.strand_id, "--at", at, "--holder", holder.name)
    return succeed(rig, "send", text, *arguments, *options)["id"]


def age_titles(rig):
    """Makes the only holder's stored titles too old to be relied on."""
    directory = rig.store.directory(holder_id := rig.views.holders()[0].id)
    aged = (replace(realm, read_at=realm.read_at - LIFETIME) for realm in directory.realms.values())
    rig.store.save_directory(holder_id, directory.with_realms(aged))


def use_webhook(rig, receiver, *options):
    succeed(rig, "channel", "set", "webhook", receiver.url, "--secret", receiver.secret, *options)


def push_command(box, holder, folder):
    service = box.add_push_service()
    (folder / "service.key").write_text(service["key"])
    return (
        *("channel", "set", "push", box.url, "--gateway-id", box.service_id),
        *("--service-id", service["service_id"], "--key-id", service["key_id"]),
        *("--key-file", folder / "service.key", "--target", holder.push_target_id),
        *("--device", holder.app.device_id),
    )


def heard(rig, receiver):
    """The type and data of what the receiver has accepted, once no notice is waiting."""
    wait_until(lambda: all(n.state.is_final for n in rig.deliveries(Kind.NOTICE)), what="the notices to go")
    return [(hook.json["type"], hook.json["data"]) for hook in receiver.received if hook.status == 204]
