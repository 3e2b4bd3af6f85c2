"""Our member among members that others wrote: npm's ts-mls, and a reader of messages on Node's own crypto."""

import secrets

import pytest

from dispatch.mls import Group, Removed, join, verify_external_commit, verify_group_info, welcome_recipients
from dispatch.protocol import canonical
from dispatch.protocol.content import MessageKeys, Producer, RootContext, derive_root, encrypt_message
from dispatch.protocol.events import MESSAGE_CREATE, Scope, sign_event, unsigned_event
from dispatch.protocol.ids import new_uuid_id, token_id
from dispatch.protocol.messages import text_payload
from tests.support.mls.meeting import refused
from tests.support.mls.people import Person
from tests.support.samples import ACCOUNT, SIGNER, STRAND

pytestmark = pytest.mark.system

BINDING = 0xF1C0
CONTENT_V1 = b"\x81\x6dak.content.v1"
OUR_NAME = canonical.encode(ACCOUNT.as_actor()).decode()


def new_id(kind):
    return token_id(kind, secrets.token_bytes(32))


class Realm:
    """An encrypted Realm that ts-mls created. In each epoch that we reach, it must read what we send."""

    def __init__(self, ts_mls):
        self.call, self.group = ts_mls, None
        self.us = Person(OUR_NAME.encode(), extensions={0xF1C1: CONTENT_V1})
        self.scope, self.genesis = Scope(new_id("realm")), new_id("event")
        self.producer = Producer(new_uuid_id("device"), new_id("event"), self.us.signature_key)
        self.call("create", by="ann", groupId=b"the group", binding=b"genesis")

    def add_us(self, by, **options):
        own = self.us.own_key_package()
        welcome = bytes.fromhex(self.call("commit", by=by, packages=[own.package.data], **options)["welcome"])
        assert own.package.ref in welcome_recipients(welcome)
        joined = join(welcome, own)
        assert (joined.signer.identity.decode(), joined.group.group_id) == (by, b"the group")
        self._enter(joined.group, by)

    def commit(self, by, proposals=(), **options):
        return self.follow(self.call("commit", by=by, **options)["commit"], by, proposals)

    def follow(self, commit, by, proposals=()):
        result = self.group.apply(bytes.fromhex(commit), proposals=map(bytes.fromhex, proposals))
        assert result.commit.committer.identity.decode() == by
        if not isinstance(result, Removed):
            self._enter(result.group, by)
        return result

    def names(self):
        return [leaf.identity.decode() for leaf in self.group.leaves.values()]

    def _enter(self, group, reader):
        self.group, self.state_ref = Group.from_bytes(group.to_bytes()), new_id("event")
        theirs = self.call("export", label="a label", context=b"a context", length=48)
        assert set(theirs) == {self.group.export(b"a label", b"a context", 48).hex()}
        text = f"Grüße 👋 in epoch {group.epoch}"
        assert self.read(self.message(text), reader) == text_payload(STRAND, text)["content"]

    def message(self, text):
        context = RootContext(self.scope, self.genesis, self.group.epoch, self.state_ref)
        keys = MessageKeys(derive_root(context, self.group.export), self.producer, new_uuid_id("backup"))
        unsigned = unsigned_event(
            MESSAGE_CREATE, ACCOUNT, self.scope, 1_800_000_000_000, text_payload(STRAND, text)
        )
        return sign_event(encrypt_message(unsigned, keys, lambda: secrets.token_bytes(32)), SIGNER).envelope

    def read(self, event, by):
        records = {
            "realmId": self.scope.realm_id,
            "genesisEventRef": self.genesis,
            "groupStateRef": self.state_ref,
            "deviceId": self.producer.device_id,
            "authorizationEventRef": self.producer.authorization_event_ref,
        }
        return self.call("read", by=by, event=event, records=records)


@pytest.fixture
def realm(ts_mls):
    return Realm(ts_mls)


def test_ts_mls_as_published_reads_us_through_adds_updates_and_removals(realm):
    realm.add_us("ann", add=["bob", "cy"])
    assert realm.group.extensions.keys() == {3, BINDING, 0xF1C2}
    assert all(leaf.extensions == {0xF1C1: CONTENT_V1} for leaf in realm.group.leaves.values())
    realm.commit("bob", add=["di", "ed"])
    for by in ("cy", "ed", "ann"):
        realm.commit(by)
    updated = realm.commit("di", proposals=[realm.call("proposeUpdate", by="bob")]).commit.new_leaves
    assert [leaf.identity for leaf in updated] == [b"bob", b"di"]
    realm.commit("ed", remove=["ann"], add=["flo"])
    assert realm.names() == ["flo", "bob", "cy", OUR_NAME, "di", "ed"]
    realm.commit("flo", remove=["di", "ed"])
    assert len(realm.group.tree.nodes) == 7


def test_commits_that_each_carry_a_new_binding_and_a_path_as_arkrets_do(realm):
    realm.call("commit", by="ann", add=["bob", "cy", "di"], binding=b"first")
    realm.add_us("cy", binding=b"second")
    changes = [("ann", {}), ("di", {"add": ["ed"]}), ("ed", {"remove": ["bob"]}), ("cy", {"add": ["flo"]})]
    for by, change in changes:
        binding = f"by {by}".encode()
        realm.commit(by, binding=binding, **change)
        assert realm.group.extensions[BINDING] == binding
    assert realm.names() == ["ann", "flo", "cy", "di", OUR_NAME, "ed"]


def test_another_members_recovery_by_an_external_commit(realm):
    realm.add_us("ann", add=["bob"], binding=b"first")
    sent = realm.call("joinExternally", by="bob again", through="ann", authenticatedData=b"second")

    info = realm.follow(sent["commit"], "bob again").commit

    assert (info.external, info.authenticated_data, info.extensions[BINDING]) == (True, b"second", b"first")
    base = verify_group_info(bytes.fromhex(sent["groupInfo"]), bytes.fromhex(sent["tree"]))
    assert verify_external_commit(base, bytes.fromhex(sent["commit"])) == info
    realm.commit("bob again", remove=["bob"], binding=b"third")


def test_we_are_removed_and_then_added_again(realm):
    realm.add_us("ann", add=["bob"], binding=b"first")
    assert isinstance(realm.commit("bob", remove=[OUR_NAME], binding=b"second"), Removed)
    realm.add_us("ann", binding=b"third")
    assert realm.group.epoch == 3


def test_the_reader_refuses_a_message_that_was_changed_or_is_of_an_earlier_epoch(realm):
    realm.add_us("ann")
    event = realm.message("hello")
    with pytest.raises(RuntimeError, match="unable to authenticate data"):
        realm.read({**event, "created_at": "2030-01-01T00:00:00.000Z"}, "ann")
    realm.call("commit", by="ann")
    with pytest.raises(RuntimeError, match="under another root"):
        realm.read(event, "ann")


def test_new_extensions_without_a_path_which_ts_mls_sends_against_the_rfc_are_refused(realm):
    realm.add_us("ann")
    with refused("the Commit lacks the path that it needs"):
        realm.commit("ann", binding=b"first", mended=False)
