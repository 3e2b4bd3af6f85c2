"""The holders playing their parts, by command and on their other devices, and noting what they were told."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from benchmarks.chaos.evidence import Blow, Effect, Evidence, Intent, Traffic, Version, now
from benchmarks.chaos.scaling import WINDOW_SECONDS
from benchmarks.chaos.script import STRANDS_PER_HOLDER, Action, Commit, Part, has_consented
from benchmarks.chaos.stage import Stage
from dispatch.commands.edits import Edit
from dispatch.errors import SendlaterError, StoreUnavailable, WriteUnknown
from dispatch.model.bundle import parse_bundle
from sandbox import Holder, Submit, faults

# How long before a plan's due time its Commit is made, or lies in wait for the submit.
COMMIT_LEAD = 300
_UNCOVERED_SECONDS = 1.5
_DIRECT_STRAND = 2


class People:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._holders: list[Holder] = []
        self._strands: list[list[str]] = []
        self.intents: dict[int, Intent] = {}
        self.groups = 0
        # They excuse a wait as a fault does, since the holder has to catch up and back up a new root.
        self.commits: list[tuple[Commit, Blow]] = []

    def enrol(self) -> None:
        number, stations = len(self._holders), self._stage.stations
        holder = stations[number % len(stations)].add_holder(
            f"holder-{number}", encrypted=has_consented(number)
        )
        self._holders.append(holder)
        scopes = []
        if has_consented(number):
            scopes = [holder.mls.add_realm(members=3), holder.mls.add_direct("peer")]
            # Stations differ in whether they say why a direct conversation refuses a message.
            scopes[-1].hide_causes(number % 3 == 0)
        self.groups += len(scopes)
        plain = [holder.add_strand() for _ in range(STRANDS_PER_HOLDER - len(scopes))]
        self._strands.append([*plain, *(scope.strand_id for scope in scopes)])
        self._stage.client.add_holder(parse_bundle(json.dumps(holder.bundle).encode()))

    def write(self, part: Part, start: int) -> None:
        version = Version(f"plan {part.number}", start + part.due)
        holder, strand_id = self._holders[part.holder], self._strands[part.holder][part.strand]
        plan_id = holder.app.schedule(version.text, _seconds(version.send_at), strand_id)
        self.intents[part.number] = Intent(plan_id, holder.name, strand_id, version)

    def change(self, part: Part) -> None:
        assert part.change is not None
        action, intent = part.change.action, self.intents[part.number]
        edited = Version(f"{intent.original.text}, edited", intent.original.send_at + part.change.postpone_by)
        intent = replace(intent, action=action, edited=edited if action.edits else None)
        act = self._by_command if action.is_command else self._by_app
        self.intents[part.number] = replace(intent, effect=act(self._holders[part.holder], intent))

    def commit(self, part: Part) -> None:
        holder, kind, stations = self._holders[part.holder], part.commit, self._stage.stations
        assert kind is not None
        scope = holder.mls.scope(self._strands[part.holder][part.strand])

        def make(action: Callable[[], object] = scope.update) -> None:
            action()
            self.commits.append((kind, Blow(now(), now(), holder=holder.name)))

        if kind is Commit.BEFORE_THE_DUE_TIME:
            make()
        elif kind is Commit.OVERDUE:
            # The only way in which a direct conversation's members change is that one recovers their account.
            if part.strand == _DIRECT_STRAND:
                scope.recover(finish=False)
            else:
                scope.add_members(cover=False)
            time.sleep(_UNCOVERED_SECONDS)
            make(scope.cover)
        else:
            is_after = kind is Commit.AFTER_A_LOST_REPLY
            meanwhile = faults.Meanwhile(make, after_work=is_after, drop_reply=is_after)
            stations[part.holder % len(stations)].inject(meanwhile, "submit", match=scope.realm_id)

    def evidence(self, blows: Sequence[Blow]) -> Evidence:
        stations, epochs = self._stage.stations, dict[str | None, int]()
        holders = {holder.name: holder for holder in self._holders}

        def as_a_member_reads_it(submit: Submit) -> Submit:
            event = json.loads(submit.body)["event"]
            if sealed := event["payload"].get("encrypted_content"):
                epochs[submit.event_id] = int(sealed["encryption_context"]["epoch"])
                with suppress(ValueError):
                    return replace(
                        submit, text=holders[submit.holder].mls.scope(event["realm_id"]).read(event)["body"]
                    )
            return submit

        return Evidence(
            list(self.intents.values()),
            self._stage.rows(),
            [as_a_member_reads_it(submit) for station in stations for submit in station.submits],
            [message for holder in self._holders for message in holder.messages],
            frozenset(holder.app.device_id for holder in self._holders),
            [self._traffic(number) for number in range(len(stations))],
            [*blows, *(blow for _, blow in self.commits)],
            list(self._stage.gauge.moments),
            epochs,
            [found for station in stations for found in station.unreadable],
            self._stage.restored_at,
        )

    def _traffic(self, number: int) -> Traffic:
        stations = self._stage.stations
        # Describe has a limit of its own.
        counted = [request for request in stations[number].requests if request.operation != "describe"]
        return Traffic(
            frozenset(holder.name for holder in self._holders[number :: len(stations)]),
            self._stage.limits[number],
            WINDOW_SECONDS * 1000,
            sorted(int(request.time * 1000) for request in counted),
            sorted(int(request.time * 1000) for request in counted if request.status == 429),
        )

    def _by_command(self, holder: Holder, intent: Intent) -> Effect:
        client = self._stage.client
        try:
            delivery = client.find(intent.plan_id, holder.name)
        except SendlaterError:
            return Effect.REFUSED
        try:
            if intent.edited:
                client.edit(delivery, Edit(intent.edited.text, intent.edited.send_at))
            else:
                client.cancel(delivery)
        except (StoreUnavailable, WriteUnknown):
            return Effect.OPEN
        except SendlaterError:
            return Effect.REFUSED
        return Effect.HONOURED

    def _by_app(self, holder: Holder, intent: Intent) -> Effect:
        if holder.app.read(intent.plan_id) is None:
            return Effect.REFUSED
        try:
            if intent.edited:
                holder.app.edit(intent.plan_id, intent.edited.text, _seconds(intent.edited.send_at))
            elif intent.action is Action.APP_SEND:
                holder.app.send_now(intent.plan_id)
            else:
                holder.app.delete(intent.plan_id)
        except KeyError:
            # The fleet retired the plan just now.
            return Effect.REFUSED
        return Effect.HONOURED if now() < intent.original.send_at else Effect.OPEN


def _seconds(instant: int) -> float:
    """A little over, so that a float's error cannot make it the millisecond before."""
    return (instant + 0.25) / 1000
