import signal
import sys
from contextlib import suppress

import pytest

from tests.support.processes import PATIENCE, Fleet
from tests.support.waiting import wait_until

psutil = pytest.importorskip("psutil", reason="`make bench` installs what the benchmark needs")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.system
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_a_benchmark_that_is_ended_leaves_no_process_behind(tmp_path):
    with Fleet(tmp_path, {}) as fleet:
        benchmark = fleet.python("-m", "benchmarks.speed", "--only", "steady")
        wait_until(lambda: list(benchmark.tmp.glob("sendlater-bench-*/process-2")), PATIENCE, "its worker")
        started = psutil.Process(benchmark.pid).children(recursive=True)

        benchmark.signal(signal.SIGTERM)

        assert benchmark.wait() == 128 + signal.SIGTERM
        wait_until(lambda: not any(map(is_alive, started)), PATIENCE, "its processes to end")
