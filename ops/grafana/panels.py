"""Grafana's JSON for panels and their layout."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_HEIGHTS = {"stat": 4, "timeseries": 8}


def stat(
    title: str, about: str, unit: str, query: str, *, above: float | None = None, below: float | None = None
) -> Json:
    """One current number, red when it is at or `above`, or `below`, its limit."""
    if above is not None:
        steps = [("green", None), ("red", above)]
    else:
        steps = [("text", None)] if below is None else [("red", None), ("green", below)]
    panel = _panel("stat", title, about, unit, {"": query})
    panel["targets"][0].update(instant=True, range=False)
    panel["options"] = {"graphMode": "none", "reduceOptions": {"calcs": ["last"]}}
    panel["fieldConfig"]["defaults"].update(
        thresholds={"mode": "absolute", "steps": [{"color": color, "value": at} for color, at in steps]},
        # A share of nothing is NaN, and a quiet hour is no fault.
        mappings=[
            {"type": "special", "options": {"match": "nan", "result": {"text": "idle", "color": "text"}}}
        ],
    )
    return panel


def graph(title: str, about: str, unit: str, queries: Mapping[str, str]) -> Json:
    """`queries` are keyed by legend."""
    panel = _panel("timeseries", title, about, unit, queries)
    panel["fieldConfig"]["defaults"].update(min=0, custom={"fillOpacity": 10, "showPoints": "never"})
    panel["options"] = {"tooltip": {"mode": "multi", "sort": "desc"}}
    return panel


def _panel(kind: str, title: str, about: str, unit: str, queries: Mapping[str, str]) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": _SOURCE,
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend}
            for number, (legend, query) in enumerate(queries.items())
        ],
    }


def dashboard(name: str, title: str, sections: Mapping[str, Sequence[Sequence[Json]]]) -> Json:
    """Each section is a list of lines, and the panels of a line share its width."""
    panels, ids, top = [], count(1), 0
    for heading, lines in sections.items():
        for line in ([{"type": "row", "title": heading, "collapsed": False, "panels": []}], *lines):
            height = _HEIGHTS.get(line[0]["type"], 1)
            edges = [_GRID_WIDTH * place // len(line) for place in range(len(line) + 1)]
            for panel, left, right in zip(line, edges, edges[1:], strict=False):
                position = {"x": left, "y": top, "w": right - left, "h": height}
                panels.append({"id": next(ids), **panel, "gridPos": position})
            top += height
    source = {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}
    return {
        "uid": f"sendlater-{name}",
        "title": title,
        "tags": ["sendlater"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "links": [
            {
                "type": "dashboards",
                "title": "sendlater",
                "tags": ["sendlater"],
                "keepTime": True,
                "includeVars": True,
            }
        ],
        "templating": {"list": [source]},
        "panels": panels,
    }
