"""Which column each heading stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self
from unicodedata import normalize

from dispatch.errors import BadInput, argument
from dispatch.model.records import TIME_COLUMNS
from dispatch.when.durations import quote

IGNORE = "ignore"

# Each column's usual headings, without spaces and accents. Where a file has two of them, the earlier is read.
_HEADINGS = {
    "strand": "strand strandid channel channelname channelid conversation room chat destination to recipient "
    "kanal canal canale kanaal",
    "at": "at when sendat datetime dateandtime scheduledat scheduledfor scheduled schedule dueat due publishat "
    "postat timestamp start startsat zeitpunkt fechayhora dateetheure 日時",
    "date": "date senddate postdate postingdate publishdate scheduleddate scheduledate duedate startdate day "
    "datum fecha data dato дата 日付 日期",
    "time": "time sendtime posttime postingtime publishtime scheduledtime scheduletime duetime starttime "
    "timeofday hour uhrzeit zeit heure hora ora tijd tid godzina время 時刻 時間 时间",
    "text": "text message messagetext body messagebody content msg post posttext caption announcement nachricht "
    "texte mensaje texto mensagem messaggio testo bericht tekst текст сообщение 本文 メッセージ subject summary",
    "tz": "tz timezone zone tzid tzname timezonename utcoffset zeitzone fuseauhoraire zonahoraria fusohorario",
    "ampm": "ampm",
    "realm": "realm realmid",
    "holder": "holder",
    "key": "key",
    "markdown": "markdown",
    "reply_to": "replyto inreplyto",
    "repeat": "repeat repeats recurrence recurring rrule",
    "until": "repeatuntil until",
    "count": "repeatcount",
    "delay": "delay offset",
    "date_part": "year month week",
    "escaped": "escaped",
}
# An agenda's own columns. In any other file these headings may mean anything.
_OF_AN_AGENDA = {"kind": "kind", "series": "series", "id": IGNORE, "strandtitle": IGNORE}
_MEANINGS = {
    normalize("NFKD", heading): (column, rank)
    for column, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split())
}
_MAY_BE_CHOSEN = (
    *(name for name in _HEADINGS if name not in ("ampm", "delay", "date_part", "escaped")),
    IGNORE,
)
_LONGEST_HEADING = 100


class Column(NamedTuple):
    heading: str
    # What it stands for, if anything.
    name: str | None
    # False if another column stands for the same, and is read instead.
    is_read: bool


@dataclass(frozen=True, slots=True)
class Layout:
    """What the person who imports a file has said about its columns."""

    # Each of the file's headings that was given a meaning, with that meaning.
    chosen: dict[str, str] = field(default_factory=dict)
    has_default_strand: bool = False

    @classmethod
    def of(cls, choices: Sequence[str], has_default_strand: bool) -> Self:
        """Each choice is like `at=Posting Time`."""
        chosen: dict[str, str] = {}
        for choice in choices:
            name, _, heading = (part.strip() for part in choice.partition("="))
            if (name := name.lower().replace("-", "_")) not in _MAY_BE_CHOSEN or not _fold(heading):
                raise BadInput(
                    f"{argument('column')} {quote(choice)} is not like at=HEADER",
                    f"put one of {', '.join(_MAY_BE_CHOSEN)} before the =",
                )
            if _fold(heading) in map(_fold, chosen) or (name != IGNORE and name in chosen.values()):
                raise BadInput(f"{argument('column')} {quote(choice)} contradicts another", "leave one out")
            chosen[heading] = name
        return cls(chosen, has_default_strand)

    def columns(self, headings: Sequence[str]) -> list[Column]:
        folded = list(map(_fold, headings))
        meanings = _MEANINGS
        if "escaped" in folded:
            meanings = meanings | {heading: (name, 0) for heading, name in _OF_AN_AGENDA.items()}
        if self.chosen:
            taken = self.chosen.values()
            meanings = {heading: meaning for heading, meaning in meanings.items() if meaning[0] not in taken}
            meanings |= {_fold(heading): (name, 0) for heading, name in self.chosen.items()}
        found = [meanings.get(heading) for heading in folded]
        best: dict[str, int] = {}
        for name, rank in filter(None, found):
            best[name] = min(rank, best.get(name, rank))
        # These are only held against the row's time.
        best["date_part"] = -1
        return [
            Column(heading, meaning[0], best[meaning[0]] == meaning[1])
            if meaning
            else Column(heading, None, False)
            for heading, meaning in zip(headings, found, strict=True)
        ]

    def lacks(self, headings: Sequence[str]) -> list[str]:
        """What a row would need to be the header."""
        names = {column.name for column in self.columns(headings)}
        has = {
            "strand": self.has_default_strand or "strand" in names,
            "at": not names.isdisjoint(TIME_COLUMNS),
            "text": "text" in names,
        }
        return [name for name, is_there in has.items() if not is_there]

    def check_choices(self, headings: Sequence[str]) -> None:
        present = set(map(_fold, headings))
        if absent := next((heading for heading in self.chosen if _fold(heading) not in present), None):
            raise BadInput(f"The file has no column {quote(absent)}", f"check {argument('column')}")


def has_own_names(headings: Sequence[str]) -> bool:
    """Such a row is the header, even below one that would do, as a title like "Date, Message" would."""
    folded = set(map(_fold, headings))
    return {"at", "text"} <= folded and not folded.isdisjoint(("strand", "strandid"))


def named_twice(columns: Sequence[Column]) -> str | None:
    names = [column.name for column in columns if column.is_read and column.name != IGNORE]
    return next((name for name in names if names.count(name) > 1), None)


def _fold(heading: str) -> str:
    return _fold_short(heading) if len(heading) <= _LONGEST_HEADING else ""


@lru_cache(maxsize=1024)
def _fold_short(heading: str) -> str:
    letters = normalize("NFKD", heading.lower())
    # Japanese keeps its voicing marks, which are no accents.
    return "".join(letter for letter in letters if letter.isalnum() or letter in "\u3099\u309a")
