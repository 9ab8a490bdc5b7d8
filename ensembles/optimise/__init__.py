"""The largest value of a function of sums of trees, and points where sums are not negative: anywhere, or in boxes."""
