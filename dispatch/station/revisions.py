"""The revision of each of a holder's entries, read from the list without parsing what the entries hold."""

from dataclasses import replace
from typing import Annotated

import msgspec

from dispatch.model.entries import MOST_ENTRIES
from dispatch.model.outcomes import Setback
from dispatch.protocol.canonical import MAX_SAFE_INTEGER
from dispatch.station.account_data import ENTRIES_PATH, LIST
from dispatch.station.answers import MALFORMED
from dispatch.station.session import Session
from dispatch.station.transport import MIB, Reply

# This much is read in one go, which takes a few milliseconds. A longer list is not worth a confirm's while.
_LIST = replace(LIST, cap=4 * MIB, is_skimmed=True)


class _Entry(msgspec.Struct, gc=False):
    account_data_key: str
    revision: Annotated[int, msgspec.Meta(ge=0, lt=MAX_SAFE_INTEGER)]


class _List(msgspec.Struct):
    account_data_entries: Annotated[list[_Entry], msgspec.Meta(max_length=MOST_ENTRIES)]


_skim = msgspec.json.Decoder(_List).decode


async def list_revisions(session: Session) -> dict[str, int] | Setback:
    reply = await session.call(_LIST, ENTRIES_PATH)
    if not (isinstance(reply, Reply) and reply.status == 200):
        return session.refusal(reply)
    try:
        return {entry.account_data_key: entry.revision for entry in _skim(reply.body).account_data_entries}
    except (msgspec.DecodeError, ValueError, RecursionError):
        return MALFORMED
