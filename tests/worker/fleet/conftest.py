import pytest
import redis
from celery import Celery

from tests.support.processes import PATIENCE
from worker.fleet.broker import QUEUE
from worker.fleet.ticks import TickScheduler


@pytest.fixture
def broker(redis_server):
    with redis.Redis.from_url(redis_server.url, decode_responses=True, socket_timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def tick(redis_server):
    """Makes the real scheduler send one tick now."""
    with Celery(broker=redis_server.url, set_as_current=False) as app:
        app.conf.update(task_default_queue=QUEUE, result_expires=None)
        scheduler = TickScheduler(app)
        entry = scheduler.add(name="tick", task="sendlater.dispatch", schedule=1)
        yield lambda: scheduler.apply_entry(entry)
