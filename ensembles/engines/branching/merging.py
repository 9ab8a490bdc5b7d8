from ensembles.engines.branching.sums import Whole


def merged(whole: Whole) -> Whole:
    return whole
