"""The paths to a witness and the map through it, as far as the user's timeout leaves time for them."""

from collections.abc import Sequence
from functools import cached_property

from dtbdd.checkers.result import Result
from dtbdd.deadline import SMALL
from dtbdd.diagrams.proposition import expanded, has_large_tree
from dtbdd.report.maps import maps_html
from dtbdd.report.paths import Paths
from dtbdd.report.plane import locate, plane_through
from dtbdd.running.budget import Budget, OutOfBudget

_LATE = '<p class="note">The time ran out before this was drawn.</p>'


class WitnessPictures:
    """Each is HTML, or empty if it does not apply. A result that was pickled has no models to draw."""

    def __init__(self, result: Result, roles: Sequence[str]) -> None:
        self._roles = roles
        self._result, self._comparison = result, result.comparison
        if self._comparison and self._comparison.on_diagrams:
            too_large = has_large_tree(*expanded(*self._comparison.given))
            self._comparison = None if too_large else self._comparison.as_trees()

    @cached_property
    def drawn(self) -> tuple[str, str]:
        """The paths, and the map."""
        comparison, witness = self._comparison, self._result.witness
        if not witness or not comparison or "rejects" in witness.left | witness.right or None in witness.row:
            return "", ""
        budget, paths_html = self._time_left(), _LATE
        try:
            budget.check()
            point = locate(comparison.pair.cells, witness)
            paths = Paths(comparison.pair, witness, point)
            paths_html = paths.html(self._roles)
            if comparison.pair.cells.derived:  # A map holds all axes but two, and derived ones would move with those.
                return paths_html, ""
            plane = plane_through(comparison, witness, point, paths.axes(), budget)
            return paths_html, maps_html(comparison.pair, plane, self._roles) if plane else ""
        except OutOfBudget:
            return paths_html, _LATE

    def _time_left(self) -> Budget:
        """Small models are drawn in any case."""
        result = self._result
        timeout = None if result.options is None else result.options["timeout"]
        if timeout is None or len(self._comparison.pair.trees.test) < SMALL:
            return Budget()
        return Budget(max(0, timeout - result.seconds))
