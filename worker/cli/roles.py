"""The commands that run a worker."""

import os
from typing import Annotated

import typer

from worker.cli.common import command_group, settings

group = command_group()


@group.command()
def run() -> None:
    """Run beat, a worker and metrics in one process, with no broker. With SENDLATER_HTTP_ADDR, serve HTTP too."""
    from worker.fleet.roles import run_alone
    from worker.web.beside import ServerProcess
    from worker.web.listening import listen

    loaded = settings(keeps_running=True)
    run_alone(loaded, ServerProcess(listen(loaded.http_addr)) if loaded.http_addr else None)


@group.command()
def serve() -> None:
    """Serve the HTTP API and the console, on SENDLATER_HTTP_ADDR or else 127.0.0.1:8480. It sends nothing."""
    from worker.web.listening import DEFAULT_ADDRESS, listen

    loaded = settings(keeps_running=True)
    with listen(loaded.http_addr or DEFAULT_ADDRESS) as listener:
        from worker.web import server

        server.serve(loaded, listener)


@group.command()
def worker(
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="How many processes send.")] = min(
        os.cpu_count() or 1, 4
    ),
    max_tasks_per_child: Annotated[
        int | None, typer.Option(min=1, help="Replace a process after this many ticks.")
    ] = None,
) -> None:
    """Run one of a fleet's workers. Needs PostgreSQL and Redis."""
    from worker.fleet.roles import run_worker

    run_worker(settings(keeps_running=True), concurrency, max_tasks_per_child)


@group.command()
def beat(
    health_addr: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz and /readyz here.")
    ] = None,
) -> None:
    """Wake a fleet's workers once a second. Several may run."""
    from worker.fleet.roles import run_beat

    run_beat(settings(keeps_running=True), health_addr)
