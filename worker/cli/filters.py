"""The options that choose deliveries, for a list or a bulk action."""

from typing import Annotated

import typer

from dispatch.model.deliveries import Kind, State
from worker.cli.common import strand_option

OfState = Annotated[State | None, typer.Option(case_sensitive=False, help="Only this state.")]
OfKind = Annotated[Kind | None, typer.Option(case_sensitive=False, help="Only this kind.")]
Since = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only what is due from then: 'yesterday', '2h ago'.")
]
Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only what is due by then, or by that day's end.")
]
OfReason = Annotated[str | None, typer.Option(metavar="CODE", help="Only this reason.")]
OfStrand = Annotated[str | None, strand_option("Only this Strand's.")]
OfStation = Annotated[str | None, typer.Option(metavar="URL", help="Only this Station's holders.")]
Overdue = Annotated[bool, typer.Option("--overdue", help="Only what is late and still waiting.")]
