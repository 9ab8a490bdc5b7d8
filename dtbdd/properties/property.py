"""What all properties have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from dtbdd.properties.findings import Finding, Status
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.caveats import Caveat, unproved
from dtbdd.text import rounded_up


class Property(ABC):
    """`asked` is the finding before any work. `decide` may be called again with more time."""

    asked: Finding
    subject: ModelUnderCheck

    @abstractmethod
    def decide(self, budget: Budget) -> Finding:
        """The verdict, with the bounds that came with it."""

    def in_time(self, budget: Budget) -> Finding:
        """`decide`, which the timeout also stops while it sets a search up."""
        try:
            with budget.watching():
                return self.decide(budget)
        except OutOfBudget as stop:
            return self.unknown(str(stop))

    def measure(self, finding: Finding, budget: Budget) -> Finding:
        """A failure with tighter bounds on how bad it gets."""
        return finding

    def unknown(self, reason: str) -> Finding:
        return replace(self.asked, reason=reason)

    def with_band(self, finding: Finding) -> Finding:
        """A proof that leaves the tie band open stands only where the band is the labels' tolerance."""
        labels = self.subject.labels
        where = f"the outputs are within {rounded_up(labels.band)} of a tie"
        detail = f"Where {where}, rounding decides the label, and a bounded search found no flip."
        caveat = Caveat("ties", detail, "" if self.subject.scores is None or finding.kind == "stable" else "--on score")
        if self.subject.strict or not labels.side.is_boosted:
            return not_proved(finding, [caveat])
        return replace(finding, band=labels.band, caveats=(*finding.caveats, caveat))


def not_proved(finding: Finding, caveats: Sequence[Caveat]) -> Finding:
    reason = unproved(caveats) if finding.verdict is Status.HOLDS else f"{finding.reason}; {unproved(caveats)}"
    earlier = () if finding.verdict is Status.HOLDS else finding.caveats
    return replace(finding, verdict=Status.UNKNOWN, reason=reason, caveats=(*earlier, *caveats), band=None)
