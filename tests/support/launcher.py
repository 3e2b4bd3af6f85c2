"""`sendlater`, with traps that make the process signal itself at a chosen call.

Run as `python launcher.py TRAPS_AS_JSON COMMAND…`. See `processes.Trap` for the members.
"""

import functools
import inspect
import json
import os
import pkgutil
import signal
import sys
import threading
from pathlib import Path

from worker.cli import main


def _set_trap(method, when, signal_number, match, once, record):
    owner_name, _, name = method.rpartition(".")
    owner = pkgutil.resolve_name(owner_name)
    original = getattr(owner, name)

    def spring(moment, *seen):
        if moment != when or match not in repr(seen):
            return
        try:
            with Path(record).open("x" if once else "a") as file:
                file.write(f"{os.getpid()}\n")
        except FileExistsError:
            return
        # Aimed at this thread, which might otherwise run on while another one takes the signal.
        signal.pthread_kill(threading.get_ident(), signal_number)

    def trapped(self, *arguments, **options):
        spring("before", arguments)
        answer = original(self, *arguments, **options)
        spring("after", arguments, answer)
        return answer

    async def trapped_coroutine(self, *arguments, **options):
        spring("before", arguments)
        answer = await original(self, *arguments, **options)
        spring("after", arguments, answer)
        return answer

    wrapper = trapped_coroutine if inspect.iscoroutinefunction(original) else trapped
    setattr(owner, name, functools.wraps(original)(wrapper))


if __name__ == "__main__":
    for trap in json.loads(sys.argv.pop(1)):
        _set_trap(**trap)
    main()
