"""Conditions that find waiting deliveries by the views' own index."""

from collections.abc import Iterable

from dispatch.model.deliveries import Kind, State
from persistence.tables import STATE_AND_KIND


def waiting_keys(kinds: Iterable[Kind] = Kind) -> list[str]:
    return [f"'{state} {kind}'" for kind in kinds for state in State if not state.is_final]


def is_waiting(kinds: Iterable[Kind] = Kind) -> str:
    """Bound the due time beside it as `-due_at`, which is what the index holds."""
    return f"({STATE_AND_KIND}) IN ({', '.join(waiting_keys(kinds))})"
