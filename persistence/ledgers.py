"""Between a Station's ledger of requests and its column."""

from pydantic import TypeAdapter, ValidationError

from dispatch.model.allowance import Ledger

_LEDGER = TypeAdapter(Ledger)


def open_ledger(stored: str) -> Ledger:
    """A damaged ledger costs at most a few refusals, and must not stop the Station's holders."""
    try:
        return _LEDGER.validate_json(stored)
    except ValidationError:
        return Ledger()


def written_ledger(ledger: Ledger) -> str:
    return _LEDGER.dump_json(ledger, exclude_defaults=True).decode()
