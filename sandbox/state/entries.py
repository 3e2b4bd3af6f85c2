"""One account's entries under compare-and-set, and the log of writes that the change feed reads."""

from dataclasses import dataclass
from typing import Any

from sandbox.wire.encoding import Json
from sandbox.wire.problems import Refusal

# Such a key is deleted by writing a terminal value, so that nothing can bring it back.
_VALUE_TOMBSTONE = "ak.file_transfer.v1:"


@dataclass(frozen=True)
class Write:
    key: str
    revision: int
    content: Any  # None for a tombstone
    updated_at: str
    event: Json

    def entry(self) -> Json:
        return {
            "account_data_key": self.key,
            "revision": self.revision,
            "content": self.content,
            "updated_at": self.updated_at,
        }


class Store:
    def __init__(self) -> None:
        self.log: list[Write] = []
        self.live: dict[str, Write] = {}
        self._latest: dict[str, int] = {}  # log position by key, tombstones included
        self._replaced_at: dict[int, int] = {}

    def revision(self, key: str) -> int:
        return self.log[self._latest[key]].revision if key in self._latest else 0

    def current(self, key: str) -> Json:
        """The members that a conflict or a miss reports."""
        members = {"account_data_key": key, "current_revision": self.revision(key)}
        return {**members, "current_entry": self.live[key].entry()} if key in self.live else members

    def write(self, key: str, expected: int, content: Any, updated_at: str, event: Json) -> Write:
        if content is None and key.startswith(_VALUE_TOMBSTONE):
            raise Refusal(409, "failed_precondition", "this key cannot be physically deleted")
        if expected != self.revision(key):
            raise Refusal(409, "cas_conflict", "the entry has another revision", **self.current(key))
        write = Write(key, expected + 1, content, updated_at, event)
        if key in self._latest:
            self._replaced_at[self._latest[key]] = len(self.log)
        self._latest[key] = len(self.log)
        self.log.append(write)
        if content is None:
            self.live.pop(key, None)
        else:
            self.live[key] = write
        return write

    def was_live(self, position: int, cut: int) -> bool:
        """Whether the write at `position` was its key's value when the log was `cut` long."""
        return self.log[position].content is not None and self._replaced_at.get(position, cut) >= cut
