"""What every engine said of one pair."""

from dtbdd.checkers.protocol import Verdict
from dtbdd.comparison.crosscheck import Crosscheck
from dtbdd.report.sections import Items, Report, Section
from dtbdd.report.wording.names import Names
from dtbdd.report.wording.verdicts import details, headline, scope_section
from dtbdd.report.wording.witnesses import witness_blocks

_WIDEST_NAME = 40  # A longer command does not move the other rows.


def crosscheck_report(checked: Crosscheck) -> Report:
    decided = sum(result.verdict is checked.verdict for result in checked.of_engines)
    word, claim, remarks = checked.verdict.value, f"by {decided} of {len(checked.of_engines)} engines", []
    if not checked.agree:
        word, claim = "disagreement", checked.disagreement
    elif checked.verdict is Verdict.EQUIVALENT:
        claim, remarks = f"{claim}, {headline(checked.best)}", details(checked.best)
    elif checked.verdict is Verdict.DIFFERENT:
        claim = f"{claim}, {headline(checked.best)}"
    else:
        claim = f"none of {len(checked.of_engines)} engines decided"
    remarks += [
        f"no answer from {name}" for name in checked.checkers if checked.results[name].verdict is Verdict.UNKNOWN
    ]
    width = max([10, *(len(name) for name in checked.checkers if len(name) <= _WIDEST_NAME)])
    lines = [
        f"{name:<{width}} {result.verdict.value:<11}{result.seconds:8.3f} s  {result.reason}".rstrip()
        for name, result in checked.results.items()
    ]
    lines += [f"{name:<{width}} skipped: {why}" for name, why in checked.skipped.items()]
    sections = [Section("engines", "Engines", [Items.of(lines)]), scope_section(checked.scope)]
    names = Names.of(checked.paths)
    evidence = witness_blocks(checked.witness, names.short, checked.scope) if checked.witness else ()
    return names.in_report(Report(word, claim, sections, evidence, remarks))
