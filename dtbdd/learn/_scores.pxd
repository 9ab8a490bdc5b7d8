# The criteria for two branches, inlined into the scan of a numeric column. criteria.py is their definition.
from libc.math cimport M_LN2, fabs, log, sqrt

cdef enum:  # As in `Kernel`.
    GINI, GAIN, GAIN_RATIO, NORMALIZED, TWOING, ANGULAR, KS, VARIANCE


cdef struct Node:
    int kernel
    Py_ssize_t classes
    const double* total  # Per class. For VARIANCE: the weight, and the weighted sum of standardised targets.
    const double* xlogx  # x log x for whole x, or NULL if some weights are not whole.
    double weight
    double whole  # weight log weight
    double impurity  # The node's own term in the gain.


cdef inline double xlogx(const Node* node, double x) noexcept nogil:
    if node.xlogx:
        return node.xlogx[<Py_ssize_t> x]
    return x * log(x) if x > 0 else 0


cdef inline void prepare(Node* node) noexcept nogil:
    cdef Py_ssize_t c
    node.weight = node.total[0]
    if node.kernel == VARIANCE:
        return
    for c in range(1, node.classes):
        node.weight += node.total[c]
    node.whole = xlogx(node, node.weight)
    node.impurity = 0 if node.kernel == GINI else node.whole
    for c in range(node.classes):
        if node.kernel == GINI:
            node.impurity -= node.total[c] * node.total[c] / node.weight
        else:
            node.impurity -= xlogx(node, node.total[c])


cdef inline double score(const Node* node, const double* left) noexcept nogil:
    """The score of sending `left` one way and the rest of the node the other."""
    cdef Py_ssize_t c
    cdef const double* total = node.total
    cdef double l = left[0], r, a = 0, b = 0, dot = 0, gain
    if node.kernel != VARIANCE:
        for c in range(1, node.classes):
            l += left[c]
    r = node.weight - l
    if r <= 0:  # Weights so unequal that the rest was rounded away.
        return 0
    if node.kernel == GINI:
        for c in range(node.classes):
            a += left[c] * left[c]
            b += (total[c] - left[c]) * (total[c] - left[c])
        return (a / l + b / r + node.impurity) / node.weight
    if node.kernel <= NORMALIZED:
        for c in range(node.classes):
            a += xlogx(node, left[c]) + xlogx(node, total[c] - left[c])
        b = xlogx(node, l) + xlogx(node, r)
        gain = node.impurity + a - b
        b = node.weight * M_LN2 if node.kernel == GAIN else node.whole - (b if node.kernel == GAIN_RATIO else a)
        return gain / b if b > 0 else 0
    if node.kernel == TWOING:
        for c in range(node.classes):
            a += fabs(left[c] * node.weight - total[c] * l)
        return a * a / (4 * l * r * node.weight * node.weight)
    if node.kernel == ANGULAR:
        for c in range(node.classes):
            a += left[c] * left[c]
            b += (total[c] - left[c]) * (total[c] - left[c])
            dot += left[c] * (total[c] - left[c])
        return 1 - dot / sqrt(a * b) if a * b > 0 else 0
    if node.kernel == KS:
        return fabs(left[0] / total[0] - left[1] / total[1])
    a = left[1] * node.weight - total[1] * l
    return a * a / (l * r * node.weight * node.weight)


cdef inline bint has_bound(int kernel) noexcept nogil:
    return GAIN <= kernel <= NORMALIZED or kernel == ANGULAR


cdef inline bint may_beat(const Node* node, const double* left, const double* run, double bar) noexcept nogil:
    """False only if no cut inside a run of rows scores above `bar`. `left` counts the rows before the run."""
    if bar <= 0:
        return True
    if bar >= 1 and node.kernel != GAIN:
        return False
    return _angle_may_beat(node, left, run, bar) if node.kernel == ANGULAR else _gain_may_beat(node, left, run, bar)


cdef inline bint _angle_may_beat(const Node* node, const double* left, const double* run, double bar) noexcept nogil:
    # The counts stay in a ball round the middle of the run, which limits how far each branch's vector can turn.
    cdef Py_ssize_t c
    cdef double middle, a = 0, b = 0, dot = 0, radius = 0
    for c in range(node.classes):
        middle = left[c] + run[c] / 2
        a += middle * middle
        b += (node.total[c] - middle) * (node.total[c] - middle)
        dot += middle * (node.total[c] - middle)
        radius += run[c] * run[c] / 4
    if radius >= a or radius >= b:
        return True
    # The cosine of the middle angle plus both turns, by the addition theorems, times a * b.
    cdef double near = sqrt(a - radius), far = sqrt(b - radius)
    cdef double cosine = dot * (near * far - radius) - sqrt(max(0.0, a * b - dot * dot) * radius) * (near + far)
    return cosine < (1 - bar + 1e-7) * a * b


cdef inline bint _gain_may_beat(const Node* node, const double* left, const double* run, double bar) noexcept nogil:
    # Beating the bar means that  p * (a convex term per class) - q * (a convex term in the branch sizes) + rest > 0.
    # With the last term replaced by its tangent, each class has its maximum at one end of the run.
    cdef Py_ssize_t c
    cdef double p = 1 + bar if node.kernel == NORMALIZED else 1, q = 1 - bar if node.kernel == GAIN_RATIO else 1
    cdef double excess = node.impurity - bar * (node.weight * M_LN2 if node.kernel == GAIN else node.whole)
    cdef double l = 0, log_l, log_r, low, high
    for c in range(node.classes):
        l += left[c] + run[c] / 2
    if l >= node.weight:
        return True
    log_l, log_r = log(l), log(node.weight - l)
    excess -= q * node.weight * log_r
    for c in range(node.classes):
        low, high = left[c], left[c] + run[c]
        excess += max(
            p * (xlogx(node, low) + xlogx(node, node.total[c] - low)) - q * (log_l - log_r) * low,
            p * (xlogx(node, high) + xlogx(node, node.total[c] - high)) - q * (log_l - log_r) * high,
        )
    return excess > -1e-12 * fabs(node.whole)
