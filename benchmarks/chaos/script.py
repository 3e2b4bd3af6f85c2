"""What the holders do, as a pure function of the seed. Times are milliseconds from the start."""

from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import count, cycle, islice
from random import Random

STRANDS_PER_HOLDER = 3
# For a holder who has consented, the other two are in an encrypted Realm and a direct conversation.
PLAIN_STRAND = 0
# Holders are dealt to the Stations in turn. The first two have a tight limit, and the second hides it.
STATIONS = 4
TIGHT_STATIONS = (0, 1)
# In the lull no fault is aimed at the whole fleet, so that little can excuse a wait.
LULL = 20_000

_LULL_PLAN_EVERY = 250
_LARGEST_BURST = 12
_CHANGED_SHARE = 0.1
_COMMITTED_SHARE = 0.1
_FEWEST_COMMITS = 12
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


class Commit(StrEnum):
    """How another member's Commit meets a plan for an encrypted scope."""

    BEFORE_THE_SUBMIT = "between freeze and submit"
    AFTER_A_LOST_REPLY = "after a lost reply"
    BEFORE_THE_DUE_TIME = "just before the due time"
    OVERDUE = "a while after members changed"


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
    commit: Commit | None = None


def has_consented(holder: int) -> bool:
    """Every other holder of each Station."""
    return holder // STATIONS % 2 == 0


def write_script(seed: int, plans: int, holders: int, span: int) -> list[Part]:
    random = Random(f"script {seed}")
    changed = random.sample(range(plans), min(plans // 2, max(_FEWEST_CHANGES, int(plans * _CHANGED_SHARE))))
    return _write_parts(random, plans, holders, span, dict(zip(changed, cycle(Action))))


def write_restore(seed: int, first_number: int, plans: int, holders: int, span: int) -> list[Part]:
    """No plan is changed, since a restore is only promised not to double those that stay as they are."""
    parts = _write_parts(Random(f"restore {seed}"), plans, holders, span, actions={})
    return [replace(part, number=first_number + part.number) for part in parts]


def _write_parts(
    random: Random, plans: int, holders: int, span: int, actions: dict[int, Action]
) -> list[Part]:
    parts: list[Part] = []
    turns = cycle(range(holders))
    while len(parts) < plans:
        # Several at one instant, so that a Strand's order hangs on the ids and confirms share a list.
        holder, due = next(turns), random.randrange(span)
        for number in range(len(parts), min(plans, len(parts) + random.randint(1, _LARGEST_BURST))):
            # The holder's app cannot send a plan to an encrypted scope.
            is_sent_by_app = actions.get(number) is Action.APP_SEND
            strand = PLAIN_STRAND if is_sent_by_app else random.randrange(STRANDS_PER_HOLDER)
            if number in actions:
                parts.append(Part(number, holder, strand, due, change=_change(random, actions[number], due)))
            elif random.random() < _WRITTEN_LATE_SHARE:
                parts.append(Part(number, holder, strand, due, written_at=due - random.randrange(4000)))
            else:
                parts.append(Part(number, holder, strand, due))
    encrypted = [part for part in parts if has_consented(part.holder) and part.strand != PLAIN_STRAND]
    commits = min(len(encrypted), max(_FEWEST_COMMITS, int(len(encrypted) * _COMMITTED_SHARE)))
    for part, commit in zip(random.sample(encrypted, commits), cycle(Commit)):
        parts[part.number] = replace(part, commit=commit)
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
