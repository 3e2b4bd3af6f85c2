"""Which deliveries a list or a bulk action is about."""

from dataclasses import dataclass, field, replace

from dispatch.errors import BadInput, argument
from dispatch.model.addresses import station_base_url
from dispatch.model.bulk import BulkAction
from dispatch.model.deliveries import Kind, State
from dispatch.protocol.timestamps import format_timestamp

_LONGEST_REASON = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class DeliveryFilter:
    """A delivery has to meet every member that is set."""

    holder: str | None = None
    state: State | None = None
    kind: Kind | None = None
    # The first and the last due time.
    since: int | None = None
    until: int | None = None
    reason: str | None = None
    # The base URL of the holder's Station.
    station: str | None = None
    # Past its due time, and not yet final.
    overdue: bool = False
    # A Strand's name or id. The database does not know Strands, so `Commands` turns this into `lanes`.
    strand: str | None = field(default=None, repr=False)
    lanes: tuple[str, ...] | None = None
    pks: tuple[int, ...] | None = None
    # What that action can change, less what it takes only if `kind` or `reason` asks for it.
    open_to: BulkAction | None = None

    def describe(self) -> str:
        """Which Strand it is stays private."""
        since, until = (None if at is None else format_timestamp(at) for at in (self.since, self.until))
        named = {"holder": self.holder, "station": self.station, "kind": self.kind, "state": self.state}
        named |= {"reason": self.reason, "since": since, "until": until}
        parts = [f"{name} {value}" for name, value in named.items() if value]
        return ", ".join(parts + ["overdue"] * self.overdue + ["one Strand"] * bool(self.lanes)) or "all"

    def checked(self) -> "DeliveryFilter":
        """Returns it with the Station's address as that is stored."""
        check_span(self.since, self.until)
        if self.reason is not None and not (
            self.reason.isprintable() and 0 < len(self.reason) <= _LONGEST_REASON
        ):
            raise BadInput(f"{argument('reason')} is not a reason code", "write one like 'too_late'")
        try:
            return self if self.station is None else replace(self, station=station_base_url(self.station))
        except ValueError as error:
            raise BadInput(f"{argument('station')} is not valid: {error}") from None


EVERY_DELIVERY = DeliveryFilter()


def check_span(since: int | None, until: int | None) -> None:
    if since is not None and until is not None and until < since:
        raise BadInput(
            "The span ends before it begins",
            f"give {argument('since')} an earlier time, or {argument('until')} a later one",
        )
