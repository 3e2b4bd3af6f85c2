"""Copies of the drafts that lost to another device's text."""

from typing import Any

from dispatch.ports.drafts import MOST_COPIES, DraftCopy, DraftCopyStore
from dispatch.protocol import canonical
from dispatch.protocol.drafts import Draft, Place
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.part import Part

_UNEXPIRED = "SELECT pk, key, value FROM draft_copies WHERE holder_id = :holder_id AND expires_at > {now}"
_OF_PLACE = Query(f"{_UNEXPIRED} AND key = :label ORDER BY kept_at DESC, pk DESC")
_BY_NUMBER = Query(f"{_UNEXPIRED} AND pk = :pk")

_INSERT = Query(
    """
    INSERT INTO draft_copies (holder_id, key, kept_at, expires_at, value)
    VALUES (:holder_id, :label, {now}, :expires_at, :value) RETURNING pk
    """
)
_RENEW = Query(
    "UPDATE draft_copies SET kept_at = {now}, expires_at = :expires_at, value = :value WHERE pk = :pk RETURNING pk"
)
_ERASE = Query(
    "DELETE FROM draft_copies WHERE pk IN (SELECT v.pk FROM {rows}) RETURNING pk", rows="pk bigint"
)
_ERASE_PLACE = Query("DELETE FROM draft_copies WHERE holder_id = :holder_id AND key = :label RETURNING pk")


class SqlDraftCopyStore(Part, DraftCopyStore):
    def keep_draft_copy(self, holder_id: int, draft: Draft) -> int:
        with self._locking(holder_id) as (tx, key):
            label, copies = _label(key, draft.place), _copies(tx, key, holder_id, draft.place)
            twin = next((copy for copy in copies if copy.draft.says_the_same_as(draft)), None)
            others = [copy for copy in copies if copy is not twin]
            tx.run(_ERASE, [(copy.number,) for copy in others[MOST_COPIES - 1 :]])
            sealed = key.seal(canonical.encode(draft.as_json()), _purpose(label))
            row = {"expires_at": draft.expires_at, "value": sealed}
            # Retention takes no lock on the holder, so the twin may have gone since it was read.
            kept = tx.run(_RENEW, None, pk=twin.number, **row) if twin else ()
            return int((kept or tx.run(_INSERT, None, holder_id=holder_id, label=label, **row))[0].pk)

    def draft_copies(self, holder_id: int, place: Place) -> list[DraftCopy]:
        with self._reading(holder_id) as (tx, key):
            return _copies(tx, key, holder_id, place)

    def draft_copy(self, holder_id: int, number: int) -> Draft | None:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_BY_NUMBER, holder_id=holder_id, pk=number)
        return _open(key, rows[0]) if rows else None

    def erase_draft_copies(self, holder_id: int, place: Place, only: Draft | None = None) -> int:
        with self._locking(holder_id) as (tx, key):
            if only is None:
                return len(tx.run(_ERASE_PLACE, holder_id=holder_id, label=_label(key, place)))
            twins = [each for each in _copies(tx, key, holder_id, place) if each.draft.says_the_same_as(only)]
            return len(tx.run(_ERASE, [(twin.number,) for twin in twins]))


def _copies(tx: Transaction, key: Key, holder_id: int, place: Place) -> list[DraftCopy]:
    rows = tx.run(_OF_PLACE, holder_id=holder_id, label=_label(key, place))
    return [DraftCopy(row.pk, draft) for row in rows if (draft := _open(key, row))]


def _open(key: Key, row: Any) -> Draft | None:
    """A damaged copy is passed over, so that it hides no other."""
    opened = key.open(row.value, _purpose(row.key))
    return None if opened is None else Draft.parse(canonical.decode(opened))


def _label(key: Key, place: Place) -> str:
    """The entry's key would not do, since it changes with the account secret."""
    return key.label(f"draft {place.slot} {place.target_ref!a}")


def _purpose(label: str) -> str:
    return f"draft copy {label}"
