"""The port for copies of drafts. The Station has only the winning text, so the others are kept here."""

from dataclasses import dataclass
from typing import Protocol

from dispatch.protocol.drafts import Draft, Place

MOST_COPIES = 20


@dataclass(frozen=True, slots=True)
class DraftCopy:
    number: int
    draft: Draft


class DraftCopyStore(Protocol):
    """A copy lasts until its draft's `expires_at`, and is never returned after that."""

    def keep_draft_copy(self, holder_id: int, draft: Draft) -> int:
        """Returns the copy's number. Equal contents share one, and a place has only its `MOST_COPIES` latest."""

    def draft_copies(self, holder_id: int, place: Place) -> list[DraftCopy]:
        """The latest kept comes first."""

    def draft_copy(self, holder_id: int, number: int) -> Draft | None: ...

    def erase_draft_copies(self, holder_id: int, place: Place, only: Draft | None = None) -> int:
        """Erase all of a place's copies, or the one that says the same as `only`. Returns how many."""
