"""A real fleet runs every path with marked text, and nothing private turns up where others can read."""

import base64
import socket
import threading
from contextlib import contextmanager

import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.model.groups import Standing
from dispatch.protocol.encoding import from_b64u
from sandbox import WebhookReceiver, faults
from tests.support.commands import HOUR, push_command, send, succeed, use_webhook
from tests.support.encrypted import closures
from tests.support.membership import ask, consenting, wait_for_standing
from tests.support.pipeline import ago
from tests.support.processes import PATIENCE
from tests.support.servers import HOST
from tests.support.waiting import wait_until

TEXT, NOTE, TOKEN = "marmalade-kestrel-text", "marmalade-kestrel-note", "marmalade-kestrel-token"
TARGET_TOKEN = "marmalade-kestrel-target".ljust(44, "x")
TARGET, SNOOZED_TARGET = f"ak:message:{TARGET_TOKEN}", f"ak:strand:{TARGET_TOKEN}"


def spellings(secret):
    """Plain, in hex, and in both base64 alphabets wherever in a longer value it may start."""
    forms = {secret, secret.hex().encode(), secret.hex().upper().encode()}
    for start in range(3):
        whole_groups = secret[start : start + (len(secret) - start) // 3 * 3]
        forms |= {base64.b64encode(whole_groups), base64.urlsafe_b64encode(whole_groups)}
    return forms


def leaks(places, secrets):
    return sorted(
        (place, name)
        for place, content in places.items()
        for name, secret in secrets.items()
        if any(form in content for form in spellings(secret))
    )


@contextmanager
def watching(redis_server):
    """Every command that Redis is given, since a tick is gone from it a moment later."""
    seen = bytearray()
    with socket.create_connection((HOST, redis_server.port)) as connection:
        connection.sendall(b"MONITOR\r\n")

        def read():
            while chunk := connection.recv(65536):
                seen.extend(chunk)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        wait_until(lambda: seen, what="Redis to start monitoring")
        try:
            yield seen
        finally:
            connection.shutdown(socket.SHUT_RDWR)
            reader.join()


def secrets_of(bundle):
    keys = {name: bundle[name] for name in ("device_key", "dpop_key", "account_secret")}
    return {f"{bundle['name']} {name}": from_b64u(key, name) for name, key in keys.items()} | {
        f"{bundle['name']} {name} as written": value.encode()
        for name, value in (keys | {"grant": bundle["grant"]["session_grant"]}).items()
    }


def plan_every_path(rig, box, alice):
    """Answers the state in which each delivery has to end."""
    edited, cancelled = send(rig, alice, f"{TEXT} first"), send(rig, alice, f"{TEXT} cancelled")
    succeed(rig, "edit", edited, "--text", f"{TEXT} edited")
    succeed(rig, "send-now", edited)
    succeed(rig, "cancel", cancelled)
    succeed(rig, "snooze", SNOOZED_TARGET, "--until", "in 1h", "--holder", "alice")
    succeed(rig, "remind", TARGET, "--at", "in 100ms", "--note", NOTE, "--holder", "alice")
    encrypted = alice.add_strand(encrypted=True)
    alice.app.remind(SNOOZED_TARGET, ago(9), NOTE)
    alice.app.schedule(f"{TEXT} at risk", ago(-HOUR), encrypted)
    alice.app.schedule(TEXT, ago(9), payload={TEXT: TEXT})
    alice.app.write("ak.reminders.v1:malformed", {"kind": "reminder", NOTE: TARGET})
    box.inject(faults.Problem(422, "schema_violation", detail=f"bad {TEXT}"), match=f"{TEXT} refused")
    box.inject(faults.RawReply(200, f"<html>{TEXT}</html>"), match=f"{TEXT} retried")
    box.inject(faults.DropRequest(), match=f"{TEXT} unknown")
    box.inject(faults.Rejected("capability_denied"), match=f"{TEXT} unknown")
    return {
        edited: State.SENT,
        alice.app.schedule(f"{TEXT} retried", ago(9)): State.SENT,
        alice.app.schedule(f"{TEXT} refused", ago(8)): State.FAILED,
        alice.app.schedule(f"{TEXT} unknown", ago(7)): State.UNKNOWN,
        alice.app.schedule(f"{TEXT} encrypted", ago(6), encrypted): State.FAILED,
        alice.app.schedule(f"{TEXT} expired", ago(48 * HOUR)): State.EXPIRED,
    }


def test_no_text_note_target_key_or_grant_is_readable_anywhere(
    pg_rig, fleet, postgres, redis_server, make_box, tmp_path
):
    rig, box = pg_rig, make_box()
    holders = alice, bob, carol, dave = [rig.enrol(box, name) for name in ("alice", "bob", "carol", "dave")]
    with WebhookReceiver() as blind, WebhookReceiver() as trusted, WebhookReceiver() as phone:
        use_webhook(rig, blind, "--holder", "alice")
        succeed(rig, *push_command(box, bob, tmp_path), "--holder", "bob")
        use_webhook(rig, trusted, "--reveal", "--holder", "carol")
        address = f"{phone.url.replace('http://', 'json://')}/{TOKEN}"
        succeed(rig, "channel", "set", "apprise", address, "--holder", "dave")
        for receiver in (blind, trusted, phone):
            receiver.fail_next(500)
        phone.fail_next(200, times=10)
        for holder in (bob, carol, dave):
            holder.app.remind(TARGET, ago(9), NOTE)
        ends = plan_every_path(rig, box, alice)
        rig.sync()
        rig.sql("UPDATE holders SET refresh_at = 0")

        def is_quiet():
            waiting = [d for kind in (Kind.REMINDER, Kind.NOTICE) for d in rig.deliveries(kind)]
            return [d.reason for d in waiting if d.state != State.SENT] == ["snoozed"]

        with watching(redis_server) as redis_commands:
            processes = worker, _ = fleet.worker(log_level="debug"), fleet.beat(log_level="debug")
            for delivery_id, state in ends.items():
                rig.wait_for(delivery_id, state, PATIENCE)
            wait_until(lambda: all(view.refresh_at for view in rig.views.holders()), PATIENCE, "new grants")
            wait_until(is_quiet, PATIENCE, "the reminders and notices")
            alice.kill_grant()
            wait_until(lambda: rig.client.holder("alice").is_paused, PATIENCE, "the pause")
            wait_until(is_quiet, PATIENCE, "the notice of the pause")
            metrics = worker.scrape().text
            worker.stop()

    master_key, service_key = rig.env["SENDLATER_MASTER_KEY"], (tmp_path / "service.key").read_text()
    secrets = {name: name.encode() for name in (TEXT, NOTE, TOKEN, TARGET_TOKEN)}
    for name, key in (("master key", master_key), ("service key", service_key)):
        secrets |= {name: from_b64u(key, name), f"{name} as written": key.encode()}
    for name, receiver in (("blind", blind), ("trusted", trusted)):
        secrets[f"{name} secret"] = base64.b64decode(receiver.secret.removeprefix("whsec_"))
        secrets[f"{name} secret as written"] = receiver.secret.encode()
    for holder in holders:
        secrets |= secrets_of(holder.bundle)
        secrets[f"{holder.name} new grant"] = rig.client.holder(
            holder.name
        ).bundle.grant.session_grant.encode()
    commands = ("list", "audit", "status", "doctor")
    places = {
        "database": postgres.dump(rig.settings.database_url).encode(),
        "redis": bytes(redis_commands),
        "logs": "".join(process.out + process.err for process in processes).encode(),
        "metrics": metrics.encode(),
        "commands": "".join(rig.cli(command, "--json").out for command in commands).encode(),
        "webhooks": b"".join(hook.body + str(dict(hook.headers)).encode() for hook in blind.received),
        "pushes": b"".join(push.body + push.idempotency_key.encode() for push in box.pushes),
        "sentences": b"".join(hook.body for hook in phone.received),
    }
    signs_of_life = {
        "database": next(iter(ends)).encode(),
        "redis": b"LPUSH",
        "logs": b'"level": "debug"',
        "metrics": b"sendlater_attempts_total",
        "commands": b"capability_denied",
        "webhooks": b"holder.paused",
        "pushes": b"reminder",
        "sentences": b"Reminder (dave)",
    }
    assert [place for place, sign in signs_of_life.items() if sign not in places[place]] == []
    assert leaks(places, secrets) == []

    # The same search does find a marker where one was allowed to go, and where one is planted.
    rig.sql("UPDATE holders SET refresh_request = :planted", planted=TEXT.encode())
    planted = {
        "database": postgres.dump(rig.settings.database_url).encode(),
        "trusted": trusted.received[0].body,
    }
    assert leaks(planted, secrets) == [("database", TEXT), ("trusted", NOTE), ("trusted", TARGET_TOKEN)]


def test_no_text_epoch_secret_or_root_of_an_encrypted_scope_is_readable_even_in_a_request(
    pg_rig, fleet, postgres, redis_server, make_box
):
    rig, box = pg_rig, make_box(keep_requests=True)
    alice = consenting(rig, box)
    room, direct = alice.mls.add_realm("Team"), alice.mls.add_direct("bob")
    alice.app.schedule(f"{TEXT} waiting", ago(-HOUR), alice.mls.add_realm(role="member").strand_id)
    box.inject(faults.Meanwhile(room.update), match=room.strand_id)
    box.inject(faults.Meanwhile(direct.recover, after_work=True, drop_reply=True), match=direct.strand_id)
    superseded = succeed(rig, "send", f"{TEXT} to all", "--strand", room.strand_id, "--at", "now")["id"]
    retried = succeed(rig, "send", f"{TEXT} to bob", "--to", "bob", "--at", "now")["id"]

    with watching(redis_server) as redis_commands:
        processes = worker, _ = fleet.worker(log_level="debug"), fleet.beat(log_level="debug")
        for plan_id in (superseded, retried):
            rig.wait_for(plan_id, State.SENT, PATIENCE)
        direct.update(flaw="confirmation_tag")
        ask(rig, direct)
        wait_for_standing(rig, direct, Standing.BROKEN)
        metrics = worker.scrape().text
        worker.stop()

    assert sorted(message.text for message in alice.messages) == [f"{TEXT} to all", f"{TEXT} to bob"]
    assert (closures(rig, superseded), box.unreadable) == (["epoch_mismatch"], [])
    secrets = {f"epoch secret {n}": secret for n, secret in enumerate(alice.mls.secrets)}
    secrets |= {"text": TEXT.encode(), "root": room.root}
    commands = (["list"], ["show", superseded], ["strands"], ["doctor"])
    places = {
        "requests": (b"\n".join(box.request_bytes), b"kb_content_roots"),
        "database": (postgres.dump(rig.settings.database_url).encode(), b"epoch_mismatch"),
        "redis": (bytes(redis_commands), b"LPUSH"),
        "logs": ("".join(process.out + process.err for process in processes).encode(), b"group_changed"),
        "metrics": (metrics.encode(), b"sendlater_group_steps_total"),
        "commands": ("".join(rig.cli(*each, "--json").out for each in commands).encode(), b"superseded"),
    }
    assert [place for place, (content, sign_of_life) in places.items() if sign_of_life not in content] == []
    assert leaks({place: content for place, (content, _) in places.items()}, secrets) == []

    rig.sql("UPDATE holders SET refresh_request = :planted", planted=room.root)
    assert ("database", "root") in leaks(
        {"database": postgres.dump(rig.settings.database_url).encode()}, secrets
    )


@pytest.mark.parametrize("encode", [bytes, base64.b16encode, base64.b64encode, base64.urlsafe_b64encode])
def test_the_search_finds_a_secret_wherever_it_starts_in_an_encoded_value(encode):
    secret = bytes(range(224, 256))
    places = {offset: encode(b"x" * offset + secret + b"tail") for offset in range(3)}

    assert leaks(places, {"key": secret}) == [(0, "key"), (1, "key"), (2, "key")]
