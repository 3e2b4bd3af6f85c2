"""Each way in which enrolment cannot go on says what to do, and keeps nothing that it should not."""

import json
import time

import pytest

from sandbox import faults
from tests.support.laptop import LATER, Laptop, alter_answers, put


def test_declining_the_terms_or_the_account_enrols_nothing(box, laptop):
    laptop.answers = {"Go on?": ["maybe", "n"], "Enrol this account?": ["no"]}

    assert laptop.fails(1, box.url) == "Nothing was enrolled."
    assert laptop.logins == []
    assert "log in to the right account" in laptop.fails(1, box.url)
    assert (laptop.files(), laptop.codes) == ({}, [])


def test_a_station_without_pairing_or_openid_is_refused_before_any_login(box, laptop):
    box.describe_as(supported_operation_bundles=[])
    assert "does not offer device pairing" in laptop.fails(1, box.url)

    authority = {"origin": box.url, "gate_account_base_url": f"{box.url}/gate"}
    box.describe_as(auth_metadata={"account_authority": authority, "methods": [{"method": "passkey"}]})
    assert "offers no OpenID login" in laptop.fails(1, box.url)

    assert "no Arkret Station" in laptop.fails(2, f"{box.url}/elsewhere")
    box.go_down()
    assert "check the address and your connection" in laptop.fails(1, box.url)
    assert laptop.questions == []


def test_a_denied_login_says_so(box, laptop):
    laptop.login_form = {"action": "deny"}

    assert "refused (access_denied)" in laptop.fails(1, box.url)


def test_a_station_that_names_no_client_needs_client_id_once(box, laptop, monkeypatch):
    alter_answers(monkeypatch, "/describe", lambda it: it["auth_metadata"]["methods"][1].pop("client_id"))

    assert "--client-id" in laptop.fails(2, box.url)
    laptop.enrol(box.url, "--client-id", "sendlater")
    assert laptop.enrol("--login").exists()


def test_an_expired_code_is_replaced_by_the_next_run(box, laptop):
    laptop.approve = lambda _: box.expire_pairings()
    assert "code expired before it was approved; run the same command again" in laptop.fails(1, box.url)

    del laptop.approve
    assert laptop.enrol(box.url).exists()
    assert (len(laptop.logins), len(set(laptop.codes))) == (1, 2)


def test_an_account_without_backup_goes_on_once_it_has_one(box, tmp_path):
    laptop = Laptop(tmp_path / "laptop", bob := box.add_newcomer("bob", backup=None))

    assert "no key backup" in laptop.fails(1, box.url)
    assert laptop.asked("Recovery Key") == 0

    bob.back_up()
    laptop.answers["look again"] = [
        lambda: bob.app.remind(bob.strand_id, time.time() + LATER, "Kiwi") and "y"
    ]
    ran = laptop.run(box.url)
    assert ran.status == 0
    assert ran.err.index("cannot be checked yet") < ran.err.index("'Kiwi'")
    assert len(laptop.codes) == 1


def test_a_secret_that_opens_nothing_of_the_holders_is_not_kept(box, alice, laptop):
    alice.back_up(secret=b"s" * 32)

    assert "was not kept" in laptop.fails(1, box.url)
    assert (laptop.asked("Did you write"), laptop.record["secrets"], len(laptop.files())) == (0, [], 1)


def test_a_secret_that_opens_a_text_that_the_holder_disowns_is_not_kept(box, laptop):
    laptop.answers["Did you write"] = ["n"]

    assert "was not kept" in laptop.fails(1, box.url)
    assert (laptop.record["secrets"], len(laptop.files())) == ([], 1)


def test_logging_in_to_another_account_changes_nothing_and_two_accounts_need_names(box, laptop):
    laptop.enrol(box.url)
    before, bob = laptop.record, box.add_newcomer("bob")
    assert "already enrolled from here; use --holder alice" in laptop.fails(3, box.url, "--holder", "work")
    laptop.login_form = {"account": "bob"}

    assert "You logged in as bob, but this enrolment is alice's" in laptop.fails(3, "--login")
    assert laptop.record == before

    bob.app.schedule("Bob's", time.time() + LATER)
    laptop.holder = bob
    assert laptop.enrol(box.url, "--holder", "work").name == "work.bundle.json"
    assert "(alice, work); choose one with --holder" in laptop.fails(2, "--login")


@pytest.mark.parametrize(
    ("url_part", "path", "value", "said"),
    [
        ("openid-configuration", "issuer", "https://other.example", "not the one that the Station names"),
        ("openid-configuration", "authorization_endpoint", "javascript:alert(1)", "not in a form"),
        ("handoffs", "binding.state", "unbound", "no identity yet"),
        ("handoffs", "binding.did", "did:web:other.example", "not in a form"),
        ("handoffs", "account_handoff_grant", "a\r\nb", "not in a form"),
        ("pairing/requests", "gate_audience_uri", "https://other.example", "another login gate"),
        ("requests/status", "authorized_event_ref", "../../describe", "not in a form"),
        ("session-grants", "audience_id", "ak:did_core:web:other.example", "not in a form"),
        ("committed-events", "event.payload.hpke_key", "z6LSother", "another hpke_key"),
        ("committed-events", "event.payload.authorized_by", "ak:device:other", "not signed by the device"),
        ("committed-events", "event.actor_id.account_id", {}, "another account's"),
        ("committed-events", "commit.event_ref", "ak:event:other", "names another Event"),
        ("unlock-challenge", "audience", "https://other.example", "was not signed"),
        ("unlock-challenge", "backup_id", "ak:backup:other", "was not signed"),
    ],
)
def test_an_answer_that_does_not_fit_stops_enrolment_before_the_words(
    box, laptop, monkeypatch, url_part, path, value, said
):
    alter_answers(monkeypatch, url_part, put(path, value))

    assert said in laptop.fails(1, box.url)
    assert laptop.asked("Recovery Key") == 0


@pytest.mark.parametrize(
    "operation",
    ["discover", "handoff", "stage", "issue", "read_event", "list_backups", "challenge", "unlock", "list"],
)
def test_a_page_in_place_of_an_answer_is_one_sentence(box, laptop, operation):
    box.inject(faults.RawReply(200, "<html>Sign in to the Wi-Fi</html>", "text/html"), operation)

    assert "is not in a form that sendlater knows" in laptop.fails(1, box.url)


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        ("Give a STATION_URL", []),
        ("Give a STATION_URL", ["--login", "--forget"]),
        ("STATION_URL is not valid", ["ftp://127.0.0.1"]),
        ("No such enrolment", ["--unlock"]),
        ("No such enrolment", ["URL", "--login"]),
        ("--holder is not valid", ["URL", "--holder", "../up"]),
        ("not a whole public key", ["URL", "--to", "slpub_" + "A" * 48]),
        ("not a whole public key", ["URL", "--to", ""]),
        ("--add writes no file", ["URL", "--add", "--out", "x"]),
        ("not printed", ["URL", "--out", "-"]),
        ("--client-id is", ["URL", "--client-id", "a\nb"]),
    ],
)
def test_bad_arguments_are_refused_before_any_request(box, laptop, said, arguments):
    assert said in laptop.fails(2, *(box.url if given == "URL" else given for given in arguments))
    assert box.requests == []


def test_a_damaged_record_is_named_and_left_alone(box, laptop):
    laptop.enrol(box.url)
    path, damaged = laptop.folder / "home/enrolments/alice.json", json.dumps({**laptop.record, "did": 7})
    path.write_text(damaged)

    assert "alice.json' is damaged" in laptop.fails(2, "--login")
    assert path.read_text() == damaged
