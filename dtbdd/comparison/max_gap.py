"""The largest gap between two models' scores."""

from typing import Any

from dtbdd import files
from dtbdd.comparison.gap import Gap, GapSearch
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.errors import UsageError
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Listener
from dtbdd.space.domain import Domain
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Options, stated
from dtbdd.study.study import check_certificate_path
from ensembles.sums.side import numeric_leaves


def max_gap(
    a: Any,
    b: Any,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    near: Any = None,
    radius: float | None = None,
    output: bool = False,
    trust_pickle: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Gap:
    """The largest |difference| between the raw scores of `a` and `b`, over all outputs and all inputs in scope.

    With `near`, rows as `compare` takes them for `data`, only inputs around those rows count: each number may move by
    the share `radius` of its column's quantiles. With `output`, the result's `output` is the gap in the outputs.
    The other arguments are those of `compare`. At the time-out the bounds still hold, but may not meet.
    The file `certificate` gets a proof of `upper`.

    The result has `lower`, which its `witness` attains, the proved `upper`, and `exact` if the two meet.
    With `near`, `row` is the one that the witness is near to, from 0.
    """
    check_certificate_path(certificate, a, b, near)
    if (near is None) != (radius is None):
        raise UsageError("near and radius go together: give the rows, and how far from them to look")
    loaded = [Loaded.of(source, trust_pickle) for source in (a, b)]
    numbers_as_labels = all(numeric_leaves(own.model) is not None for own in loaded)
    on = "all" if numbers_as_labels else "score"
    options = Options(on=on, domain=stated(domain), near=radius, timeout=timeout, jobs=jobs)
    study = ChangeStudy.of(loaded, options, near, progress=progress)
    search = GapSearch(study, study.rows, study.budget, output)
    gap = search.largest()
    if certificate is not None:
        from dtbdd.certificates.of_gaps import of_gap

        text, _ = of_gap(search, gap.upper, study.certificate_budget(), gap)
        files.write(certificate, text)
    return gap
