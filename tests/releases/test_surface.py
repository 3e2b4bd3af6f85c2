"""Whatever a release offered to people and programs is still there."""

from tests.releases.surface import released


def test_nothing_that_was_released_is_gone(part, found):
    gone = sorted(released(part) - found)

    assert released(part)
    assert not gone, "\n".join(map(": ".join, gone))


def test_the_json_of_every_released_command_is_listed():
    listed = {subject.partition(" --")[0] for subject, _ in released("printed") | released("served")}
    commands = {subject for subject, name in released("declared") if name == "--json"}

    assert {f"json {command.partition('sendlater ')[2]}" for command in commands} - listed == set()
