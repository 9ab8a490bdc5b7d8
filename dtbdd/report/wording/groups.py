"""Better or worse, for all rows and for each group."""

from collections.abc import Sequence
from itertools import groupby

from dtbdd.changes.data_report import DataReport
from dtbdd.changes.fixed_and_broken import Accuracy
from dtbdd.changes.groups import Group
from dtbdd.changes.metrics import HIGHER_IS_BETTER, Metric
from dtbdd.report.sections import Block, Items, Section, Table, Text, texts
from dtbdd.report.wording.figures import number, percent, two_numbers
from dtbdd.report.wording.verdicts import row_numbers
from dtbdd.space.values import spell
from dtbdd.text import counted

_MOST_GROUPS, _FEW_GROUPS = 20, 6  # Of one column; and of all, in a comment.
_CALM_ROWS = 10  # Groups rank as if each had so many more rows that stay, or single rows would crowd out the rest.
_TITLES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "mae": "mean absolute error",
    "rmse": "root mean square error",
}
_INTERVALS = "In brackets, a paired 95% interval for the change. Better or worse is said only where it leaves out 0."


def groups_section(report: DataReport) -> Section:
    if not report.groups:
        return Section("groups", "Groups", [])
    shown, blocks = _shown(report.groups), list[Block]()
    blocks += _decisions_table(shown, report), *_more_note(report.groups, shown)
    few = _most_changed(report.groups, _FEW_GROUPS)
    return Section("groups", "Groups", blocks, brief=[_decisions_table(few, report), *_more_note(report.groups, few)])


def target_section(target: Accuracy | None, groups: Sequence[Group]) -> Section:
    if target is None:
        return Section("target", "Better or worse", [])
    against = "the target" if target.column is None else spell(target.column)
    intro = Text(f"Against {against}, on {counted(target.rows, 'row')}. {target.note}".strip())
    rows = [[_TITLES[name], *_pair(name, own), _change(name, own)] for name, own in target.metrics.items()]
    worse = frozenset((at, 3) for at, item in enumerate(target.metrics.items()) if _judged(*item) == "worse")
    overall = Table(["", "old", "new", "change [95% interval]"], rows, worse)
    words = ("fixed", "broken") if target.measure == "accuracy" else ("come closer to it", "move away from it")
    listed = zip((target.fixed, target.broken), words, strict=True)
    counts = Items.of([f"{counted(len(own), 'row')} {word}{row_numbers(own, 8)}" for own, word in listed])
    blocks: list[Block] = [intro, overall, counts]
    if groups:
        blocks.append(_metrics_table(_shown(groups), list(target.metrics)))
    blocks.append(Text(_INTERVALS, is_note=True))
    return Section("target", "Better or worse", blocks, brief=[intro, overall, *texts(_worse_text(groups))])


def _shown(groups: Sequence[Group]) -> list[Group]:
    by_column = (list(own) for _, own in groupby(groups, key=lambda group: group.column))
    return [group for own in by_column for group in _most_changed(own, _MOST_GROUPS)]


def _most_changed(groups: Sequence[Group], most: int) -> list[Group]:
    """In their own order."""

    def change(at: int) -> tuple[float, float]:
        group = groups[at]
        move = abs(group.mean["new"] - group.mean["old"]) if group.mean else 0
        rows = group.rows + _CALM_ROWS
        return (group.flipped or 0) / rows, move * group.rows / rows

    return [groups[at] for at in sorted(sorted(range(len(groups)), key=change, reverse=True)[:most])]


def _more_note(groups: Sequence[Group], shown: Sequence[Group]) -> list[Block]:
    more = len(groups) - len(shown)
    return texts(f"--json has {counted(more, 'more group')}, with less change or fewer rows.") if more else []


def _decisions_table(groups: Sequence[Group], report: DataReport) -> Table:
    head, labels, has_mean = ["group", "rows"], report.labels, groups[0].mean is not None
    if labels is not None:
        head += "flipped", f"get label {labels.names[1]}" if len(labels.names) == 2 else "rate that changes most"
    if has_mean and report.moves is not None:
        head.append(f"mean {report.moves.of}")
    rows = []
    for group in groups:
        row = [group.name, f"{group.rows:,}"]
        if labels is not None and group.flipped is not None:
            row += f"{group.flipped:,} ({percent(group.flipped / group.rows)})", _rate_text(group)
        if group.mean is not None:
            row.append("{} to {}".format(*two_numbers(group.mean["old"], group.mean["new"])))
        rows.append(row)
    return Table(head, rows)


def _rate_text(group: Group) -> str:
    rate, which = group.rates[-1], ""
    if len(group.rates) != 2:
        rate = max(group.rates, key=lambda own: abs(own["new"] - own["old"]))
        which = f"{spell(rate['decision'])}: "
    return f"{which}{rate['old']:.1%} to {rate['new']:.1%}"


def _metrics_table(groups: Sequence[Group], names: Sequence[str]) -> Table:
    rows, worse = list[list[str]](), set()
    for group in groups:
        for name in names:
            if (metric := group.metrics.get(name)) is None:
                continue
            if _judged(name, metric) == "worse":
                worse.add((len(rows), 3))
            rows.append([f"{group.name}: {_TITLES[name]}", *_pair(name, metric), _change(name, metric)])
    return Table(["by group", "old", "new", "change [95% interval]"], rows, frozenset(worse))


def _worse_text(groups: Sequence[Group]) -> str:
    worse = []
    for group in groups:
        if names := [_TITLES[name] for name, metric in group.metrics.items() if _judged(name, metric) == "worse"]:
            worse.append(f"{group.name} ({', '.join(names)})")
    if len(worse) > _FEW_GROUPS:
        worse[_FEW_GROUPS:] = [f"and {counted(len(worse) - _FEW_GROUPS, 'more group')}"]
    return f"Worse for {'; '.join(worse)}." if worse else ""


def _pair(name: str, metric: Metric) -> tuple[str, str]:
    if name == "accuracy":
        return f"{metric.old:.2%}", f"{metric.new:.2%}"
    return two_numbers(metric.old, metric.new)


def _change(name: str, metric: Metric) -> str:
    def signed(value: float) -> str:
        return f"{value:+.2%}" if name == "accuracy" else ("+" if value > 0 else "") + number(value)

    if metric.low is None or metric.high is None:
        return f"{signed(metric.change)} [too few rows]"
    return f"{signed(metric.change)} [{signed(metric.low)}, {signed(metric.high)}] {_judged(name, metric)}".strip()


def _judged(name: str, metric: Metric) -> str:
    if metric.low is None or metric.high is None or metric.low <= 0 <= metric.high:
        return ""
    return "better" if (metric.change > 0) == (name in HIGHER_IS_BETTER) else "worse"
