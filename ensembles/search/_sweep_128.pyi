from ensembles.search._batch import Sweeper

SWEEPER: Sweeper | None
