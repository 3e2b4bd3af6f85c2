import pytest

from tests.support.bare_client import rows


def actor(account_id):
    return {"kind": "account", "account_id": account_id}


def test_a_realms_members_are_listed_and_those_at_this_station_have_profiles(alice, client):
    ann, gone = alice.add_member("Ann Lee", "ann:example.org"), alice.add_member("Gone")
    far = alice.add_member("Far", foreign=True)
    alice.remove_member(gone)
    realm = client.call("GET", f"/_arkret/self/realms/{alice.realm_id}", "ak.self.realm.resource.get.v1").json
    assert realm["member_ids"] == [client.actor_id, actor(ann), actor(far)]
    assert rows(client, alice.realm_id, "member_state") == [{"membership": "join"}] * 3

    body = {"realm_id": alice.realm_id, "actor_ids": [actor(ann), actor(gone), actor(far)]}
    answer = client.call(
        "POST", "/_arkret/self/actor-profiles/query", "ak.self.actor_profile.read.resolve.v1", body
    ).json
    assert [row["actor_profile"] for row in answer["profiles"]] == [
        {"display_name": "Ann Lee", "handle": "ann:example.org"}
    ]
    assert [row["actor_id"] for row in answer["failures"]] == [actor(gone), actor(far)]


def test_only_a_present_member_may_be_mentioned(alice, client):
    ann = alice.add_member("Ann")
    content = {"kind": "ak.content.text", "mentions": [{"kind": "mention", "subject_account_id": ann}]}
    assert client.submit(client.message(payload={"content": content | {"body": "one"}})).status == 200
    alice.remove_member(ann)
    assert client.submit(client.message(payload={"content": content | {"body": "two"}})).problem == (
        409,
        "conflict",
    )


def test_a_realms_group_has_a_leaf_for_each_member_whenever_they_joined(alice):
    ann = alice.add_member("Ann")
    alice.encrypt(alice.strand_id)
    alice.add_member("Ben")
    assert alice.mls.scope(alice.realm_id).size == 3
    alice.remove_member(ann)
    assert alice.mls.scope(alice.strand_id).size == 2


@pytest.mark.parametrize("options", [{"page_size": 1}])
def test_contacts_are_paged_and_resolve_to_their_conversations(alice, client):
    def listed(**query):
        return client.call("GET", "/_arkret/self/contacts", "ak.self.contact.read.list.v1", **query).json

    def resolved(row):
        path, operation = (
            "/_arkret/self/direct-conversations/resolve",
            "ak.self.direct_conversation.read.resolve.v1",
        )
        return client.call("POST", path, operation, {"peer": row["peer"]}).json

    direct, carol = alice.mls.add_direct("bob"), alice.mls.add_contact("carol")
    [first], [second] = listed()["contacts"], listed(cursor=listed()["next_cursor"])["contacts"]
    coordinates = {
        "realm_id": direct.realm_id,
        "main_strand_id": direct.strand_id,
        "binding_event_ref": direct.binding_ref,
    }

    assert [row["peer"]["account_id"] for row in (first, second)] == [direct.peer, carol]
    assert first["direct_conversation"] == coordinates | {"state": "found"}
    assert resolved(first)["coordinates"].items() > coordinates.items()
    assert ("direct_conversation" in second, resolved(second)) == (False, {"state": "creation_required"})
    direct.suspend()
    assert resolved(first) == {"state": "suspended"}
