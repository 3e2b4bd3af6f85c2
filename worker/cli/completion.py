"""What the shell offers for a holder or a Strand. It asks no Station, creates nothing and prints no error."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import typer

from dispatch.errors import SendlaterError

if TYPE_CHECKING:
    from worker.client import Client


def holder_names(incomplete: str) -> list[str]:
    with suppress(SendlaterError), _client() as client:
        names = [holder.name for holder in client.run(client.commands.holders())]
        return [name for name in names if name.startswith(incomplete)]
    return []


def strand_names(context: typer.Context, incomplete: str) -> list[str]:
    """Titles are other people's text, and a shell would act on some of it, so each is offered in a plain spelling."""
    with suppress(SendlaterError), _client() as client:
        holder = client.run(client.commands.holder(context.params.get("holder")))
        directory = client.run(client.commands.directory(holder))
        spellings = (directory.shell_spelling(each) for each in directory.strands.values() if each.is_active)
        typed = incomplete.casefold()
        # A shell keeps only what begins with the very letters that were typed, and names match in any case.
        return sorted(
            each if each.startswith(incomplete) else incomplete + each[len(typed) :]
            for each in spellings
            if each.startswith((incomplete, typed))
        )
    return []


@contextmanager
def _client() -> Iterator["Client"]:
    from worker.client import Client
    from worker.logs import configure_logs
    from worker.settings import load_settings
    from worker.storage import has_database

    settings = load_settings()
    if not has_database(settings):
        raise SendlaterError("There is no database yet")
    configure_logs(settings.log_format, "error", when_needed=True)
    with closing(Client(settings, lambda _: None)) as client:
        yield client
