"""The same histories in an encrypted Realm and a direct conversation, with Commits and restores from backup."""

import json
from collections import defaultdict

from hypothesis import strategies as st
from hypothesis.stateful import rule

from dispatch.model.claims import Duty
from dispatch.protocol.timestamps import parse_timestamp
from dispatch.when.durations import MINUTE, SECOND
from sandbox import faults
from tests.model.machine import Fleet, mishaps, send_mishaps, strands, submit_faults, waits
from tests.model.witness import Witness
from tests.support.encrypted import copy_database, restore_database

changes = st.sampled_from(["commit", "commit", "members", "cover", "policy", "rival"])


class EncryptedWitness(Witness):
    def __init__(self, world, box, rooms):
        super().__init__(world, box)
        self._rooms = {room.realm_id: room for room in rooms}
        self._texts, self._closed = {}, set()
        # What happened before the last restore, and may have been forgotten with it.
        self._earlier_submits = 0
        self.earlier_messages = set()

    def store_called(self, name, process):
        super().store_called(name, process)
        for row in self.rows.values():
            if row.superseded:
                self._closed.add(row.event_id)

    def database_restored(self):
        self._earlier_submits = len(self._box.submits)
        self.earlier_messages = {message.event_id for message in self.holder.messages}
        self.rows, self._frozen_in = {}, {}
        self.store_called("restore", None)
        # These may have been sent or tried in turn, and now be tried again.
        self._may_land_out_of_turn |= self.rows.keys()

    def check(self):
        assert self._box.unreadable == [], "a message or a backup cannot be read"
        assert not self._closed & {m.event_id for m in self.holder.messages}, "G7: a closed Event has landed"
        super().check()

    def _remembered(self, ours):
        return [message for message in ours if message.event_id not in self.earlier_messages]

    def _check_submits(self):
        bodies, events = defaultdict(set), defaultdict(dict)
        for submit in self._box.submits[self._earlier_submits :]:
            event = json.loads(submit.body)["event"]
            if submit.event_id not in self._texts:
                self._texts[submit.event_id] = self._rooms[event["realm_id"]].read(event)["body"]
            text = self._texts[submit.event_id]
            assert text.encode() not in submit.body, "G8: a text was sent in clear"
            assert submit.received_at * 1000 >= parse_timestamp(event["created_at"]), "G4: submitted early"
            bodies[submit.event_id].add(submit.body)
            events[self._plan_of[text]][submit.event_id] = text
        assert all(len(seen) == 1 for seen in bodies.values()), "G2: a retry sent other bytes"
        for its in events.values():
            assert len(set(its.values())) == 1, "G2: a successor has other content"
            assert len(its.keys() - self._closed) <= 1, "G2: a plan has two live Events"


class EncryptedFleet(Fleet):
    duties_to_settle = (Duty.SYNC, Duty.GROUPS, Duty.SEND, Duty.RETIRE)
    # The holder's app cannot send a plan to an encrypted scope.
    app_sends = None

    def __init__(self, world):
        super().__init__(world)
        self._uncovered = set()
        for _ in range(3):
            self.time.instant += SECOND
            self.work(Duty.GROUPS)
        assert [bool(group.current) for group in world.store.memberships(self.holder_id).values()] == [
            True
        ] * 2
        self.back_up_database()

    def populate(self):
        holder = self.box.add_holder("alice", encrypted=True)
        self.rooms = [holder.mls.add_realm(), holder.mls.add_direct("bob")]
        self.rooms[1].hide_causes()
        return (
            EncryptedWitness(self.world, self.box, self.rooms),
            holder,
            [room.strand_id for room in self.rooms],
        )

    # The groups

    @rule(room=strands, change=changes)
    def group_changes(self, room, change):
        if change == "policy":
            self.holder.mls.set_recovery_policy("own")
        elif change == "rival":
            self.holder.back_up_content_roots(1)
        elif change == "members":
            self.rooms[room].add_members(cover=False)
            self._uncovered.add(room)
        elif room in self._uncovered:
            self._uncovered.remove(room)
            self.rooms[room].cover()
        elif change == "commit":
            self.rooms[room].update()

    @rule(
        room=strands,
        change=changes,
        after_work=st.booleans(),
        drop_reply=st.booleans(),
        operation=st.sampled_from(["submit", "submit", "put_backup"]),
        earlier=st.lists(submit_faults, max_size=1),
        wait=waits,
    )
    def group_changes_in_flight(self, room, change, after_work, drop_reply, operation, earlier, wait):
        meanwhile = faults.Meanwhile(lambda: self.group_changes(room, change), after_work, drop_reply)
        self.injections += [self.box.inject(fault) for fault in earlier]
        self.injections.append(self.box.inject(meanwhile, operation))
        self.tick(wait, [])

    @rule(mishap=st.none() | mishaps("save_group"), then=st.none() | send_mishaps)
    def catch_up_and_send(self, mishap, then):
        self.time.instant += 3 * SECOND
        self.work(Duty.GROUPS, mishap)
        self.work(Duty.SEND, then)

    @rule(rounds=st.integers(1, 3))
    def carry_on(self, rounds):
        for _ in range(rounds):
            self.time.instant += 5 * SECOND
            for duty in (Duty.GROUPS, Duty.SEND):
                self.work(duty)
                self.witness.check()

    # The database

    @rule()
    def back_up_database(self):
        self._copy = copy_database(self.world.store.database)

    @rule()
    def restore_database(self):
        while self.stalled:
            self.wake_stalled(0, kill=True)
        self.witness.check()
        self.time.instant += MINUTE
        restore_database(self.world.store.database, self._copy)
        self.witness.database_restored()
        # A cancel or an edit that only the lost database knew of is forgotten, as the manual says.
        for plan in self.plans:
            value, row = self.holder.app.read(plan.id), self.witness.rows.get(plan.id)
            if row and row.frozen_at:
                plan.withdrawn.clear()
            elif value:
                plan.withdrawn.discard(value["message_payload"]["content"]["body"])

    def settle_down(self):
        for injection in self.injections:
            injection.clear()
        for room in sorted(self._uncovered):
            self.group_changes(room, "cover")
        super().settle_down()
        sent = {message.text for message in self.holder.messages}
        for plan in self.plans:
            row = self.witness.rows.get(plan.id)
            is_lost = not (plan.texts & sent or plan.called_off) and (row is None or row.state == "sent")
            assert not is_lost, f"G3: {plan.id} was lost"

    def _is_explained(self, plan, row):
        was_sent_before = any(
            message.text in plan.texts and message.event_id in self.witness.earlier_messages
            for message in self.holder.messages
        )
        if was_sent_before and len(plan.texts) > 1 and row.state == "cancelled":
            # The restored database has an earlier version, and the plan that was sent has been deleted.
            return True
        return super()._is_explained(plan, row)
