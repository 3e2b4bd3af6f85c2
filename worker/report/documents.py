"""The report as JSON. Members may be added, but never renamed or removed."""

from collections import Counter
from dataclasses import dataclass
from datetime import tzinfo

from dispatch.model.deliveries import Kind
from dispatch.protocol.canonical import JsonObject
from worker.documents import timestamp
from worker.report.counting import LEFT_OUT, OUTCOMES, Report, Tally
from worker.report.periods import Unit, label


@dataclass(frozen=True, slots=True)
class Heading:
    """What was asked for."""

    by: Unit
    zone: tzinfo
    holder: str | None
    kind: Kind | None


def report_document(report: Report, heading: Heading) -> JsonObject:
    return {
        "made_at": timestamp(report.made_at),
        "since": timestamp(report.periods[0].start),
        "until": timestamp(report.periods[-1].end),
        "by": heading.by,
        "tz": str(heading.zone),
        "holder": heading.holder,
        "kind": heading.kind,
        "periods": [
            {
                "label": label(period.start, heading.by, heading.zone),
                "start": timestamp(period.start),
                "end": timestamp(period.end),
                **_tally(period.tally),
                "sync": period.sync,
                "holders_with_gaps": period.holders_with_gaps,
            }
            for period in report.periods
        ],
        "total": _tally(report.total),
        "notices": report.notices and _tally(report.notices),
        "left_out": {why: report.left_out[why] for why in LEFT_OUT},
        "in_database": report.in_database,
        "adds_up": not report.differences,
        "differences": report.differences,
        "removed": {
            "holders": report.removed.holders,
            "deliveries": report.removed.deliveries,
            "last_at": timestamp(report.removed.last_at),
        },
    }


def ranked_reasons(reasons: Counter[tuple[str, str]]) -> list[JsonObject]:
    ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
    return [{"outcome": outcome, "reason": reason, "count": count} for (outcome, reason), count in ranked]


def _tally(tally: Tally) -> JsonObject:
    return {
        "due": tally.due,
        **{outcome: tally.outcomes[outcome] for outcome in OUTCOMES},
        "lateness_ms": tally.lateness,
        "reasons": ranked_reasons(tally.reasons),
        "pruned": {"bodies": tally.bodies_erased, "attempts": tally.attempts_deleted},
    }
