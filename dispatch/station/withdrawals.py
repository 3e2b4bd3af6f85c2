"""Remembering that a Realm has stopped taking plaintext, while answers from before could still be used."""

from dispatch.model.deliveries import ScopeCheck
from dispatch.model.policy import SCOPE_LIFETIME_WHEN_SHORT


class Withdrawals:
    def __init__(self) -> None:
        # By Realm, oldest first: when it was learnt, and from when the Realm takes no plaintext.
        self._learnt: dict[str, tuple[int, int]] = {}

    def note(self, realm_id: str, learnt_at: int, plaintext_until: int = 0) -> None:
        self._learnt.pop(realm_id, None)
        self._learnt[realm_id] = learnt_at, plaintext_until
        while self._learnt[oldest := next(iter(self._learnt))][0] < learnt_at - SCOPE_LIFETIME_WHEN_SHORT:
            del self._learnt[oldest]

    def overrules(self, check: ScopeCheck, now: int) -> bool:
        if (learnt := self._learnt.get(realm_id := check.strand.scope.realm_id)) is None:
            return False
        if learnt[0] > now:
            # The clock was set back, and the note would overrule every new answer until it caught up.
            learnt = self._learnt[realm_id] = now, learnt[1]
        return check.is_overruled_by(*learnt)
