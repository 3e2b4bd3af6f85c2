"""Each answers how late the neighbour was, in seconds. Infinity means not within a minute."""

import threading
import time
from collections.abc import Callable

import psycopg
from sqlalchemy import update

from benchmarks.neighbours import troubles
from benchmarks.neighbours.stage import LEAD_SECONDS, staged
from dispatch.model.channels import AppriseChannel, WebhookChannel
from persistence.tables import holders
from sandbox import WebhookReceiver, faults
from tests.support.servers import Postgres, free_port


def polls_of_tiny_frames() -> float:
    return _beside_replies(troubles.poll_of_tiny_frames, "subscribe")


def polls_of_entries() -> float:
    return _beside_replies(troubles.poll_of_entries, "subscribe")


def lists_of_entries() -> float:
    return _beside_replies(troubles.list_of_entries, "list")


def polls_of_entries_for_twenty_holders() -> float:
    return _beside_replies(troubles.poll_of_entries, "subscribe", number=20)


def hanging_look_ups() -> float:
    ports = [free_port() for _ in range(8)]
    with staged() as stage, WebhookReceiver() as receiver, troubles.hanging_look_ups(ports):
        station = stage.station()
        stuck = [
            stage.enrol(
                station,
                f"stuck{port}",
                WebhookChannel(url=f"http://localhost:{port}", secret=receiver.secret),
            )
            for port in ports
        ]
        by_name = receiver.url.replace("127.0.0.1", "localhost")
        stage.set_channel("neighbour", WebhookChannel(url=by_name, secret=receiver.secret))
        due = time.time() + LEAD_SECONDS
        for holder in stuck:
            stage.remind(holder, due - 1)
        return stage.reminder_lateness(receiver, due)


def hanging_apprise_addresses() -> float:
    with staged() as stage, WebhookReceiver() as receiver, troubles.silent_server() as server:
        stuck = stage.enrol(
            stage.station(), "stuck", AppriseChannel(urls=troubles.hanging_apprise_urls(server))
        )
        stage.set_channel("neighbour", AppriseChannel(urls=(receiver.url.replace("http://", "json://"),)))
        receiver.fail_next(200, times=10)
        due = time.time() + LEAD_SECONDS + 2
        for earlier in (2, 1):
            stage.remind(stuck, due - earlier)
        return stage.reminder_lateness(receiver, due)


def slow_syncs_beside_a_rate_limit() -> float:
    with staged() as stage:
        station = stage.station(feed=False)
        for n in range(3):
            stage.enrol(station, f"slow{n}")
        limited = stage.enrol(stage.station(rate_limit=300), "limited")
        first_due = time.time() + LEAD_SECONDS
        slow = {stage.client.holder_view(f"slow{n}").id for n in range(3)}

        def linger(holder_id: int) -> None:
            if holder_id in slow:
                time.sleep(max(0, first_due + 3 - time.time()))

        stage.hooks.before["known_entries"].append(linger)
        return stage.message_lateness(limited, first_due)


def locked_holder_row() -> float:
    with Postgres() as server, staged(url := server.create_database()) as stage:
        locked = stage.enrol(stage.station(), "locked")
        first_due = time.time() + LEAD_SECONDS
        locked.app.schedule("locked", first_due - 0.1)
        stage.sync(locked)

        def hold_the_lock() -> None:
            with psycopg.connect(url) as connection:
                time.sleep(max(0, first_due - 0.3 - time.time()))
                connection.execute("SELECT 1 FROM holders WHERE name = 'locked' FOR UPDATE")
                time.sleep(3)

        locker = threading.Thread(target=hold_the_lock)
        locker.start()
        try:
            return stage.message_lateness(stage.neighbour, first_due)
        finally:
            locker.join()


def own_poll_of_entries() -> float:
    """Storing the entries takes the very lock that the holder's messages need."""
    with Postgres() as server, staged(server.create_database()) as stage:
        flooded = stage.enrol(station := stage.station(), "flooded")
        station.inject(troubles.poll_of_entries(tombstones=True), "subscribe")
        return stage.message_lateness(flooded, time.time() + LEAD_SECONDS + 4)


def invalid_stored_bundle() -> float:
    with staged() as stage:
        damaged, store = stage.enrol(stage.station(), "damaged"), stage.client.store
        first_due = time.time() + LEAD_SECONDS
        damaged.app.schedule("damaged", first_due)
        stage.sync(damaged)
        with store.database.transaction() as tx:
            row = tx.connection.execute(holders.select().where(holders.c.name == "damaged")).one()
            sealed = store.keyring.data_key(row.master_key_id, row.data_key).seal(b"{}", "bundle")
            tx.connection.execute(update(holders).where(holders.c.id == row.id).values(bundle=sealed))
        return stage.message_lateness(stage.neighbour, first_due)


def _beside_replies(reply: Callable[[], faults.RawReply], operation: str, number: int = 1) -> float:
    with staged() as stage, troubles.flooding_station(reply, operation, number) as bundles:
        for bundle in bundles:
            stage.add(bundle)
        # The first message is due while the first reply is being parsed.
        return stage.message_lateness(stage.neighbour, time.time() + 1)


SCENARIOS: tuple[Callable[[], float], ...] = (
    polls_of_tiny_frames,
    polls_of_entries,
    lists_of_entries,
    polls_of_entries_for_twenty_holders,
    hanging_look_ups,
    hanging_apprise_addresses,
    slow_syncs_beside_a_rate_limit,
    locked_holder_row,
    own_poll_of_entries,
    invalid_stored_bundle,
)
