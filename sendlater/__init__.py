"""Schedule Arkret messages and reminders from Python.

    with Scheduler() as scheduler:
        delivery = scheduler.send("Good morning", strand="General", at=timedelta(hours=8), key="greeting-1")

Only the names below, and those of `sendlater.testing`, are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sendlater._errors import BadInput, Conflict, Error, NotAllowed, NotFound, OutcomeUnknown, Timeout

__all__ = [
    "AgendaItem",
    "AsyncScheduler",
    "BadInput",
    "Conflict",
    "Delivery",
    "Error",
    "Kind",
    "NotAllowed",
    "NotFound",
    "Occurrence",
    "OutcomeUnknown",
    "Scheduler",
    "Series",
    "SeriesState",
    "State",
    "Strand",
    "Timeout",
]

if TYPE_CHECKING:
    from sendlater._async_scheduler import AsyncScheduler
    from sendlater._delivery import Delivery, Kind, State
    from sendlater._scheduler import Scheduler
    from sendlater._values import AgendaItem, Occurrence, Series, SeriesState, Strand
else:
    # Every command imports this package, and `--help` should not wait for aiohttp.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("._delivery", "._values", "._async_scheduler", "._scheduler"):
                if found := getattr(import_module(module, __name__), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
