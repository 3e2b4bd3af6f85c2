import pytest

from dispatch.mls.codec import Reader, decode
from dispatch.mls.limits import MAX_BYTES
from tests.support.mls.meeting import refused


@pytest.mark.parametrize(
    ("reason", "data", "read"),
    [
        ("the input ends too soon", "", Reader.vector),
        ("the input ends too soon", "0201", Reader.vector),
        ("the input ends too soon", "bfffffff", Reader.vector),
        ("the input ends too soon", "03000100", Reader.u16s),
        ("the input ends too soon", "0300010002", lambda reader: reader.items(Reader.u16, 9)),
        ("bytes are left over", "010000", Reader.vector),
        ("a length has an invalid prefix", "c000000000000001", Reader.length),
        ("a length is not in its shortest form", "403f", Reader.length),
        ("a length is not in its shortest form", "80003fff", Reader.length),
        ("an optional value has an invalid flag", "0200", lambda reader: reader.optional(Reader.u8)),
        ("a list has too many items", "03010203", lambda reader: reader.items(Reader.u8, 2)),
    ],
)
def test_a_malformed_encoding_is_refused(reason, data, read):
    with refused(reason):
        decode(bytes.fromhex(data), read)


def test_a_list_may_have_as_many_items_as_its_limit():
    assert decode(b"\2\1\2", lambda reader: reader.items(Reader.u8, 2)) == (1, 2)


def test_input_over_the_limit_is_refused_unread():
    assert len(decode(bytes(MAX_BYTES), lambda reader: reader.take(MAX_BYTES))) == MAX_BYTES
    with refused("the input is too large"):
        decode(bytes(MAX_BYTES + 1), lambda reader: pytest.fail("it was read"))
