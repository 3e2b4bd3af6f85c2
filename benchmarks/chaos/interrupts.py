"""Ctrl-C is only noted, and acted on between steps, so that it cannot cut short a start or a clean-up."""

import signal

_received: list[int] = []


def defer_interrupts() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: _received.append(received))


def stop_if_interrupted() -> None:
    if _received:
        raise SystemExit(128 + _received[0])
