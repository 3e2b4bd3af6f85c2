"""Commands that keep running."""

import os
from pathlib import Path
from typing import Annotated

import typer

from worker.cli.common import AsJson, command_group, settings

group = command_group()


@group.command()
def demo(as_json: AsJson = False) -> None:
    """Show the whole story on a throwaway sandbox, then exit."""
    from worker.cli.demo import run_demo

    run_demo(as_json)


@group.command()
def run() -> None:
    """Run beat, a worker and metrics in one process, with no broker."""
    from worker.fleet.roles import run_alone

    run_alone(settings(keeps_running=True))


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


@group.command()
def sandbox(
    holder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An account to make; alice by default. May be repeated."),
    ] = None,
    newcomer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An account with no bundle, to try 'enrol' on. May be repeated."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where NAME.bundle.json is written.")] = Path(),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address that workers use, if it differs.")
    ] = None,
    rate_limit: Annotated[int | None, typer.Option(min=1, help="Requests allowed a minute.")] = None,
    hide_limit: Annotated[
        bool, typer.Option("--hide-limit", help="Enforce --rate-limit without advertising it.")
    ] = False,
    latency: Annotated[
        int, typer.Option(min=0, max=60_000, metavar="MS", help="Delay each answer by MS milliseconds.")
    ] = 0,
    sovereign: Annotated[bool, typer.Option("--sovereign", help="Refuse unsigned requests.")] = False,
    traffic: Annotated[
        int,
        typer.Option(
            min=0, max=600, metavar="N", help="Have the holders' apps schedule N messages a minute in all."
        ),
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Run a stand-in Station in memory, and write bundles for its holders."""
    from worker.cli.sandbox import run_sandbox

    names = holder or ([] if newcomer else ["alice"])
    run_sandbox(
        names,
        newcomer or [],
        out,
        host,
        port,
        public_url,
        rate_limit,
        traffic,
        as_json,
        hide_limit=hide_limit,
        latency_ms=latency,
        sovereign=sovereign,
    )
