"""Branch and bound over sums of trees: their maximum, and the points where none of them is negative.

`maximise` bounds the largest value of several sums, such as A - B and B - A. `satisfy` lists points where several sums
are all at least 0, which is how a flipped label is found. The steps:

- `tree_sums.py` rounds each leaf up to a multiple of a power of two, keeping 57 bits of the whole sum. All later
  arithmetic is exact.
- `presolve.py` replaces look-alike trees by their sum, and drops a NaN that every test treats as some number.
- `_tighten.pyx` bounds: trees and features trade prices, and any prices give a valid bound.
- `_choose.pyx` picks the cut to branch on, and `_restrict.pyx` copies what is alive in a region.
- `_search.pyx` takes the highest bound first, and now and then plunges to a point, which `_climb.pyx` improves. Near
  the cap on memory, waiting regions keep only their decisions, and then the order turns depth first. If the trees' own
  tables pass the cap, the upper bound is the total of each tree's best leaf.
- `_descent.pyx` searches a region that is near closing depth first, in 16-bit numbers rounded up, with a part in each
  slot of a vector: 32 with AVX-512, 16 with AVX2, else 8. Regions with over about 2,000 open trees do not fit.
- `_record.pyx` bounds and branches for a certificate, which needs a price for every leaf, and so has no descents.

Strong branching, more sweeps per region, damped prices and merging more trees each cost more time than they save.
Descents that go straight for the best point's value finish a little sooner, but leave a much looser bound at a
time-out. As it is, the upper bound falls in strides, and hardly moves during the last and longest one. So in the last
35% of its time a search takes half strides, unless it decides a limit. That tightens the bound at the time-out, and can
keep a search from ending that would just have done so.
"""

from ensembles.search.queries import cores, maximise, satisfy, satisfy_by_turns
from ensembles.search.tree_sums import Peak, Sum

__all__ = ["Peak", "Sum", "cores", "maximise", "satisfy", "satisfy_by_turns"]
