import pytest

from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.saved import SavedItem, saved_key, sdk_title, simple_case_fold, spec_title

TARGET = "ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19"
ITEM = {
    "collection_title": "Saved",
    "kind": "saved_item",
    "target_ref": TARGET,
    "updated_hlc": "01970e589d21-0000-a13f9c2e",
}


def test_the_key_of_a_known_item():
    assert saved_key(b"\x07" * 32, "Saved", TARGET) == (
        "ak.saved.v1:wRO36Wr75m_536VGrP3leWF_M9XJoZqk7wS7LFn9fVU:DiJ6JMFJZioCoARAbRCMyN4qKK3O-ovtBe_bz6w86Xc"
    )


@pytest.mark.parametrize(
    ("character", "folded"),
    [
        pytest.param(0x00DF, 0x00DF, id="sharp s has only a full folding"),
        pytest.param(0xFB01, 0xFB01, id="and so has the fi ligature"),
        pytest.param(0x0130, 0x0130, id="and dotted I"),
        pytest.param(0x0131, 0x0131, id="dotless i has none"),
        pytest.param(0x1E9E, 0x00DF, id="capital sharp s has both"),
        pytest.param(0x1F88, 0x1F80, id="and so has alpha with prosgegrammeni"),
        pytest.param(0xFB05, 0xFB06, id="and the long s t ligature"),
        pytest.param(0x03C2, 0x03C3, id="final sigma folds though it is lower case"),
        pytest.param(0x00B5, 0x03BC, id="and so does the micro sign"),
        pytest.param(0xAB70, 0x13A0, id="Cherokee folds to upper case"),
        pytest.param(0x13A0, 0x13A0, id="and stays there"),
        pytest.param(0x10400, 0x10428, id="Deseret"),
    ],
)
def test_simple_case_folding(character, folded):
    assert simple_case_fold(chr(character)) == chr(folded)


@pytest.mark.parametrize(
    ("title", "by_sdk", "by_spec"),
    [
        ("Saved", "Saved", "saved"),
        ("\u3000To \t\xa0Read\n", "To \t\xa0Read", "to read"),
        ("CAFE\u0301", "CAFÉ", "café"),
        ("ΟΔΟΣ", "ΟΔΟΣ", "οδοσ"),
        ("\x1fA\u200bB\x1c", "\x1fA\u200bB\x1c", "\x1fa\u200bb\x1c"),
        # Folding comes after NFC, and its result is not composed again.
        ("J\u030c", "J\u030c", "j\u030c"),
    ],
)
def test_the_two_rules_for_titles(title, by_sdk, by_spec):
    assert (sdk_title(title), spec_title(title)) == (by_sdk, by_spec)


@pytest.mark.parametrize("value", [ITEM, {**ITEM, "note": ""}])
def test_an_item_is_written_as_it_was_read(value):
    assert SavedItem.parse(value).as_json() == value


@pytest.mark.parametrize("member", [*ITEM, "note", "unknown"])
@pytest.mark.parametrize("wrong", [None, 7, []])
def test_a_malformed_item_is_refused(member, wrong):
    with pytest.raises(ProtocolError):
        SavedItem.parse({**ITEM, member: wrong})
