"""The holder's app at its drafts and saved items, with keys derived by the sandbox's code and not by ours."""

import hmac
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from sandbox import faults
from sandbox.wire import sealing
from sandbox.wire.encoding import b64, timestamp, unb64
from tests.support.commands import HOUR, TARGET, succeed


def hlc(seconds_from_now=0):
    return f"{int((time.time() + seconds_from_now) * 1000):012x}-0000-0a0a0a0a"


def _namespace(holder):
    return sealing.namespace_key(unb64(holder.bundle["account_secret"]))


def draft_key(holder, target=None, kind="message", slot="compose"):
    return f"ak.draft.v1:{kind}:{sealing.segment(_namespace(holder), target or holder.strand_id)}:{slot}"


def app_drafts(holder, text, key=None, written=-1, expires=HOUR, **changes):
    value = {
        "kind": "message",
        "target_ref": holder.strand_id,
        "draft_slot": "compose",
        "content": {"body": text},
        "updated_hlc": hlc(written),
        "origin_device_id": holder.app.device_id,
        "retention_expires_at": timestamp(time.time() + expires),
        **changes,
    }
    key = key or draft_key(holder, value["target_ref"], value["kind"], value["draft_slot"])
    holder.app.write(key, value)
    return key


def app_sees(holder):
    draft = holder.app.read(draft_key(holder))
    return draft and draft["content"]["body"]


def copies(rig, holder):
    return {copy["text"]: copy["copy"] for copy in succeed(rig, "draft", "show", holder.strand_id)["copies"]}


def saved_key(holder, normalised_title, target=TARGET):
    collection = b64(hmac.digest(_namespace(holder), normalised_title.encode(), "sha256"))
    framed = (
        b"\0" * 7 + b"\x2b" + collection.encode() + (len(target) + 2).to_bytes(8) + f'"{target}"'.encode()
    )
    return f"ak.saved.v1:{collection}:{b64(hmac.digest(_namespace(holder), framed, 'sha256'))}"


def app_saves(holder, title, hashed_as=None, target=TARGET, written=-1, **changes):
    key = saved_key(holder, hashed_as or title, target)
    value = {
        "kind": "saved_item",
        "collection_title": title,
        "target_ref": target,
        "updated_hlc": hlc(written),
    }
    holder.app.write(key, value | changes)
    return key


@contextmanager
def meanwhile(box, operation, action, match=None):
    """Runs `action` while the next such request is on its way to the Station."""
    box.inject(gate := faults.Gate(), operation, match=match)

    def interfere():
        try:
            assert gate.reached.wait(30), f"no {operation} was sent"
            action()
        finally:
            gate.open()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(interfere)
        yield
        done.result()
