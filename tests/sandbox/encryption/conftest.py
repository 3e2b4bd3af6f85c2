import pytest

from tests.support.bare_member import Member


@pytest.fixture
def alice(box):
    return box.add_holder("alice", encrypted=True)


@pytest.fixture
def member(alice):
    return Member(alice)


@pytest.fixture
def room(alice, member):
    """An encrypted Realm to which the app has added the member."""
    member.upload()
    return alice.mls.add_realm()
