"""What a campaign prints, and whether it passed."""

from collections import Counter
from collections.abc import Iterator, Mapping

from benchmarks.chaos.campaign import Campaign, Outcome
from benchmarks.chaos.evidence import Evidence
from benchmarks.chaos.script import Action, Commit
from benchmarks.chaos.waiting import Wait, requests_within, waits_by_strand

_EXAMPLES = 5


def failures(campaign: Campaign, outcome: Outcome) -> list[str]:
    """A run that was too gentle to show anything fails too."""
    found = [f"{len(plans)} {violation}" for violation, plans in outcome.findings.items() if plans]
    if not outcome.drained:
        found.append("the fleet did not drain")
    if outcome.deaths:
        found.append(f"{outcome.deaths} workers or beats exited by themselves")
    if outcome.hit.total() < campaign.faults:
        found.append(f"only {outcome.hit.total()} of {campaign.faults} faults hit")
    if outcome.commits[Commit.BEFORE_THE_SUBMIT] == 0 and campaign.has_restore:
        found.append("no Commit came between a freeze and its submit")
    waits = _waits(outcome.evidence)
    if campaign.has_lull and not any(wait.for_allowance for wait in waits):
        found.append("no message had to wait for a rate limit")
    if campaign.has_lull and not any(wait.idle_as_neighbour for wait in waits):
        found.append("no neighbour of a fault could be judged")
    return found + [f"no fault of the kind '{kind}' hit" for kind in outcome.dealt if not outcome.hit[kind]]


def describe(outcome: Outcome) -> Iterator[str]:
    evidence = outcome.evidence
    yield f"\nFaults that hit: {outcome.hit.total()} of {outcome.dealt.total()} dealt"
    for kind, dealt in sorted(outcome.dealt.items()):
        yield f"  {kind:32}{outcome.hit[kind]:6} of {dealt}"

    yield "\nChanges in flight"
    for action in Action:
        effects = Counter(str(intent.effect) for intent in evidence.intents if intent.action is action)
        yield f"  {action:32}{effects.total():6}  {_listed(effects)}"

    yield "\nCommits in flight"
    yield from (f"  {commit:32}{outcome.commits[commit]:6}" for commit in Commit)

    encrypted = sum(message.epoch is not None for message in evidence.messages)
    yield f"\nMessages: {len(evidence.messages)}, of which {encrypted} encrypted, in {outcome.seconds:.0f} s"
    yield f"Submits: {_listed(Counter(submit.answer for submit in evidence.submits))}"
    yield f"Deliveries: {_listed(Counter(row.state for row in evidence.rows.values()))}"
    yield f"Warnings and errors logged: {_listed(outcome.complaints)}"

    yield from _describe_waits(evidence)

    yield "\nViolations"
    for violation, plans in outcome.findings.items():
        yield f"  {violation:32}{len(plans):6}"
        yield from (f"      {sentence}" for sentence in plans[:_EXAMPLES])


def _describe_waits(evidence: Evidence) -> Iterator[str]:
    yield "\nRequests"
    for number, traffic in enumerate(evidence.traffic):
        most = max((requests_within(traffic, traffic.window, at) for at in traffic.arrivals), default=0)
        use = f"at most {most} in a window that allows {traffic.limit}; {len(traffic.refusals)} answered 429"
        yield f"  Station {number:<24}{len(traffic.arrivals):6}  {use}"

    waits, moments = _waits(evidence), evidence.moments
    pace = sum(moment.worth for moment in moments) / (moments[-1].at - moments[0].at)
    yield f"\nWaits that no fault excused, by a gauge that ran at {pace:.0%} of real time"
    for name, lengths in (
        ("for allowance", [wait.for_allowance for wait in waits if wait.for_allowance]),
        ("with allowance to spare", [wait.idle for wait in waits if wait.idle]),
        ("of those, beside a fault", [wait.idle_as_neighbour for wait in waits if wait.idle_as_neighbour]),
    ):
        yield f"  {name:32}{len(lengths):6}  at most {max(lengths, default=0)} ms"


def _waits(evidence: Evidence) -> list[Wait]:
    return [wait for waits in waits_by_strand(evidence) for wait in waits]


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"
