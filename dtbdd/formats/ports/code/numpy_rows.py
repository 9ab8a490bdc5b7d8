"""A Python function is often given a row of NumPy or pandas. What would then mean something else is refused."""

import copy
from enum import Flag, auto

from dtbdd.formats.ports.symbols.conditions import Condition, Test, negate
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, NotModelledError
from dtbdd.formats.ports.symbols.values import Choice, Constant, Input, Operation, Undefined, Value, number_of
from dtbdd.space.frames import EXACT_INTEGERS

_KEEP_TRUTHS = "&", "|", "^"
_WHOLE_STEPS = "add", "subtract", "multiply", "negate"

# Those of a Series, from pandas 1 to 3. They hide the columns of the same names.
_SERIES_ATTRIBUTES = """
    T abs add add_prefix add_suffix agg aggregate align all any append apply argmax argmin argsort array asfreq asof
    astype at at_time attrs autocorr axes backfill between between_time bfill bool case_when cat clip combine
    combine_first compare convert_dtypes copy corr count cov cummax cummin cumprod cumsum describe diff div divide
    divmod dot drop drop_duplicates droplevel dropna dt dtype dtypes duplicated empty eq equals ewm expanding explode
    factorize ffill fillna filter first first_valid_index flags floordiv from_arrow ge get groupby gt hasnans head hist
    iat idxmax idxmin iloc index infer_objects info interpolate is_monotonic is_monotonic_decreasing
    is_monotonic_increasing is_unique isin isna isnull item items iteritems keys kurt kurtosis last last_valid_index le
    list loc lt mad map mask max mean median memory_usage min mod mode mul multiply name nbytes ndim ne nlargest notna
    notnull nsmallest nunique pad pct_change pipe plot pop pow prod product quantile radd rank ravel rdiv rdivmod
    reindex reindex_like rename rename_axis reorder_levels repeat replace resample reset_index rfloordiv rmod rmul
    rolling round rpow rsub rtruediv sample searchsorted sem set_axis set_flags shape shift size skew slice_shift
    sort_index sort_values sparse squeeze std str struct sub subtract sum swapaxes swaplevel tail take to_clipboard
    to_csv to_dict to_excel to_frame to_hdf to_json to_latex to_list to_markdown to_numpy to_period to_pickle to_sql
    to_string to_timestamp to_xarray tolist transform transpose truediv truncate tshift tz_convert tz_localize unique
    unstack update value_counts values var view where xs
"""
# The further ones of a record of NumPy.
_RECORD_ATTRIBUTES = """
    base byteswap choose compress conj conjugate data device diagonal dump dumps fill flat flatten getfield imag
    itemset itemsize newbyteorder nonzero pprint ptp put real reshape resize setfield setflags sort strides to_device
    tobytes tofile tostring trace
"""
_ROW_ATTRIBUTES = frozenset((_SERIES_ATTRIBUTES + _RECORD_ATTRIBUTES).split())


class MayBe(Flag):
    """What a value can be for some input and some caller, other than a number or a word of Python's own."""

    PLAIN = 0
    TRUTH = auto()
    NUMPY = auto()
    NUMPY_TRUTH = TRUTH | NUMPY


class Scalars:
    """Follows which values can be NumPy's. Inputs can, and so can what operators make of them."""

    def __init__(self) -> None:
        self._known: dict[Value, MayBe] = {}

    def of(self, value: Value) -> MayBe:
        if value not in self._known:
            self._known[value] = self._by_parts(value)
        return self._known[value]

    def _by_parts(self, value: Value) -> MayBe:
        """For what no operator made: inputs, literals, and what a branch has joined."""
        if isinstance(value, Input):
            return MayBe.NUMPY
        if isinstance(value, Choice):
            return self.of(value.yes) | self.of(value.no)
        if isinstance(value, Operation):
            first, last = self.of(value.operands[0]), self.of(value.operands[-1])
            # A joined total stays what it was where a branch adds nothing to it.
            return first | (last & MayBe.NUMPY if value.name == "add" else last)
        return MayBe.TRUTH if value.type is BOOLEAN else MayBe.PLAIN

    def marked(self, value: Value, may_be: MayBe) -> Value:
        """`value`, or a copy of it if it already stands for something else."""
        if isinstance(value, Undefined):
            return value
        is_shared = isinstance(value, Constant) or value in self._known
        if is_shared and self.of(value) != may_be:
            value = copy.copy(value)
        self._known[value] = may_be
        return value

    def number_from(self, *operands: Value) -> MayBe:
        from_numpy = any(MayBe.NUMPY in self.of(operand) for operand in operands)
        return MayBe.NUMPY if from_numpy else MayBe.PLAIN

    def result_of(self, operator: str, left: Value, right: Value) -> MayBe:
        """NumPy keeps two truth values as one: their sum is an `or`, and their difference an error."""
        number = self.number_from(left, right)
        if MayBe.TRUTH not in self.of(left) & self.of(right) or operator == "/":
            return number
        if operator in _KEEP_TRUTHS:
            return number | MayBe.TRUTH
        if number is MayBe.PLAIN:
            return number
        if operator == "*":
            return MayBe.NUMPY_TRUTH
        raise _needs_int(f"{operator} between two truth values")

    def refuse_truth(self, value: Value, use: str) -> None:
        if MayBe.NUMPY_TRUTH in self.of(value):
            raise _needs_int(use)

    def refuse_long_integers(self, *values: Value) -> None:
        """Among operands and their result. NumPy rounds such an integer before it compares, and wraps it at 64 bits."""
        if any(map(_is_long_integer, values)) and self.number_from(*values) is MayBe.NUMPY:
            raise NotModelledError(
                "an integer past 2**53, which NumPy rounds or wraps (put float(...) or int(...) round the input),"
            )


def _needs_int(use: str) -> NotModelledError:
    return NotModelledError(
        f"{use}, which means something else on a row of NumPy or pandas (put int(...) round the test),"
    )


def _is_long_integer(value: Value) -> bool:
    return value.type.whole and max(map(abs, bounds(value))) > EXACT_INTEGERS


def stays_whole(value: Value) -> bool:
    """Whether it is an integer if all inputs are."""
    if isinstance(value, Input):
        return all(name in _WHOLE_STEPS and not any(own % 1 for own in numbers) for name, _, numbers in value.steps)
    if isinstance(value, Choice) and not value.type.whole:
        arms = (value.condition, value.yes), (negate(value.condition), value.no)
        return all(needs_missing(condition) or stays_whole(arm) for condition, arm in arms)
    number = number_of(value)
    return value.type.whole or (number is not None and number % 1 == 0)


def needs_missing(condition: Condition) -> bool:
    """Whether it holds only where an input is missing, and so for no row of integers."""
    return isinstance(condition, Test) and not condition.values.intervals


def refuse_row_attribute(name: str) -> None:
    if name in _ROW_ATTRIBUTES or name.startswith("_"):
        raise NotModelledError(
            f'.{name}, which on a row of pandas or NumPy is its own attribute (for a column, write ["{name}"]),'
        )
