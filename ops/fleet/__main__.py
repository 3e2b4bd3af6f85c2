"""`make fleet`"""

import argparse
import shlex
import signal
import sys
from contextlib import suppress

import pytest

from ops.fleet.local import FleetError, LocalFleet

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    parser = argparse.ArgumentParser("make fleet ARGS=", description="Run the demo fleet without Docker.")
    parser.add_argument("--workers", type=_positive, default=2, help="how many replicas (default 2)")
    parser.add_argument("--speed", type=_positive, default=1, help="divide the alerts' windows by this")
    parser.add_argument("--prometheus-port", type=_positive, default=0, help="default: any free port")
    options = parser.parse_args()
    for number in _ENDINGS:
        signal.signal(number, _interrupt)
    print("Starting the fleet ...", flush=True)
    try:
        with suppress(KeyboardInterrupt), LocalFleet(**vars(options)) as fleet:
            print(_introduce(fleet), flush=True)
            while True:
                signal.pause()
    # The servers are the tests' own, and report a missing program as a test would.
    except (FleetError, pytest.skip.Exception, pytest.fail.Exception) as error:
        sys.exit(str(error))
    print("The fleet has stopped.")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("write a whole number, 1 or more")
    return int(text)


def _interrupt(*_: object) -> None:
    # A second signal would cut the cleaning up short.
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _introduce(fleet: LocalFleet) -> str:
    workers, [beat], [sandbox], [web] = (
        fleet.replicas[name] for name in ("worker", "beat", "sandbox", "web")
    )
    settings = fleet.folder / "env"
    settings.write_text(
        "".join(
            f"export {name}={shlex.quote(value)}\n" for name, value in workers[0].service.environment.items()
        )
    )
    rows = [
        ("Prometheus", fleet.prometheus.url),
        ("Alerts", f"{fleet.prometheus.url}/api/v1/alerts"),
        *((worker.name, f"http://{worker.address}/metrics (pid {worker.pid})") for worker in workers),
        ("HTTP", f"http://{web.address} (pid {web.pid})"),
        ("beat", f"pid {beat.pid}"),
        ("Redis", fleet.redis.url),
        ("Sandbox", f"http://{sandbox.address}"),
        ("Logs", str(fleet.folder)),
        ("Commands", f"(. {settings}; .venv/bin/sendlater status)"),
        ("A token", f"(. {settings}; .venv/bin/sendlater token create --holder alice)"),
    ]
    return "\n".join(
        [*(f"  {name:<11}{value}" for name, value in rows), "Ctrl-C stops it and deletes its data."]
    )


if __name__ == "__main__":
    main()
