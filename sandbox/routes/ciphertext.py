"""What a Station demands of an Event in an encrypted scope, in the order that decides what a sender is told."""

from sandbox.mls.content import CONTENT_TYPES
from sandbox.state.accounts import Account, Device
from sandbox.state.groups import Group
from sandbox.wire.encoding import Json
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import require

_SLOTS = (*CONTENT_TYPES, "note")


def check_encryption(group: Group | None, account: Account, device: Device, payload: Json) -> None:
    slots = [payload[slot] for slot in _SLOTS if slot in payload]
    if group and payload.keys() & {"content", "metadata"}:
        raise _precondition("the scope is encrypted", reason_code="mls_activation_required")
    if not slots:
        return
    if group is None:
        raise _precondition("the scope has no MLS group")
    require(
        all(("encryption_scheme" in sealed) != group.october for sealed in slots),
        "the ciphertext is under another scheme than the scope",
    )
    if group.covered_revision < group.revision:
        raise _precondition("no Commit covers the scope's members yet", reason_code="epoch_update_required")
    if group.replaced_leaves:
        raise _precondition("a member's recovery is under way")
    contexts = [sealed["encryption_context"] for sealed in slots]
    current = (str(group.epoch), group.epochs[-1].state_ref)
    if any((context["epoch"], context["group_state_ref"]) != current for context in contexts):
        raise Refusal(409, "epoch_mismatch", "the ciphertext is not for the current epoch")
    if group.october:
        return
    require(len(group.leaves_of(device)) == 1, "the signer is not exactly one leaf of the group")
    for context in contexts:
        _check_protection(group, account, context)
    salts = _salts(device, payload)
    require(len(salts) == len(slots) and not salts & group.salts, "a salt has been used before")


def spend_salts(group: Group, device: Device, payload: Json) -> None:
    if not group.october:
        group.salts |= _salts(device, payload)


def _salts(device: Device, payload: Json) -> set[tuple[str, str, str]]:
    contexts = [payload[slot]["encryption_context"] for slot in _SLOTS if slot in payload]
    return {(context["root_ref"], device.method, context["content_key_salt"]) for context in contexts}


def _check_protection(group: Group, account: Account, context: Json) -> None:
    """A Station cannot derive a root. It goes by what the backups say of theirs."""
    protection = context["protection"]
    # The sandbox stores no blobs, so any that is cited is missing.
    if protection["blob_refs"] or not account.root_backups.keys() >= set(protection["backup_refs"]):
        raise _precondition("a backup or blob that is cited is missing")
    cited = [account.root_backups[ref] for ref in protection["backup_refs"]]
    held = [{item["root_ref"]: item["root_context"] for item in backup["contents"]} for backup in cited]
    roots = set(protection["root_refs"])
    if roots.difference(*held):
        raise _precondition("a root has no backup")
    if not all(map(account.recovery.is_cited_by, cited)):
        raise _precondition("a backup's recipient is no longer current")
    for contexts in held:
        require(roots & contexts.keys(), "a backup holds none of the roots that are cited")
        require(
            contexts.get(context["root_ref"]) in (None, group.epochs[-1].root.context),
            "the main root is not this epoch's",
        )


def _precondition(detail: str, **extras: str) -> Refusal:
    return Refusal(409, "failed_precondition", detail, **extras)
