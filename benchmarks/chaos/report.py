"""What a campaign prints, and whether it passed."""

from collections import Counter
from collections.abc import Iterator, Mapping

from benchmarks.chaos.campaign import Campaign, Outcome
from benchmarks.chaos.script import Action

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

    yield f"\nMessages: {len(evidence.messages)}, in {outcome.seconds:.0f} s"
    yield f"Submits: {_listed(Counter(submit.answer for submit in evidence.submits))}"
    yield f"Deliveries: {_listed(Counter(row.state for row in evidence.rows.values()))}"
    yield f"Warnings and errors logged: {_listed(outcome.complaints)}"

    yield "\nViolations"
    for violation, plans in outcome.findings.items():
        yield f"  {violation:32}{len(plans):6}"
        yield from (f"      {sentence}" for sentence in plans[:_EXAMPLES])


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"
