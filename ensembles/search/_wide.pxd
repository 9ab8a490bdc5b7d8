# Eight 32-bit numbers that are worked on at once. Cython takes these types for scalars, and so passes their
# operators on to the C compiler. One without vector types gets a single slot.

from libc.stdint cimport int32_t

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__GNUC__)
    #define DTBDD_SLOTS 8
    typedef int32_t dtbdd_wide __attribute__((vector_size(32), aligned(4), may_alias));
    typedef uint32_t dtbdd_wrapping __attribute__((vector_size(32), aligned(4), may_alias));
    typedef float dtbdd_real __attribute__((vector_size(32), aligned(4), may_alias));
    #define dtbdd_above(a, b) ((a) > (b))
    #define dtbdd_pick(mask, a, b) ({ dtbdd_wide m_ = (mask); (m_ & (a)) | (~m_ & (b)); })
    #define dtbdd_each(a, b, op) ({ __typeof__((a) + 0) x_ = (a), y_ = (b), z_; \\
        for (int i_ = 0; i_ < 8; i_++) { z_[i_] = x_[i_] op y_[i_] ? x_[i_] : y_[i_]; } z_; })
    #define dtbdd_convert(a, type) __builtin_convertvector(a, type)
    #else
    #define DTBDD_SLOTS 1
    typedef int32_t dtbdd_wide;
    typedef uint32_t dtbdd_wrapping;
    typedef float dtbdd_real;
    #define dtbdd_above(a, b) (-((a) > (b)))
    #define dtbdd_pick(mask, a, b) ((mask) ? (a) : (b))
    #define dtbdd_each(a, b, op) ((a) op (b) ? (a) : (b))
    #define dtbdd_convert(a, type) ((type)(a))
    #endif
    #define dtbdd_larger(a, b) dtbdd_each(a, b, >)
    #define dtbdd_smaller(a, b) dtbdd_each(a, b, <)
    #define dtbdd_spread(x) ((dtbdd_wide){0} + (int32_t)(x))
    #define dtbdd_spread_real(x) ((dtbdd_real){0} + (float)(x))
    #define dtbdd_as_real(a) dtbdd_convert(a, dtbdd_real)
    #define dtbdd_truncated(a) dtbdd_convert(a, dtbdd_wide)

    #if defined(__GNUC__) && defined(__x86_64__)
    #define DTBDD_AVX2 __attribute__((target("avx2"), flatten))
    #define dtbdd_has_avx2() __builtin_cpu_supports("avx2")
    #else
    #define DTBDD_AVX2
    #define dtbdd_has_avx2() 0
    #endif
    """
    enum: SLOTS "DTBDD_SLOTS"
    ctypedef int Wide "dtbdd_wide"
    ctypedef unsigned int Wrapping "dtbdd_wrapping"
    ctypedef float Real "dtbdd_real"
    ctypedef void with_avx2 "DTBDD_AVX2 void"  # As a return type, it compiles the function and all that it calls so.

    bint has_avx2 "dtbdd_has_avx2"() noexcept nogil
    Wide spread "dtbdd_spread"(int32_t) noexcept nogil
    Wide above "dtbdd_above"(Wide, Wide) noexcept nogil  # A mask: -1 where it holds, else 0.
    Wide pick "dtbdd_pick"(Wide mask, Wide, Wide) noexcept nogil
    Wide larger "dtbdd_larger"(Wide, Wide) noexcept nogil
    Wide smaller "dtbdd_smaller"(Wide, Wide) noexcept nogil
    Real as_real "dtbdd_as_real"(Wide) noexcept nogil
    Wide truncated "dtbdd_truncated"(Real) noexcept nogil
    Real spread_real "dtbdd_spread_real"(float) noexcept nogil
    Wide real_above "dtbdd_above"(Real, Real) noexcept nogil
    Real real_larger "dtbdd_larger"(Real, Real) noexcept nogil
