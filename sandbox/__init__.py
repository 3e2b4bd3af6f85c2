"""A stand-in Station for the demo, the tests and benchmarks.

It shares no code with the worker, so a mistake in encoding or signing cannot cancel out.

    with Sandbox() as box:
        alice = box.add_holder("alice")  # enrol a worker with alice.bundle
        alice.app.schedule("Good morning", at=time.time() + 1)
        box.inject(faults.DropReply())
        ...
        assert [message.text for message in alice.messages] == ["Good morning"]
"""

from sandbox import faults
from sandbox.app.holder import Holder
from sandbox.app.scopes import EncryptedScope
from sandbox.box import Sandbox
from sandbox.state.records import Message, Submit, Unreadable
from sandbox.webhooks import WebhookReceiver
from sandbox.wire.problems import Refusal

__all__ = [
    "EncryptedScope",
    "Holder",
    "Message",
    "Refusal",
    "Sandbox",
    "Submit",
    "Unreadable",
    "WebhookReceiver",
    "faults",
]
