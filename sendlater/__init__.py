"""Schedule Arkret messages and reminders from Python.

    with Scheduler() as scheduler:
        delivery = scheduler.send("Good morning", strand=strand_id, at=timedelta(hours=8), key="greeting-1")

Only the names below are public.
"""

from sendlater._delivery import Delivery
from sendlater._errors import BadInput, Conflict, Error, NotFound, OutcomeUnknown
from sendlater._scheduler import Scheduler

__all__ = ["BadInput", "Conflict", "Delivery", "Error", "NotFound", "OutcomeUnknown", "Scheduler"]
