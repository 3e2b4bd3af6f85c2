"""`retry`, `cancel` and `abandon`: of one delivery, of several, or of all that match."""

import sys
from collections import Counter
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError, word
from dispatch.model.bulk import BulkAction, BulkFailure, BulkResult, Selection
from dispatch.when.spans import read_span
from worker.cli.common import AsJson, HolderName, Run, Zone, command_group, connect, print_warning
from worker.cli.echo import echo
from worker.cli.filters import OfKind, OfReason, OfState, OfStation, OfStrand, Overdue, Since, Until
from worker.cli.terminal import local_time, print_json, progress_bar, say_lines, table_lines, warn
from worker.documents import bulk_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands

group = command_group()

_MOST_SHOWN = 20
_ABOUT = {
    BulkAction.CANCEL: "Cancel deliveries, and delete their plans. For one ID, exits 3 if it is too late.",
    BulkAction.RETRY: "Try failed, expired, unknown or waiting deliveries again. What was frozen keeps its bytes.",
    BulkAction.ABANDON: "Stop retrying frozen deliveries.",
}
_SAID_OF_ONE = {
    BulkAction.CANCEL: "Cancelled {it}, which was due {due}.",
    BulkAction.RETRY: "{it} is {state}, due {due}.",
    BulkAction.ABANDON: "Abandoned {it}, which was due {due} and is now {state}.",
}
_DONE = {BulkAction.CANCEL: "Cancelled", BulkAction.RETRY: "Retried", BulkAction.ABANDON: "Abandoned"}


def _add_command(action: BulkAction) -> None:
    @group.command(action.value, help=_ABOUT[action])
    def act(
        ids: Annotated[
            list[str] | None, typer.Argument(metavar="[ID]...", help="Ids, or any unambiguous endings.")
        ] = None,
        every: Annotated[bool, typer.Option("--all", help="All that match the filters below.")] = False,
        state: OfState = None,
        kind: OfKind = None,
        since: Since = None,
        until: Until = None,
        reason: OfReason = None,
        strand: OfStrand = None,
        station: OfStation = None,
        overdue: Overdue = False,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what is chosen.")] = False,
        yes: Annotated[bool, typer.Option("--yes", help="With --all, do not ask first.")] = False,
        tz: Zone = None,
        holder: HolderName = None,
        as_json: AsJson = False,
    ) -> None:
        from dispatch.model.filters import DeliveryFilter

        if every == bool(ids):
            raise BadInput(f"'{action}' takes either IDs or --all", f"see 'sendlater {action} --help'")
        if ids and (overdue or {state, kind, since, until, reason, strand, station} != {None}):
            raise BadInput("Filters go with --all, and not with IDs", "leave out the one or the other")
        run, commands = connect()
        now = run(commands.now())
        if ids and len(ids) == 1 and not dry_run:
            delivery = run(getattr(commands, action)(run(commands.find(ids[0], holder))))
            its_zone = run(commands.zone(delivery.holder, tz))
            echo(run, commands, delivery, as_json, _SAID_OF_ONE[action], now, its_zone, state=delivery.state)
            return
        zone = run(commands.zone(holder, tz))
        if ids:
            selection, missing = _select(run, commands, action, ids, holder)
        else:
            first, last = read_span(since, until, now, zone, print_warning)
            which = DeliveryFilter(
                holder=holder, state=state, kind=kind, since=first, until=last, reason=reason
            )
            which = replace(which, strand=strand, station=station, overdue=overdue)
            selection, missing = run(commands.preview_bulk(action, which)), []
        if dry_run:
            result = BulkResult(list(selection.deliveries), [])
            lines = [*_preview(selection, zone), f"Would {action} {len(result.done)}; nothing was changed."]
        else:
            if every and not yes and selection.deliveries:
                _confirm(selection, zone)
            result = _apply(run, commands, selection)
            lines = [f"{_DONE[action]} {len(result.done)} of {len(selection.deliveries) + len(missing)}."]
        _report(BulkResult(result.done, [*missing, *result.failed]), lines, as_json)


for each in _ABOUT:
    _add_command(each)


def _select(
    run: Run, commands: "Commands", action: BulkAction, ids: list[str], holder: str | None
) -> tuple[Selection, list[BulkFailure]]:
    found, missing = [], []
    if holder is not None:
        run(commands.holder_view(holder))
    for ending in ids:
        try:
            found.append(run(commands.find(ending, holder)))
        except BadInput as error:
            missing.append(BulkFailure(ending, error))
    return run(commands.select_bulk(action, found)), missing


def _preview(selection: Selection, zone: tzinfo) -> list[str]:
    if not (chosen := selection.deliveries):
        return []
    counts = Counter((each.kind, each.state, each.reason) for each in chosen).most_common()
    rows = [(count, *traits) for traits, count in counts]
    holders = sorted({each.holder for each in chosen})
    whose = ", ".join(holders[:5]) + (f" and {len(holders) - 5} more" if len(holders) > 5 else "")
    first, last = (local_time(each.due_at, zone) for each in (chosen[0], chosen[-1]))
    return [
        *table_lines([("COUNT", "KIND", "STATE", "REASON"), *rows]),
        f"Due from {first} to {last}, for {whose}.",
    ]


def _confirm(selection: Selection, zone: tzinfo) -> None:
    action, count = selection.action, len(selection.deliveries)
    if not sys.stdin.isatty():
        raise BadInput(
            f"This would {action} {count}, and there is no terminal to ask on", "add --yes or --dry-run"
        )
    for line in _preview(selection, zone):
        warn(line)
    if not typer.confirm(f"{action.capitalize()} {count}?", err=True):
        raise SendlaterError("Nothing was changed")


def _apply(run: Run, commands: "Commands", selection: Selection) -> BulkResult:
    try:
        with progress_bar(_DONE[selection.action], len(selection.deliveries)) as advance_to:
            return run(commands.apply_bulk(selection, lambda done, _: advance_to(done)))
    except KeyboardInterrupt:
        warn("Interrupted. What was done stays done; repeat the command for the rest.")
        raise


def _report(result: BulkResult, lines: list[str], as_json: bool) -> None:
    if as_json:
        print_json(bulk_document(result))
    else:
        say_lines(lines)
    for failure in result.failed[:_MOST_SHOWN]:
        warn(word(failure.error.message))
    if result.failed:
        remedy = "--json lists them all" if len(result.failed) > _MOST_SHOWN and not as_json else ""
        raise SendlaterError(f"{len(result.failed)} could not be changed", remedy, code="done_in_part")
