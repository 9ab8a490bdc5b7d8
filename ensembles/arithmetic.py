"""How a library adds up leaves in floating point."""

from dataclasses import dataclass

from dtbdd.space.arrays import Array


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """A runtime's steps for one row on one thread: add the leaves in tree order, scale, divide, add the base."""

    float32: bool = False  # Every step rounds to float32.
    base_first: bool = False  # The sum starts at the base. Only without a scale or a divisor.
    output32: bool = False  # The result is rounded to float32 on its way out, after a label rule on raw scores.
    groups: tuple[int, ...] = ()  # The trees at which a new partial sum starts. Partial sums are then added in order.
    addends: Array | None = None  # Per node, what the runtime adds in place of the stored value.
    # With `float32`, the outputs that are added in float64 all the same, as in a mean of several libraries' models.
    in_float64: tuple[int, ...] = ()

    @property
    def gives_float32(self) -> bool:
        return self.float32 or self.output32

    @property
    def unit(self) -> float:
        """The relative error of one step."""
        return 2.0**-24 if self.float32 else 2.0**-53
