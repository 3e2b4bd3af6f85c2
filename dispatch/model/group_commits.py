"""Applying a Commit: RFC 9420's checks, and those that Arkret adds. This is slow work, so it runs on a thread."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from dispatch.mls import Applied, CommitInfo, Group, LeafNode, MlsError
from dispatch.model.groups import Epoch, Trouble
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.content import RootContext, derive_root
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.group_events import (
    BINDING_EXTENSION,
    BINDING_MISMATCH,
    LEAF_CAPABILITIES_EXTENSION,
    REQUIRED_CAPABILITIES_EXTENSION,
    CommitEvent,
    decode_capabilities,
    read_commit_event,
)
from dispatch.protocol.statements import require


class Refused(Exception):
    """Something about a group did not pass its checks. `why` quotes none of it, and may be logged."""

    def __init__(self, trouble: Trouble, why: str) -> None:
        super().__init__(why)
        self.trouble = trouble
        self.why = why


@contextmanager
def checking(trouble: Trouble) -> Iterator[None]:
    """Whatever is wrong, missing or misshapen in another party's document becomes a `Refused`."""
    try:
        yield
    except ProtocolError as error:
        is_of_binding = error.code == BINDING_MISMATCH and trouble is not Trouble.ROSTER_INVALID
        raise Refused(Trouble.BINDING_MISMATCH if is_of_binding else trouble, str(error)) from None
    except MlsError as error:
        raise Refused(trouble, error.reason) from None
    except (AttributeError, LookupError, TypeError):
        raise Refused(trouble, "a member is missing or has the wrong type") from None


def load_group(state: bytes | None) -> Group:
    with checking(Trouble.STATE_DAMAGED):
        return Group.from_bytes(state or b"")


def apply_commit(group: Group, epoch: Epoch, view: JsonObject) -> tuple[Group, Epoch] | None:
    """`view` is the Commit as its stream shows it. Returns None if it removes our leaf."""
    context = epoch.root.context
    with checking(Trouble.COMMIT_INVALID):
        commit = read_commit_event(view["event"], view["commit"], context.scope)
        if commit.previous_epoch > epoch.number:
            raise Refused(Trouble.COMMIT_MISSING, "the stream does not show the Commit before this one")
        is_next = (commit.base_state_ref, commit.previous_epoch) == (epoch.state_ref, epoch.number)
        require(is_next, "the Commit builds on another state")
        outcome = group.apply(commit.message)
        made = outcome.commit
        require(made.external == commit.is_recovery, "only a recovery is an external Commit")
        _check_credentials(made, commit)
        if made.external:
            # An external Commit cannot change the group's extensions, so it carries its binding beside them.
            check_binding(made.authenticated_data, commit)
        else:
            check_binding(made.extensions.get(BINDING_EXTENSION), commit)
        if not isinstance(outcome, Applied):
            return None
        required = REQUIRED_CAPABILITIES_EXTENSION
        has_new_demands = made.extensions.get(required) != group.extensions.get(required)
        check_capabilities(
            made.extensions, outcome.group.leaves.values() if has_new_demands else made.new_leaves
        )
    return outcome.group, epoch_of(
        outcome.group, context.scope, context.genesis_event_ref, commit, epoch.authorization_event_ref
    )


def _check_credentials(made: CommitInfo, commit: CommitEvent) -> None:
    """RFC 9420 leaves it to the application who may succeed a leaf (sections 5.3.1 and 12.2)."""
    identity = made.committer.identity
    require(identity == made.signer.identity, "the Commit hands its author's leaf to another account")
    if made.external:
        is_its_actor = identity == canonical.encode(commit.actor_id)
        require(is_its_actor, "a recovery's leaf is of another account than its Event")
        require(
            all(leaf.identity == identity for leaf in made.removed_leaves),
            "a recovery removes a leaf of another account",
        )


def check_binding(found: bytes | None, commit: CommitEvent) -> None:
    if found != commit.binding:
        raise ProtocolError(
            "the group is bound to something else than its Commit's Event says", BINDING_MISMATCH
        )


def check_capabilities(extensions: Mapping[int, bytes], leaves: Iterable[LeafNode]) -> None:
    required = decode_capabilities(extensions.get(REQUIRED_CAPABILITIES_EXTENSION))
    for leaf in leaves:
        listed = decode_capabilities(leaf.extensions.get(LEAF_CAPABILITIES_EXTENSION))
        require(required <= listed, "a leaf lacks a capability that the group requires")


def epoch_of(
    group: Group, scope: Scope, genesis_ref: str, commit: CommitEvent, authorization_ref: str
) -> Epoch:
    context = RootContext(scope, genesis_ref, commit.next_epoch, commit.event_id)
    return Epoch(derive_root(context, group.export), authorization_ref, commit.position)
