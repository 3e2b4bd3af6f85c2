"""A peer keeps its sockets open and says nothing."""

import signal

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until
from tests.worker.fleet.asking import BeatEndpoint, see_sent, wait_until_failing, wait_until_well
from tests.worker.fleet.checks import (
    assert_same_bytes_on_every_submit,
    assert_sent_once_in_order,
    schedule_overdue,
    texts_for,
    wait_until_retired,
)


def assert_sigterm_ends(*processes):
    for process in processes:
        process.signal(signal.SIGTERM)
    assert [process.wait() for process in processes] == [0] * len(processes)
    wait_until(lambda: not any(p.survivors() for p in processes), PATIENCE, "the pool to be gone")
    assert [path for process in processes for path in process.tmp.iterdir()] == []


def test_a_silent_database_is_shown_and_outlived_and_does_not_block_sigterm(
    fleet, pg_rig, box, postgres_url, proxy_to
):
    alice, bob = pg_rig.enrol(box), pg_rig.enrol(box, "bob")
    proxy = proxy_to(postgres_url)
    fleet.beat()
    nodes = fleet.worker(database_url=proxy.url), fleet.run(database_url=proxy.url)
    see_sent(pg_rig, alice)
    wait_until_well(*nodes)

    proxy.go_silent()

    scrape = nodes[0].scrape()
    assert (scrape.total("database_up"), scrape.total("broker_up")) == (0, 1)
    for node in nodes:
        wait_until_failing(node, "/healthz", "database calls")
    wait_until_failing(nodes[1], "/readyz", "The database")

    proxy.speak_to_new_connections()

    see_sent(pg_rig, bob)
    wait_until_well(*nodes)
    assert_sent_once_in_order(bob, texts_for(bob, 3))
    assert nodes[1].scrape().series("broker_up") == []

    proxy.go_silent()
    assert proxy.is_holding.wait(PATIENCE)
    assert_sigterm_ends(*nodes)


def test_a_silent_redis_is_shown_and_outlived_and_does_not_block_sigterm(
    fleet, pg_rig, box, redis_server, proxy_to
):
    alice, bob = pg_rig.enrol(box), pg_rig.enrol(box, "bob")
    proxy = proxy_to(redis_server.url)
    beat = fleet.sendlater("beat", "--health-addr", "127.0.0.1:0", broker_url=proxy.url)
    worker, beats_endpoint = fleet.worker(broker_url=proxy.url, lease="5s"), BeatEndpoint(beat)
    see_sent(pg_rig, alice)
    wait_until_well(worker, beats_endpoint)

    proxy.go_silent()

    scrape = worker.scrape()
    assert (scrape.total("database_up"), scrape.total("broker_up")) == (1, 0)
    wait_until_failing(worker, "/readyz", "Redis")
    wait_until_failing(worker, "/healthz", "consumer")
    wait_until_failing(beats_endpoint, "/healthz", "No tick")

    proxy.speak_to_new_connections()

    see_sent(pg_rig, bob)
    wait_until_well(worker, beats_endpoint)
    assert_sent_once_in_order(bob, texts_for(bob, 3))

    proxy.go_silent()
    assert proxy.is_holding.wait(PATIENCE)
    assert_sigterm_ends(worker, beat)
    assert pg_rig.sql("SELECT duty FROM duties WHERE token IS NOT NULL") == []


def test_a_silent_station_shows_as_overdue_work_and_not_as_ill_health(fleet, pg_rig, box, proxy_to):
    proxy = proxy_to(box.url)
    box.url = proxy.url
    alice = pg_rig.enrol(box)
    schedule_overdue(alice, 3)
    pg_rig.sync()
    proxy.go_silent()

    run = fleet.run(request_timeout="1s", lease="15s")

    wait_until(
        lambda: run.scrape().total("station_requests_total", code="error"), PATIENCE, "a request to time out"
    )
    assert run.scrape().total("oldest_due_age_seconds") >= 60
    assert run.get("/healthz") == (200, "ok\n")

    proxy.speak_to_new_connections()

    wait_until_retired(alice)
    assert_sent_once_in_order(alice, texts_for(alice, 3))
    assert_same_bytes_on_every_submit(box)

    proxy.go_silent()
    pg_rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'sync'")
    assert proxy.is_holding.wait(PATIENCE)
    assert_sigterm_ends(run)
    assert pg_rig.sql("SELECT duty FROM duties WHERE token IS NOT NULL") == []
