"""Writes dashboards/*.json. Change the panels here, then run `make dashboards`."""

import json
from pathlib import Path

from ops.grafana.panels import Json, dashboard, graph, stat

FOLDER = Path(__file__).with_name("dashboards")


def rate(selector: str, by: str) -> str:
    return f"sum by ({by}) (rate(sendlater_{selector}[$__rate_interval]))"


def percentiles(histogram: str) -> dict[str, str]:
    buckets = rate(f'{histogram}_bucket{{kind="send"}}', "le")
    return {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in (50, 90, 99)}


def ended(state: str) -> str:
    return f'round(sum(increase(sendlater_deliveries_total{{kind!="notice", state=~"{state}"}}[$__range])))'


def by_station(gauge: str) -> dict[str, str]:
    return {"{{station}}": f"max by (station) (sendlater_station_{gauge})"}


def overview() -> Json:
    overdue = "max(sendlater_oldest_due_age_seconds)"
    firing = 'ALERTS{alertname=~"Sendlater.*", alertstate="firing"}'
    return dashboard(
        "overview",
        "sendlater: overview",
        {
            "On time?": [
                [
                    stat(
                        "On time, last hour",
                        "Sent messages accepted within 2 s of their due time. The objective is 99%.",
                        "percentunit",
                        "1 - sendlater:late_sends:ratio1h",
                        below=0.99,
                    ),
                    stat(
                        "Most overdue",
                        "How long the oldest unfinished delivery of an active holder has been due.",
                        "s",
                        overdue,
                        above=10,
                    ),
                    stat(
                        "Last tick",
                        "Since a worker last handled a tick. Beat sends one a second.",
                        "s",
                        "sendlater:tick_age_seconds:min",
                        above=10,
                    ),
                    stat(
                        "Workers",
                        "Replicas that answer scrapes and reach the database.",
                        "short",
                        "sum(sendlater_database_up) or vector(0)",
                        below=1,
                    ),
                    stat(
                        "Forecast",
                        "How late a rate limit will make the worst peak of the next two days.",
                        "s",
                        "max(sendlater_forecast_lateness_seconds)",
                        above=60,
                    ),
                    stat(
                        "Alerts",
                        "Alerts that are firing. Each has a section in docs/runbooks.md.",
                        "short",
                        f"count({firing}) or vector(0)",
                        above=1,
                    ),
                ],
                [
                    graph(
                        "Lateness of messages",
                        "From due to accepted. A message counts only once it has left.",
                        "s",
                        percentiles("lateness_seconds"),
                    ),
                    graph(
                        "Share of messages late",
                        "Later than 2 s. The objective allows 1%.",
                        "percentunit",
                        {window: f"sendlater:late_sends:ratio{window}" for window in ("5m", "1h", "6h")},
                    ),
                ],
            ],
            "Keeping up?": [
                [
                    graph(
                        "Delivered",
                        "Deliveries that ended as sent, a second.",
                        "ops",
                        {"{{kind}}": rate('deliveries_total{state="sent"}', "kind")},
                    ),
                    graph(
                        "Backlog",
                        "Scheduled includes future plans. Frozen is in flight or retrying, and should stay near zero.",
                        "short",
                        {"{{kind}} {{state}}": "sendlater:backlog:max"},
                    ),
                    graph(
                        "Overdue and tick age",
                        "Both rising: dispatch has stopped. Only overdue: a Station or a channel is not accepting.",
                        "s",
                        {"most overdue": overdue, "last tick": "sendlater:tick_age_seconds:min"}
                        | by_station("oldest_due_age_seconds"),
                    ),
                ]
            ],
            "Failing?": [
                [
                    stat(
                        "Sent", "Messages and reminders delivered in the time range.", "short", ended("sent")
                    ),
                    stat(
                        "Failed or expired",
                        "Messages and reminders given up in the time range.",
                        "short",
                        ended("failed|expired"),
                        above=1,
                    ),
                    stat(
                        "Unknown",
                        "Messages and reminders that may or may not have arrived, in the time range.",
                        "short",
                        ended("unknown"),
                        above=1,
                    ),
                    stat(
                        "Invariant violations",
                        "Attempts stopped in the time range because frozen bytes were damaged.",
                        "short",
                        'round(sum(increase(sendlater_attempts_total{result="invariant_violation"}[$__range])))',
                        above=1,
                    ),
                ],
                [
                    graph(
                        "Not delivered",
                        "Messages and reminders that ended in any state but sent, a second.",
                        "ops",
                        {
                            "{{kind}} {{state}}": rate(
                                'deliveries_total{kind!="notice", state!="sent"}', "kind, state"
                            )
                        },
                    ),
                    graph(
                        "Firing alerts",
                        "Which alerts fired, and when. Empty is good.",
                        "short",
                        {"{{alertname}} {{station}}": f"count by (alertname, station) ({firing})"},
                    ),
                ],
            ],
            "Why?": [
                [
                    graph(
                        "Attempts that did not succeed",
                        "Retryable, throttled and unknown are tried again; rejected is final.",
                        "ops",
                        {"{{result}}": rate('attempts_total{result!~"committed|duplicate"}', "result")},
                    ),
                    graph(
                        "Time for a submit",
                        "From request to answer. If lateness is high and this is low, the delay is in the fleet.",
                        "s",
                        percentiles("attempt_duration_seconds"),
                    ),
                ],
                [
                    graph(
                        "Takeovers",
                        "Claims taken over from a worker that crashed or stalled, a second.",
                        "ops",
                        {"takeovers": "sum(rate(sendlater_leases_expired_total[$__rate_interval]))"},
                    ),
                    graph(
                        "Workers in touch",
                        "How many replicas answer scrapes, and how many reach what they need.",
                        "short",
                        {
                            "scraped": 'sum(up{job="sendlater"})',
                            "database": "sum(sendlater_database_up)",
                            "Redis": "sum(sendlater_broker_up)",
                        },
                    ),
                ],
            ],
        },
    )


def stations() -> Json:
    sync_age, grant = (
        "max(sendlater_oldest_sync_age_seconds)",
        "min(sendlater_soonest_grant_expiry_seconds) < +Inf",
    )
    return dashboard(
        "stations",
        "sendlater: Stations and sync",
        {
            "Holders": [
                [
                    stat(
                        "Active",
                        "Holders that the fleet sends for.",
                        "short",
                        'sendlater:holders:max{state="active"}',
                    ),
                    stat(
                        "Paused",
                        "By hand, or because a Station refused their credentials.",
                        "short",
                        'sendlater:holders:max{state="paused"}',
                        above=1,
                    ),
                    stat(
                        "Stalest sync",
                        "Since the stalest active holder was last read in full.",
                        "s",
                        sync_age,
                        above=300,
                    ),
                    stat(
                        "First grant expires in",
                        "Among active holders; empty if there is none.",
                        "s",
                        grant,
                        below=1800,
                    ),
                ],
            ],
            "Which Station?": [
                [
                    graph(
                        "Down",
                        "1 while a Station does not answer. The 20 most troubled Stations are named.",
                        "short",
                        {"{{station}}": "1 - max by (station) (sendlater_station_up)"},
                    ),
                    graph(
                        "Overdue",
                        "Messages and pins past their due time, less those that a pause holds.",
                        "short",
                        by_station("overdue"),
                    ),
                    graph(
                        "Forecast lateness",
                        "The worst peak of the next two days. `sendlater forecast` names the limit that would cure it.",
                        "s",
                        by_station("forecast_lateness_seconds"),
                    ),
                ]
            ],
            "Stations": [
                [
                    graph(
                        "Requests",
                        "To all Stations, a second. A default Station allows five a second from one address.",
                        "reqps",
                        {"{{operation}}": rate("station_requests_total", "operation")},
                    ),
                    graph(
                        "Answers",
                        "By HTTP status; error means no usable reply. A 404 is normal for a deleted plan.",
                        "reqps",
                        {"{{code}}": rate("station_requests_total", "code")},
                    ),
                    graph(
                        "Trouble",
                        "Requests that were refused credentials, throttled, failed or unanswered.",
                        "reqps",
                        {
                            "{{operation}}": rate(
                                'station_requests_total{code=~"401|429|5..|error"}', "operation"
                            )
                        },
                    ),
                ]
            ],
            "Sync and grants": [
                [
                    graph(
                        "Syncs by coverage",
                        "Unverified: some entries would not open. Partial: the read broke off.",
                        "ops",
                        {"{{coverage}}": rate("syncs_total", "coverage")},
                    ),
                    graph(
                        "Age of the stalest sync",
                        "A plan written since then may not be known to the fleet yet.",
                        "s",
                        {"stalest holder": sync_age},
                    ),
                ],
                [
                    graph(
                        "Time left on the first grant",
                        "Grants are refreshed by three quarters of their life, so this should never near zero.",
                        "s",
                        {"first to expire": grant},
                    ),
                    graph(
                        "Grant refreshes",
                        "Refresh requests a second, by HTTP status.",
                        "reqps",
                        {"{{code}}": rate('station_requests_total{operation="refresh_grant"}', "code")},
                    ),
                ],
            ],
            "Outcome events": [
                [
                    graph(
                        "Pushes",
                        "Events posted to subscriptions, a second. What is refused is tried again.",
                        "reqps",
                        {"{{result}}": rate("event_pushes_total", "result")},
                    ),
                    graph(
                        "Oldest event not yet pushed",
                        "Disabled subscriptions are left out. It should fall back to zero within seconds.",
                        "s",
                        {"oldest": "max(sendlater_oldest_unpushed_event_age_seconds)"},
                    ),
                ],
            ],
            "Encrypted scopes": [
                [
                    graph(
                        "Groups",
                        "By where the holder's device stands. Messages leave only for those that are joined.",
                        "short",
                        {"{{standing}}": "max by (standing) (sendlater_groups)"},
                    ),
                    graph(
                        "Longest lag of a group",
                        "How long a group has been joining or behind. It should fall back to zero within seconds.",
                        "s",
                        {"longest": "max(sendlater_oldest_group_lag_seconds)"},
                    ),
                ],
                [
                    graph(
                        "Messages that wait for a group",
                        "Future ones are included, so this warns before anything is late.",
                        "short",
                        {"{{reason}}": "max by (reason) (sendlater_group_waits)"},
                    ),
                    graph(
                        "Welcomes and Commits",
                        "Applied and refused, a second. What is refused is tried again, and counts again.",
                        "ops",
                        {"{{step}} {{result}}": rate("group_steps_total", "step, result")},
                    ),
                ],
            ],
        },
    )


def dashboards() -> dict[str, str]:
    """The text of each file, by name."""
    built = {"overview.json": overview(), "stations.json": stations()}
    return {name: json.dumps(document, indent=2) + "\n" for name, document in built.items()}


if __name__ == "__main__":
    for file_name, text in dashboards().items():
        (FOLDER / file_name).write_text(text)
