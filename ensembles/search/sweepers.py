"""The vector instructions that this processor has."""

from ensembles.search import _sweep_128, _sweep_256, _sweep_512

SWEEPERS = [module.SWEEPER for module in (_sweep_512, _sweep_256, _sweep_128) if module.SWEEPER is not None]
"""The widest first. Any processor runs the last."""
