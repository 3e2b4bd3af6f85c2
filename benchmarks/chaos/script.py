"""What the holders do, as a pure function of the seed. Times are milliseconds from the start."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import count, cycle, islice
from random import Random

STRANDS_PER_HOLDER = 3
# Holders are dealt to the Stations in turn. The first two have a tight limit, and the second hides it.
STATIONS = 4
TIGHT_STATIONS = (0, 1)
# In the lull no fault is aimed at the whole fleet, so that little can excuse a wait.
LULL = 20_000

_LULL_PLAN_EVERY = 250
_LARGEST_BURST = 12
_CHANGED_SHARE = 0.1
_FEWEST_CHANGES = 50
_WRITTEN_LATE_SHARE = 0.05
# Around the due time: safely before it, racing the freeze, and probably too late.
_CHANGE_OFFSETS = ((-2500, -200), (-200, 50), (0, 1500))


class Action(StrEnum):
    CANCEL = "cancel by command"
    EDIT = "edit by command"
    APP_CANCEL = "cancel by the other device"
    APP_EDIT = "edit by the other device"
    APP_SEND = "send by the other device"

    @property
    def cancels(self) -> bool:
        return self in (Action.CANCEL, Action.APP_CANCEL)

    @property
    def edits(self) -> bool:
        return self in (Action.EDIT, Action.APP_EDIT)

    @property
    def is_command(self) -> bool:
        return self in (Action.CANCEL, Action.EDIT)


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    at: int
    # Never earlier: a plan moved ahead of others is discovered late, which would excuse it from the order.
    postpone_by: int = 0


@dataclass(frozen=True, slots=True)
class Part:
    """One plan's life. Without `written_at` it is at the Station before the faults begin."""

    number: int
    holder: int
    strand: int
    due: int
    written_at: int | None = None
    change: Change | None = None


def write_script(seed: int, plans: int, holders: int, span: int) -> list[Part]:
    random = Random(f"script {seed}")
    changed = random.sample(range(plans), min(plans // 2, max(_FEWEST_CHANGES, int(plans * _CHANGED_SHARE))))
    actions = dict(zip(changed, cycle(Action)))
    parts: list[Part] = []
    turns = cycle(range(holders))
    while len(parts) < plans:
        # Several at one instant, so that a Strand's order hangs on the ids and confirms share a list.
        holder, due = next(turns), random.randrange(span)
        for number in range(len(parts), min(plans, len(parts) + random.randint(1, _LARGEST_BURST))):
            strand = random.randrange(STRANDS_PER_HOLDER)
            if number in actions:
                parts.append(Part(number, holder, strand, due, change=_change(random, actions[number], due)))
            elif random.random() < _WRITTEN_LATE_SHARE:
                parts.append(Part(number, holder, strand, due, written_at=due - random.randrange(4000)))
            else:
                parts.append(Part(number, holder, strand, due))
    return parts


def write_lull(seed: int, first_number: int, holders: int, peak: int) -> list[Part]:
    """A steady stream from all holders, after `peak` messages at once at each Station whose limit is tight."""
    random = Random(f"lull {seed}")
    turns = list(zip(cycle(range(holders)), range(0, LULL, _LULL_PLAN_EVERY)))
    for station in TIGHT_STATIONS:
        turns += [(holder, 0) for holder in islice(cycle(range(station, holders, STATIONS)), peak)]
    return [
        Part(number, holder, random.randrange(STRANDS_PER_HOLDER), due)
        for number, (holder, due) in zip(count(first_number), turns)
    ]


def _change(random: Random, action: Action, due: int) -> Change:
    if action is Action.APP_SEND:
        return Change(action, due + random.randint(2, 100))
    postpone_by = random.choice((0, random.randint(1, 3000))) if action.edits else 0
    return Change(action, due + random.randint(*random.choice(_CHANGE_OFFSETS)), postpone_by)
