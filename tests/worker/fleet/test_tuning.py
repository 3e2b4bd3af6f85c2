import os
import platform
import subprocess
import sys

import pytest

EIGHT_THREADS_AT_ONCE = """
import ctypes, threading
from worker.fleet.tuning import tune_for_an_engine

tune_for_an_engine()
together = threading.Barrier(8)
threads = [threading.Thread(target=lambda: (bytes(10_000), together.wait())) for _ in range(8)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc gives each thread a heap")
@pytest.mark.parametrize(("chosen", "heaps"), [({}, 2), ({"MALLOC_ARENA_MAX": "5"}, 5)])
def test_threads_share_two_heaps_unless_the_operator_chose_a_number(chosen, heaps):
    inherited = {name: value for name, value in os.environ.items() if name != "MALLOC_ARENA_MAX"}
    done = subprocess.run(
        [sys.executable, "-c", EIGHT_THREADS_AT_ONCE],
        env=inherited | chosen,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr.count("Arena ") == heaps
