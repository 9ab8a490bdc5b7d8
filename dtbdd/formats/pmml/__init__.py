"""PMML tree and mining models, read as the standard says and JPMML-Evaluator runs them.

Where JPMML has its own way, the reader follows it:

- Under x-mathContext="float", leaves and sums are float32.
- An invalid value counts only where a test on the row's path reads the field.
- An integer divided by an integer loses its fraction.
- A missing value in a function other than +, -, *, /, isMissing and isIn gives no prediction. So an export of XGBoost
  with missing=-999 gives none for NaN.
- weightedConfidence and aggregateNodes give no prediction where the strategy would apply.
- A leaf whose counts are all 0 has its label, and the tree has no scores. If an output asks for probabilities, the
  leaf gives no prediction.
- An integer target is not rounded: a fraction, or a number past 32 bits, gives no prediction.
- Targets on a modelChain are ignored.
- A tie goes to the class that is named first: by a tree's vote, in a leaf's probabilities, or by a regression table.
  This rule adds under 1e-9 to a vote's shares.

Two kinds of nyoka's files are read by the standard alone. JPMML cannot run those that declare an output twice, and
gives zeros for the probabilities of a chain whose classes are numbers.
"""

import re

from dtbdd.formats.source import Source


def recognise(source: Source) -> bool:
    start = source.text[:20_000] or source.data[:20_000].decode("latin-1")  # XML may declare any encoding.
    return start.lstrip().startswith("<") and bool(re.search(r"<(?:\w{1,40}:)?PMML[\s>/]", start))
