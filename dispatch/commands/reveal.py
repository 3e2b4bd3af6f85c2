"""Showing what plans say and where they go. Whoever does so is on record."""

from collections.abc import Sequence
from typing import NamedTuple

from dispatch.commands.call import Call
from dispatch.commands.names import Names
from dispatch.errors import BadInput
from dispatch.model.contents import Content
from dispatch.model.directory import Directory
from dispatch.model.policy import Policy
from dispatch.ports.calls import call_store


class Revealed(NamedTuple):
    content: Content
    # None where the title is encrypted or not known.
    strand_title: str | None = None
    # With its Realm's title. Any Strand has one, and it can be typed.
    strand_name: str | None = None

    def __repr__(self) -> str:
        return "Revealed(…)"

    @classmethod
    def of(cls, content: Content, directory: Directory) -> "Revealed":
        if content.strand is None:
            return cls(content)
        return cls(content, directory.title_of(content.strand), directory.name_of(content.strand))


def check_may_reveal(policy: Policy) -> None:
    if policy.relay_only:
        raise BadInput(
            "SENDLATER_RELAY_ONLY forbids showing what plans say here",
            "use one of the holder's own apps",
            code="relay_only",
        )


async def audit_reveal(call: Call, name: str, about: str | None = None) -> None:
    check_may_reveal(call.services.policy)
    await call_store(call.store.add_audits, call.holder.id, call.actor, name, [about])


async def reveal(
    call: Call, name: str, contents: Sequence[Content], about: str | None = None, renews_titles: bool = True
) -> list[Revealed]:
    """`name` and `about` are the command and the id that the audit records."""
    await audit_reveal(call, name, about)
    strand_ids = {content.strand for content in contents if content.strand and renews_titles}
    directory = await Names(call).known(strand_ids)
    return [Revealed.of(without_stand_in(call, content), directory) for content in contents]


def without_stand_in(call: Call, content: Content) -> Content:
    """A reminder of free text has the holder's control Realm for a target, which means nothing to a person."""
    return (
        content._replace(target_ref=None) if content.target_ref == call.holder.control_realm_id else content
    )
