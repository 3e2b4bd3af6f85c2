"""The report as one HTML file that needs no network."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from worker.report.counting import Report
from worker.report.documents import Heading, ranked_reasons, report_document
from worker.report.periods import local
from worker.report.timeline import Step


def render(report: Report, heading: Heading, steps: Sequence[Step]) -> bytes:
    def wall(instant: int) -> str:
        return f"{local(instant, heading.zone):%Y-%m-%d %H:%M:%S %Z}"

    data = report_document(report, heading) | {
        "made": wall(report.made_at),
        "steps": [
            {
                "from": wall(step.start),
                "to": wall(step.end),
                "due": step.due,
                "waiting": step.waiting,
                "ended": step.ended,
                "worst_lateness_ms": step.worst_lateness,
                "reasons": ranked_reasons(step.reasons),
                "holders_with_gaps": step.holders_with_gaps,
            }
            for step in steps
        ],
    }
    style, script = _asset("report.css"), _asset("charts.js") + _asset("report.js")
    page = Template(_asset("report.html")).substitute(
        # Only these two may run, whatever the data holds, and nothing may be fetched.
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=style,
        script=script,
        # With no "<" in it, no name or reason can end the element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return page.encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
