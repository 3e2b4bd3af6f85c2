import gc
import os
import shutil
import signal
from contextlib import ExitStack

import pytest

from persistence import schema
from persistence.db.database import Database
from sandbox import Sandbox, WebhookReceiver
from tests.support.proxy import Proxy
from tests.support.rig import Rig
from tests.support.servers import Postgres, Redis
from worker.logs import configure_logs

# Besides these, a test is in the system suite if it is marked `system`.
_SYSTEM_PATHS = (
    "tests/dispatch/commands/test_pausing.py",
    "tests/dispatch/duties/",
    "tests/dispatch/enrolment/",
    "tests/dispatch/pipeline/encrypted/",
    "tests/dispatch/pipeline/test_poison.py",
    "tests/fuzz/",
    "tests/model/",
    "tests/ops/test_fleet.py",
    "tests/ops/test_rules.py",
    "tests/simulation/",
    "tests/support/test_servers.py",
    "tests/support/test_stepping.py",
    "tests/test_packaging.py",
    "tests/worker/cli/test_moving.py",
    "tests/worker/fleet/",
    "tests/worker/web/console/",
    "tests/worker/web/test_access.py",
)
# Fixtures, and values of parameters, that mean another process.
_SYSTEM_NEEDS = ("browser", "fleet", "postgres", "redis_server", "solo", "stepping_rig")


def pytest_configure(config):
    config.addinivalue_line("markers", "system: slow or of several processes, so run by `make test-system`")


def pytest_itemcollected(item):
    needs = [*item.fixturenames, *(item.callspec.params.values() if hasattr(item, "callspec") else ())]
    if item.nodeid.startswith(_SYSTEM_PATHS) or any(need in _SYSTEM_NEEDS for need in needs):
        item.add_marker("system")


@pytest.fixture(scope="session", autouse=True)
def _no_long_pauses():
    """As in a worker. Scanning every collected test, or drawing structlog's own tracebacks, can outlast a lease."""
    gc.freeze()
    configure_logs("json", "error")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell starts background jobs with it ignored, and every process that a test starts would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    """No test sees the settings, or the data folder, of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("SENDLATER_")]:
        if name != "SENDLATER_TEST_VECTORS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("SENDLATER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SENDLATER_METRICS_ADDR", "127.0.0.1:0")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _migrated_template(postgres):
    url = postgres.create_database()
    schema.migrate(Database(url, pooled=False))
    return url


@pytest.fixture
def postgres_url(postgres, _migrated_template):
    url = postgres.create_database(_migrated_template)
    yield url
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def _migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "test.db"
    schema.migrate(Database(f"sqlite:///{path}", pooled=False))
    return path


@pytest.fixture
def sqlite_url(tmp_path, _migrated_file):
    """A copy, since migrating would take longer than most of these tests."""
    return f"sqlite:///{shutil.copy(_migrated_file, tmp_path)}"


@pytest.fixture(params=["sqlite", "postgres"])
def any_url(request):
    """Runs a test on both databases."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def proxy_to():
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(Proxy(url))


@pytest.fixture
def receiver():
    with WebhookReceiver() as started:
        yield started


@pytest.fixture
def make_box():
    """A Station with the usual limit of 300 requests a minute. A test that wants none says why."""

    def make(rate_limit=300, unlimited_because=None, **options):
        assert rate_limit is not None, "give a higher limit, or a reason as unlimited_because"
        return stack.enter_context(Sandbox(rate_limit=None if unlimited_because else rate_limit, **options))

    with ExitStack() as stack:
        yield make


@pytest.fixture
def box(make_box):
    """A Station with no change feed, so that a test decides when the mirror learns of a change."""
    return make_box(feed=False)


@pytest.fixture
def roomy_box(make_box):
    """For a test of hundreds of messages, which the usual limit would stretch over minutes."""
    return make_box(feed=False, rate_limit=30_000)


@pytest.fixture
def make_rig(monkeypatch, capsys):
    with ExitStack() as stack:
        yield lambda url, **settings: stack.enter_context(Rig(url, monkeypatch, capsys, **settings))


@pytest.fixture
def rig(make_rig, sqlite_url):
    return make_rig(sqlite_url)


@pytest.fixture
def any_rig(make_rig, any_url):
    return make_rig(any_url)


@pytest.fixture
def make_web(make_rig):
    """It asks for `make_rig` so that its servers stop before the rigs do."""
    from tests.support.web import Web

    with ExitStack() as stack:
        yield lambda rig, **settings: stack.enter_context(Web(rig, **settings))


@pytest.fixture
def web(make_web, rig):
    return make_web(rig)


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)
