import pytest

from sandbox import Holder, Sandbox
from tests.support.bare_client import Client, rows


@pytest.mark.parametrize(
    ("options", "auth_member", "limit_member"),
    [
        ({"dialect": "A", "rate_limit": 7}, "auth_metadata", "max_requests"),
        ({"dialect": "B", "rate_limit": 7}, "authentication_metadata", "max_request_count"),
    ],
)
def test_describe_speaks_the_dialect(
    box: Sandbox, client: Client, auth_member: str, limit_member: str
) -> None:
    document = client.describe().json
    assert (
        document[auth_member]["account_authority"]["gate_account_base_url"]
        == f"{box.url}/_arkret/gate/account"
    )
    assert document["rate_limit_policy"]["entries"][-2][limit_member] == 7


def test_the_described_identity_can_be_changed_and_restored(box: Sandbox, client: Client) -> None:
    box.describe_as(service_id="ak:did_core:web:other.example")
    assert client.describe().json["service_id"] == "ak:did_core:web:other.example"
    box.describe_as()
    assert client.describe().json["service_id"] == box.service_id


@pytest.mark.parametrize("options", [{"public_url": "https://station.example/"}])
def test_behind_a_proxy_proofs_name_the_public_url(box: Sandbox, client: Client) -> None:
    path, operation = "/_arkret/self/account_data", "ak.self.account_data.read.list.v1"
    public = {"DPoP": client.dpop("GET", path)}
    client.url = f"http://127.0.0.1:{box.port}"
    assert client.call("GET", path, operation).status == 401
    assert client.call("GET", path, operation, headers=public).status == 200


def test_a_committed_event_is_read_back_by_members_only(box: Sandbox, client: Client) -> None:
    event, bob = client.message(), Client(box.add_holder("bob"))
    assert client.read_event(event["event_id"]).problem == (404, "not_found")
    commit = client.submit(event).json["commit"]

    assert client.read_event(event["event_id"]).json == {"commit": commit, "event": event}
    assert bob.read_event(event["event_id"]).status == 404
    assert bob.snapshot(commit["realm_id"]).status == bob.strands(commit["realm_id"]).status == 404


def test_a_strands_create_event_gives_its_realm_unless_hidden(alice: Holder, client: Client) -> None:
    shown, hidden = (
        client.read_event(alice.add_strand(create_event_visible=visible).replace("ak:strand:", "ak:event:"))
        for visible in (True, False)
    )
    assert shown.json["commit"]["realm_id"] == alice.realm_id
    assert hidden.status == 404


def test_the_snapshot_shows_scope_state_and_encryption(alice: Holder, client: Client) -> None:
    alice.archive(alice.add_strand(circle=True, encrypted=True))
    general, private = rows(client, alice.realm_id, "strand")
    [group] = rows(client, alice.realm_id, "mls_group")

    assert (general["state"], private["state"]) == ("active", "archived")
    assert "scope_circle_id" not in general
    assert group["effective_scope"]["circle_id"] == private["scope_circle_id"]


def test_the_snapshot_gives_the_realms_purpose(alice: Holder, client: Client) -> None:
    direct = alice.add_realm("direct_conversation")
    assert rows(client, alice.realm_id, "realm_genesis") == [{"purpose": "collaboration"}]
    assert rows(client, direct, "realm_genesis") == [{"purpose": "direct_conversation"}]


def test_adding_an_encrypted_strand_leaves_the_default_one_plain(alice: Holder, client: Client) -> None:
    created = client.read_event(alice.add_strand(encrypted=True).replace("ak:strand:", "ak:event:"))
    assert len(rows(client, created.json["commit"]["realm_id"], "mls_group")) == 1
    assert rows(client, alice.realm_id, "mls_group") == []


@pytest.mark.parametrize("options", [{"page_size": 2}])
def test_strands_are_listed_in_pages(alice: Holder, client: Client) -> None:
    added = [alice.add_strand() for _ in range(3)]
    first = client.strands(alice.realm_id).json
    last = client.strands(alice.realm_id, cursor=first["next_cursor"]).json

    assert [row["strand_id"] for row in first["strands"] + last["strands"]] == [alice.strand_id, *added]
    assert [(row.get("title"), row["is_default"]) for row in first["strands"]] == [
        ("General", True),
        (None, False),
    ]
    assert (first["has_more"], last["has_more"], "next_cursor" in last) == (True, False, False)
    assert client.strands(alice.realm_id, cursor="2").problem == (400, "param_invalid")


def test_current_principal_answers_only_for_the_grants_account(box: Sandbox, client: Client) -> None:
    assert client.principal(box.add_holder("bob").bundle["account_id"]).problem == (403, "capability_denied")
