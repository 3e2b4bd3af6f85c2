"""Remembering that a Realm has stopped taking plaintext, while answers from before could still be used."""

from dispatch.deliveries import ScopeCheck
from dispatch.policy import SCOPE_LIFETIME_WHEN_SHORT


class Withdrawals:
    def __init__(self) -> None:
        # By Realm, oldest first: when it was learnt, and from when the Realm takes no plaintext.
        self._learnt: dict[str, tuple[int, int]] = {}

    def note(self, realm_id: str, learnt_at: int, plaintext_until: int = 0) -> None:
        self._learnt.pop(realm_id, None)
        self._learnt[realm_id] = learnt_at, plaintext_until
        while self._learnt[oldest := next(iter(self._learnt))][0] < learnt_at - SCOPE_LIFETIME_WHEN_SHORT:
            del self._learnt[oldest]

    def overrules(self, check: ScopeCheck) -> bool:
        learnt = self._learnt.get(check.strand.scope.realm_id)
        return learnt is not None and check.is_overruled_by(*learnt)
