"""Sizes past which input is refused, and the memory that an engine may use. All are far above real models."""

from dtbdd.errors import LimitError

FILE_BYTES = 2**30
UNPACKED_BYTES = 2**31
LINE_CHARACTERS = 2**26  # In a row of a CSV file.
NODES = 50_000_000
FEATURES = 1_000_000
OUTPUTS = 100_000
LEAF_VALUES = 250_000_000
COUNTER_VALUES = 50_000_000
NESTING = 500
XML_ELEMENTS = 10_000_000
PMML_STEPS = 20_000_000  # Nodes made and predicates evaluated on the way to two-way splits.
ATTRIBUTES = 20_000  # In a formula or a proof.
FORMULA_PARTS = 1_000_000  # Subformulas met on the way to a tree; a file's literals or BDD nodes.
PROOF_NODES = 2_000_000  # Of a tree, once each split has a branch per value.
PROOF_BYTES = 2**28
PORT_BYTES = 2**27  # Of SQL or code; and again of what its headers and macros add.
PORT_NESTING = 1_000  # Of parentheses and CASE in SQL.
PORT_STEPS = 20_000_000  # Statements evaluated, with loops unrolled and calls inlined, and tests followed.
PORT_EXPANSION_STEPS = 2_000_000  # Of those, for making one tree of one value.
PORT_INPUT_STEPS = 100  # Operations between an input and a test on it.
PORT_NODES = 10_000_000
ENGINE_BYTES = 2**31


def check(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise LimitError(f"{count:,} {what} is past the limit of {limit:,}")
