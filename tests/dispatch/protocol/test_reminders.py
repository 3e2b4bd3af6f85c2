import pytest

from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.reminders import Reminder, Snooze, check_target, snooze_key

TARGET = "ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19"
AT = "2027-03-01T09:00:00.000Z"
COMMON = {"target_ref": TARGET, "updated_hlc": "01a3185c5000-0001-0a0b0c0d"}
REMINDER = {"kind": "reminder", "due_at": AT, **COMMON}
SNOOZE = {"kind": "snooze", "snooze_expires_at": AT, **COMMON}


def test_the_snooze_key_is_that_of_the_worked_example():
    assert snooze_key(b"\x07" * 32, TARGET) == "ak.snooze.v1:9WlIBTeZVtEsqR1qlj5Ecpd9QFpQTNzDX38oOGHhbus"


@pytest.mark.parametrize(
    ("kind", "value"),
    [(Reminder, REMINDER), (Reminder, REMINDER | {"note": ""}), (Snooze, SNOOZE | {"target_ref": "theirs"})],
)
def test_a_value_is_written_back_as_it_was_read(kind, value):
    assert kind.parse(value).as_json() == value


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Reminder, []),
        (Reminder, SNOOZE),
        (Reminder, REMINDER | {"kind": "snooze"}),
        (Reminder, REMINDER | {"note": None}),
        (Reminder, REMINDER | {"target_ref": ""}),
        (Reminder, REMINDER | {"due_at": "tomorrow"}),
        (Snooze, SNOOZE | {"note": "none is allowed"}),
        (Snooze, SNOOZE | {"target_ref": 7}),
        (Snooze, SNOOZE | {"updated_hlc": "1"}),
    ],
)
def test_a_malformed_value_is_refused(kind, value):
    with pytest.raises(ProtocolError):
        kind.parse(value)


@pytest.mark.parametrize("target", ["", "lunch", TARGET[:-1], TARGET + "\n", TARGET.replace("message", "x")])
def test_a_typed_target_has_to_be_an_objects_id(target):
    with pytest.raises(ProtocolError):
        check_target(target)


def test_neither_target_nor_note_shows_in_a_repr():
    shown = repr([Reminder.parse(REMINDER | {"note": "dentist"}), Snooze.parse(SNOOZE)])

    assert TARGET not in shown
    assert "dentist" not in shown
