"""Redis as it is run in production: with TLS, failing over, as a cluster, and shared."""

import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest
import redis

from persistence import schema
from persistence.db.database import Database
from tests.support.certificates import Authority
from tests.support.doctor import assert_finds
from tests.support.processes import PATIENCE, Fleet
from tests.support.servers import HOST, Redis, free_port
from tests.support.waiting import wait_until
from tests.worker.fleet.asking import last_tick, see_sent, wait_until_failing, wait_until_well

PASSWORD = "hunter2@/;#"
CELERY = ("-m", "celery", "-A", "worker.app")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "ours")


@pytest.fixture
def start_redis():
    with ExitStack() as stack:
        yield lambda *lines, **options: stack.enter_context(Redis(*lines, **options))


def secure_url(server, query=""):
    return f"rediss://:{quote(PASSWORD, safe='')}@{HOST}:{server.port}/0?{query}"


def start_secure(start_redis, certificate, *lines):
    return start_redis(f'requirepass "{PASSWORD}"', "tls-auth-clients no", *lines, certificate=certificate)


def logins(server):
    """How often the server has been sent a password, apart from this once."""
    with redis.Redis(HOST, server.port, password=PASSWORD, ssl=True, ssl_cert_reqs="none") as client:
        counted = client.info("commandstats")
    return sum(counted.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello")) - 1


def test_a_running_fleet_keeps_its_password_from_a_server_that_it_does_not_trust(
    fleet, pg_rig, box, authority, start_redis, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    certificate = authority.issue(HOST)
    server = start_secure(start_redis, certificate)
    beat, worker = fleet.beat(broker_url=secure_url(server)), fleet.worker(broker_url=secure_url(server))
    see_sent(pg_rig, pg_rig.enrol(box))

    server.stop(immediate=True)
    certificate.write_bytes(Authority(tmp_path / "another").issue(HOST).read_bytes())
    server.start()

    def failures():
        return len(beat.events("tick_not_sent")), len(worker.events("broker_unavailable"))

    before = failures()
    wait_until(
        lambda: min(b - a for a, b in zip(before, failures(), strict=True)) > 1,
        20,
        "beat and the worker to try the new server",
    )
    wait_until_failing(worker, "/readyz", "ssl_ca_certs")
    assert logins(server) == 0
    assert "hunter2" not in beat.err + worker.err


def test_celerys_own_beat_verifies_too_whatever_celerys_variables_say(
    fleet, authority, start_redis, monkeypatch
):
    server = start_secure(start_redis, authority.issue(HOST))
    monkeypatch.setenv("CELERY_BROKER_URL", secure_url(server))

    beat = fleet.python(*CELERY, "beat", broker_url=secure_url(server))

    beat.wait_for_event("tick_not_sent")
    assert logins(server) == 0


@pytest.mark.parametrize(
    ("host", "query", "health", "words"),
    [
        (HOST, "", "failed", "ssl_ca_certs=FILE"),
        (HOST, "ssl_ca_certs={ca}", "ok", "Redis answers"),
        (HOST, "ssl_ca_certs={ca}&ssl_cert_reqs=CERT_REQUIRED", "ok", "Redis answers"),
        ("other.invalid", "ssl_ca_certs={ca}", "failed", "certificate"),
        ("other.invalid", "ssl_ca_certs={ca}&ssl_check_hostname=false", "warning", "ssl_check_hostname"),
        (HOST, "ssl_cert_reqs=none", "warning", "not verified"),
        (HOST, "ssl_ca_certs={ca}.missing", "failed", "ssl_ca_certs"),
    ],
)
def test_doctor_judges_the_certificate(rig, authority, start_redis, monkeypatch, host, query, health, words):
    server = start_secure(start_redis, authority.issue(host))
    monkeypatch.setenv("SENDLATER_BROKER_URL", secure_url(server, query.format(ca=authority.path)))

    assert_finds(rig, "broker", health, words)
    assert bool(logins(server)) == (health != "failed")


def test_options_in_the_url_reach_beat_and_the_worker_alike(fleet, pg_rig, box, authority, start_redis):
    own = authority.issue("client.invalid")
    lines = ("tls-auth-clients yes", f"tls-ca-cert-file {authority.path}")
    server = start_secure(start_redis, authority.issue(HOST), *lines)
    options = f"ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={authority.path}&ssl_certfile={own}"
    url = secure_url(server, f"db=3&socket_timeout=5&{options}")

    fleet.beat(broker_url=url)
    worker = fleet.worker(broker_url=url)

    see_sent(pg_rig, pg_rig.enrol(box))
    wait_until_well(worker)
    secure = {"ssl": True, "ssl_ca_certs": authority.path, "ssl_certfile": own}
    with redis.Redis(HOST, server.port, password=PASSWORD, **secure) as client:
        assert client.info("keyspace").keys() == {"db3"}


def test_a_fleet_follows_a_failover_and_says_what_is_wrong_meanwhile(
    fleet, pg_rig, box, redis_server, broker, start_redis, proxy_to, monkeypatch
):
    address, successor = proxy_to(redis_server.url), start_redis()
    monkeypatch.setenv("SENDLATER_BROKER_URL", address.url)
    beat, worker = fleet.beat(broker_url=address.url), fleet.worker(broker_url=address.url)
    see_sent(pg_rig, pg_rig.enrol(box, "alice"))

    broker.replicaof(HOST, successor.port)

    wait_until_failing(worker, "/readyz", "read-only")
    assert_finds(pg_rig, "broker", "failed", "primary")
    assert "read-only" in worker.wait_for_event("broker_unavailable")["why"]
    assert worker.scrape().total("broker_up") == 0

    # As when a name moves: connections that are open stay with the old primary.
    address.point_at(successor.url)

    see_sent(pg_rig, pg_rig.enrol(box, "bob"))
    ticked_at = last_tick(pg_rig)
    wait_until(lambda: last_tick(pg_rig) > ticked_at + 1000, PATIENCE, "beat to tick again")
    wait_until_well(worker)
    assert (beat.stop(), worker.stop()) == (0, 0)


@pytest.mark.parametrize(("has_slots", "database"), [(True, 0), (False, 0), (True, 1)])
def test_a_cluster_is_named(fleet, pg_rig, start_redis, monkeypatch, has_slots, database):
    server = start_redis("cluster-enabled yes", f"cluster-port {free_port()}")
    if has_slots:
        with redis.Redis.from_url(server.url, decode_responses=True) as client:
            client.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        wait_until(lambda: "Cluster state changed: ok" in server.log(), what="the cluster to form")
    url = f"redis://{HOST}:{server.port}/{database}"
    monkeypatch.setenv("SENDLATER_BROKER_URL", url)

    assert_finds(pg_rig, "broker", "failed", "cluster mode")
    if has_slots and not database:
        for process in [fleet.beat(broker_url=url), fleet.worker(broker_url=url)]:
            assert process.wait() == 2
            assert "cluster mode" in process.err


def test_a_redis_that_is_out_of_memory_fails(rig, redis_server, broker, monkeypatch):
    monkeypatch.setenv("SENDLATER_BROKER_URL", redis_server.url)
    broker.config_set("maxmemory", 1)

    assert_finds(rig, "broker", "failed", "maxmemory")


def test_each_of_two_fleets_on_one_redis_gets_every_tick(
    fleet, pg_rig, postgres, make_rig, redis_server, broker, tick, tmp_path
):
    schema.migrate(Database(url := postgres.create_database(), pooled=False))
    rigs = pg_rig, make_rig(url)
    with Fleet(tmp_path / "other", rigs[1].env, broker_url=redis_server.url) as other:
        fleet.worker(), other.worker()
        for _ in range(4):
            wait_until(lambda: broker.info("clients")["blocked_clients"] == 2, PATIENCE, "both to poll")
            before = [last_tick(rig) for rig in rigs]

            tick()

            wait_until(
                lambda: all(last_tick(rig) != was for rig, was in zip(rigs, before, strict=True)),  # noqa: B023
                20,
                "both fleets to be woken",
            )


def test_a_fleet_that_has_gone_is_struck_off(fleet, broker, tick):
    worker = fleet.worker()
    [queue] = wait_until(lambda: broker.smembers("sendlater.fleets"), PATIENCE, "the worker to sign up")
    assert worker.stop() == 0

    for _ in range(30):
        tick()

    assert broker.smembers("sendlater.fleets") == set()
    assert (broker.llen(queue), broker.ttl(queue) > 0) == (20, True)
    assert json.loads(broker.lindex("sendlater", 0))["headers"]["task"] == "sendlater.dispatch"
