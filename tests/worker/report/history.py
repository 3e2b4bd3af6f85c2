"""Histories written straight into the tables, since no test can wait for last March."""

import random
from datetime import UTC, datetime
from itertools import count

from sqlalchemy import insert

from dispatch.when.durations import HOUR, MINUTE, SECOND
from persistence import tables

START = int(datetime(2025, 3, 10, 6, tzinfo=UTC).timestamp()) * SECOND


def window(hours):
    return ("--since", "2025-03-10 06:00", "--until", f"2025-03-10 {6 + hours:02}:00", "--tz", "UTC")


class History:
    def __init__(self, database):
        self._database = database
        self._keys = count(1)
        blank = dict.fromkeys(("service_id", "trust_domain", "gate_url", "login_methods"), "")
        self.insert(tables.stations, [{"id": 1, "url": "https://station.example", **blank}])

    def insert(self, table, rows):
        with self._database.transaction() as tx:
            tx.connection.execute(insert(table), rows)

    def holder(self, name, added_at=START - HOUR, **checkpoint):
        """In sync to this day, unless `checkpoint` says otherwise."""
        with self._database.transaction(writes=False) as tx:
            synced = {"coverage": "complete", "last_complete_at": tx.now}
        row = {
            "id": next(self._keys),
            "name": name,
            "station_id": 1,
            "principal_id": name,
            "added_at": added_at,
            **dict.fromkeys(("control_realm_id", "master_key_id"), ""),
            **dict.fromkeys(("data_key", "bundle"), b""),
            **dict.fromkeys(("device_added_at", "grant_expires_at", "refresh_at"), 0),
        }
        self.insert(tables.holders, [row | synced | checkpoint])
        return row["id"]

    def row(self, holder_id, due_at, state="sent", late=10, reason=None, **columns):
        pk, is_frozen = next(self._keys), state == "frozen"
        return {
            "pk": pk,
            "holder_id": holder_id,
            "id": f"delivery:{pk}",
            "kind": "send",
            "duty": "send",
            "state": state,
            "reason": reason,
            "lane": "",
            "revision": 1,
            "pruned": 0,
            "finished_at": None if is_frozen or state == "scheduled" else due_at + late,
            "frozen_at": due_at if is_frozen else None,
            "body": b"" if is_frozen else None,
            **dict.fromkeys(("due_at", "wake_at", "limits_from"), due_at),
            **columns,
        }

    def delivery(self, *arguments, **columns):
        self.insert(tables.deliveries, [row := self.row(*arguments, **columns)])
        return row

    def gap(self, holder_id, began_at, ended_at):
        self.insert(tables.sync_gaps, [{"holder_id": holder_id, "began_at": began_at, "ended_at": ended_at}])


def attempt(delivery, number, at, result, reason=None):
    owner = {"delivery_pk": delivery["pk"], "holder_id": delivery["holder_id"]}
    return {
        **owner,
        "number": number,
        "started_at": at,
        "finished_at": at,
        "result": result,
        "reason": reason,
    }


def write_incident(history, deliveries=1500):
    """Twelve hours in which one of two Stations is down from 11:10 to 12:25. It is the manual's picture."""
    chance = random.Random(7)
    down, up = START + 310 * MINUTE, START + 385 * MINUTE
    holders = [history.holder(f"holder{number}") for number in range(12)]
    for holder_id in holders[:8]:
        history.gap(holder_id, down, up)
    rows, attempts = [], []
    for _ in range(deliveries):
        holder_id, luck = chance.choice(holders), chance.random()
        due_at = START + int(chance.triangular(-4, 17, 4) % 12 * HOUR)
        late, is_hit = int(chance.lognormvariate(3, 0.5)), holder_id in holders[:8] and down <= due_at < up
        if luck < 0.03:
            ending = ("cancelled", -HOUR, "plan_deleted" if luck < 0.02 else "cancelled_by_command")
        elif is_hit and due_at < down + 2 * MINUTE and luck < 0.4:
            ending = ("unknown", up - due_at, "timeout")
        elif is_hit and luck < 0.2 and due_at + 30 * MINUTE < up:
            ending = ("expired", 30 * MINUTE, "unreachable")
        elif is_hit and luck > 0.96:
            ending = ("failed", up - due_at + 6 * MINUTE, "strand_not_active")
        elif is_hit:
            ending = ("sent", up + (due_at - down) // 3 - due_at)
        else:
            ending = ("sent", late)
        rows.append(row := history.row(holder_id, due_at, *ending))
        if is_hit and due_at < down + 2 * MINUTE and luck >= 0.03:
            retries = range(due_at, min(up, row["finished_at"]), 5 * MINUTE)
            attempts += [attempt(row, n, at, "retryable", "unreachable") for n, at in enumerate(retries, 1)]
    history.insert(tables.deliveries, rows)
    history.insert(tables.attempts, attempts)
