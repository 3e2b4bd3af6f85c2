"""Schedule Arkret messages and reminders from Python.

    with Scheduler() as scheduler:
        delivery = scheduler.send("Good morning", strand="General", at=timedelta(hours=8), key="greeting-1")

Only the names below are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sendlater._errors import BadInput, Conflict, Error, NotFound, OutcomeUnknown

__all__ = ["BadInput", "Conflict", "Delivery", "Error", "NotFound", "OutcomeUnknown", "Scheduler"]

if TYPE_CHECKING:
    from sendlater._delivery import Delivery
    from sendlater._scheduler import Scheduler
else:
    # Every command imports this package, and `--help` should not wait for SQLAlchemy and aiohttp.
    def __getattr__(name: str) -> type:
        if name not in ("Delivery", "Scheduler"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"._{name.lower()}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
