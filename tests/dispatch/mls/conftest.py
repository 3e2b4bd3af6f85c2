import pytest

from tests.support.mls.meeting import Meeting


@pytest.fixture
def meeting():
    """Six members, of whom we are the fourth. Nodes 3, 5, 7 and 9 have keys."""
    meeting = Meeting(before=3, after=2)
    meeting.step(by=4)
    meeting.step(by=2)
    return meeting
