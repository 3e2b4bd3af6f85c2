"""The campaign's short times, and the product's constants that have to shrink with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from dispatch.commands import change as changing
from dispatch.model import learning

# Short enough for a stopped worker to lose its lease, and a hanging request to time out, many times a run.
# A shorter lease lapses by itself on a busy machine, and three lapses make a delivery poison.
LEASE_SECONDS = 6
REQUEST_TIMEOUT_SECONDS = 2
# It stands in for a Station's minute.
WINDOW_SECONDS = 4


@contextmanager
def scaled_constants() -> Iterator[None]:
    with (
        # A database crash strands a command's hold.
        mock.patch.object(changing, "COMMAND_HOLD", 4500 * REQUEST_TIMEOUT_SECONDS),
        # A little over a window, or refusals that are many windows apart would be taken to measure one.
        mock.patch.object(learning, "MEASURED_FOR", 1500 * WINDOW_SECONDS),
        mock.patch.object(learning, "_LOWEST_PER_MINUTE", learning._LOWEST_PER_MINUTE * 60 // WINDOW_SECONDS),
    ):
        yield
