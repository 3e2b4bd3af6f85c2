import pytest

from tests.support.mls.meeting import Meeting


@pytest.fixture
def meeting():
    """Six members, of whom we are the fourth. Each half of the tree has a parent node with a key."""
    meeting = Meeting(before=3, after=2)
    meeting.step(by=4)
    meeting.step(by=2)
    return meeting
