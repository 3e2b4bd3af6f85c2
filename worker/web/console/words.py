"""Times, states and errors as the console says them."""

from dataclasses import dataclass
from datetime import date, tzinfo

from dispatch import errors
from dispatch.model.deliveries import Kind, State
from dispatch.model.outcomes import Result
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from dispatch.when.reading import local
from dispatch.when.rule_wording import describe_rule
from dispatch.when.timetable import Timetable
from dispatch.when.zones import zone_label

KINDS = {Kind.SEND: "Message", Kind.REMINDER: "Reminder", Kind.PIN: "Pin", Kind.NOTICE: "Notice"}
STATES = {state: state.capitalize() for state in State} | {State.FROZEN: "Sending"}
RESULTS = {
    None: "No answer yet",
    Result.COMMITTED: "Delivered",
    Result.DUPLICATE: "Already there",
    Result.RETRYABLE: "Did not get through",
    Result.THROTTLED: "Told to wait",
    Result.UNKNOWN: "May have arrived",
    Result.REJECTED: "Refused",
    Result.UNAUTHORIZED: "Not signed in",
    Result.INVARIANT_VIOLATION: "Damaged",
}
# An error names a field by the argument that it fills.
FIELDS = {
    "at": "When",
    "count": "Times",
    "from": "From",
    "mention": "Mention",
    "repeat": "Repeat",
    "skip_holidays": "Skip holidays",
    "strand": "Conversation",
    "tz": "Time zone",
}
_PLACES = {
    "agenda": "the agenda",
    "cancel": "“Cancel”",
    "channel set": "the form under Reminders",
    "edit": "“Edit”",
    "holder list": "the list of holders",
    "list": "the list of deliveries",
    "retry": "“Try again”",
    "series list": "the list of series",
    "series pause": "“Pause”",
    "series resume": "“Resume”",
    "series show": "the series' page",
    "series skip": "“Skip”",
    "series stop": "“Stop”",
    "series unskip": "“Bring back”",
    "show": "its page",
    "strands": "the list of conversations",
}
_WORDING = errors.Wording(
    lambda name: f"“{FIELDS.get(name) or name.replace('_', ' ').capitalize()}”",
    lambda command: _PLACES.get(command) or errors.COMMAND_LINE.command(command),
)
_NEAR_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


@dataclass(frozen=True, slots=True)
class Calendar:
    now: int
    zone: tzinfo

    @property
    def zone_name(self) -> str:
        return zone_label(self.zone)

    @property
    def today(self) -> date:
        return self.date_of(self.now)

    def date_of(self, instant: int) -> date:
        return local(instant, self.zone).date()

    def clock(self, instant: int, seconds: bool = False) -> str:
        return f"{local(instant, self.zone):{'%H:%M:%S' if seconds else '%H:%M'}}"

    def day(self, day: date) -> str:
        return f"{day:%a} {day.day} {day:%b}" + (f" {day.year}" if day.year != self.today.year else "")

    def day_name(self, day: date) -> str:
        return _NEAR_DAYS.get((day - self.today).days) or f"{day:%A}"

    def moment(self, instant: int, seconds: bool = False) -> str:
        return f"{self.day(self.date_of(instant))}, {self.clock(instant, seconds)}"

    def relative(self, instant: int) -> str:
        gap = abs(instant - self.now)
        if gap < SECOND:
            return "now"
        unit = HOUR if gap >= DAY else MINUTE if gap >= MINUTE else SECOND
        said = format_duration(round(gap / unit) * unit).replace(" ", "\N{NO-BREAK SPACE}")
        return f"in {said}" if instant > self.now else f"{said} ago"

    def rule(self, timetable: Timetable) -> str:
        rule, start, holidays = timetable.rule, timetable.start, timetable.days_off.holidays
        said = describe_rule(rule, start)
        if rule.frequency not in ("HOURLY", "MINUTELY") and not {"BYHOUR", "BYMINUTE"} & rule.numbers.keys():
            said += f" at {start:%H:%M}"
        if (zone_name := zone_label(timetable.zone)) != self.zone_name:
            said += f" in {zone_name}"
        return said[0].upper() + said[1:] + (f", except on holidays in {holidays}" if holidays else "")

    def typed(self, instant: int) -> str:
        """As a field takes it back."""
        return f"{local(instant, self.zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def exactly(self, instant: int) -> str:
        """With its offset, which tells the two halves of a repeated hour apart."""
        return local(instant, self.zone).isoformat()


def said(message: str) -> str:
    """An error or a warning of the commands."""
    return errors.word(message, _WORDING)


def in_zone_of(timetable: Timetable, now: int) -> Calendar:
    return Calendar(now, timetable.zone)


def duration(length: float) -> str:
    return format_duration(round(length))


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
