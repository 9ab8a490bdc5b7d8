# A row of 16-bit numbers that are worked on at once. Cython takes these types for scalars, and so passes their
# operators on to the C compiler. One without vector types gets a single slot.

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__GNUC__) && defined(__x86_64__)
    #include <immintrin.h>
    #if DTBDD_BITS == 512
    #define DTBDD_TARGET __attribute__((target("avx512bw")))
    #define dtbdd_usable() __builtin_cpu_supports("avx512bw")
    #define dtbdd_intel(op, a, b) ((dtbdd_wide)_mm512_##op((__m512i)(a), (__m512i)(b)))
    #elif DTBDD_BITS == 256
    #define DTBDD_TARGET __attribute__((target("avx2")))
    #define dtbdd_usable() __builtin_cpu_supports("avx2")
    #define dtbdd_intel(op, a, b) ((dtbdd_wide)_mm256_##op((__m256i)(a), (__m256i)(b)))
    #else
    #define dtbdd_intel(op, a, b) ((dtbdd_wide)_mm_##op((__m128i)(a), (__m128i)(b)))
    #endif
    #endif
    #ifndef DTBDD_TARGET
    #define DTBDD_TARGET
    #define dtbdd_usable() (DTBDD_BITS == 128)
    #endif

    #if defined(__GNUC__)
    #define DTBDD_SLOTS (DTBDD_BITS / 16)
    typedef int16_t dtbdd_wide __attribute__((vector_size(DTBDD_BITS / 8), aligned(2), may_alias));
    typedef uint16_t dtbdd_wrapping __attribute__((vector_size(DTBDD_BITS / 8), aligned(2), may_alias));
    typedef int32_t dtbdd_pairs __attribute__((vector_size(DTBDD_BITS / 8)));
    typedef float dtbdd_reals __attribute__((vector_size(DTBDD_BITS / 8)));
    #define dtbdd_spread(x) ((dtbdd_wide){0} + (int16_t)(x))
    #define dtbdd_above(a, b) ((dtbdd_wide)((a) > (b)))
    /* Slots are divided as floats, the even ones and the odd ones apart. */
    #define dtbdd_half(a, shift) __builtin_convertvector((dtbdd_pairs)(a) >> shift & 0xffff, dtbdd_reals)
    #define dtbdd_divide(a, b, by, shift) __builtin_convertvector( \\
        dtbdd_half(a, shift) * (float)(by) / dtbdd_half(b, shift), dtbdd_pairs)
    #define dtbdd_quotient(a, b, by) ((dtbdd_wide)(dtbdd_divide(a, b, by, 0) | dtbdd_divide(a, b, by, 16) << 16))
    #else
    #define DTBDD_SLOTS 1
    typedef int16_t dtbdd_wide;
    typedef uint16_t dtbdd_wrapping;
    #define dtbdd_spread(x) ((int16_t)(x))
    #define dtbdd_above(a, b) (-((a) > (b)))
    #define dtbdd_quotient(a, b, by) ((int16_t)((uint32_t)(uint16_t)(a) * (by) / (uint16_t)(b)))
    #endif
    #define dtbdd_pick(mask, a, b) (((mask) & (a)) | (~(mask) & (b)))

    #if defined(dtbdd_intel)
    #define dtbdd_larger(a, b) dtbdd_intel(max_epi16, a, b)
    #define dtbdd_smaller(a, b) dtbdd_intel(min_epi16, a, b)
    #define dtbdd_times(a, b) dtbdd_intel(mulhi_epu16, a, b)
    #elif defined(__GNUC__)
    #define dtbdd_each(a, b, result) __extension__({ dtbdd_wide x_ = (dtbdd_wide)(a), y_ = (dtbdd_wide)(b), z_; \\
        for (int i_ = 0; i_ < DTBDD_SLOTS; i_++) { z_[i_] = (result); } z_; })
    #define dtbdd_larger(a, b) dtbdd_each(a, b, x_[i_] > y_[i_] ? x_[i_] : y_[i_])
    #define dtbdd_smaller(a, b) dtbdd_each(a, b, x_[i_] < y_[i_] ? x_[i_] : y_[i_])
    #define dtbdd_times(a, b) dtbdd_each(a, b, (uint32_t)(uint16_t)x_[i_] * (uint16_t)y_[i_] >> 16)
    #else
    #define dtbdd_larger(a, b) ((a) > (b) ? (a) : (b))
    #define dtbdd_smaller(a, b) ((a) < (b) ? (a) : (b))
    #define dtbdd_times(a, b) ((int16_t)((uint32_t)(uint16_t)(a) * (uint16_t)(b) >> 16))
    #endif

    #if defined(dtbdd_intel) && DTBDD_BITS == 512
    #define DTBDD_SHUFFLES 1
    #define dtbdd_shuffled(a, origin) dtbdd_intel(permutexvar_epi16, origin, a)
    #else
    #define DTBDD_SHUFFLES 0
    #define dtbdd_shuffled(a, origin) (a)
    #endif
    """
    enum: SLOTS "DTBDD_SLOTS"
    enum: SHUFFLES "DTBDD_SHUFFLES"  # Whether there is an instruction for `shuffled`.
    ctypedef int Wide "dtbdd_wide"
    ctypedef unsigned int Wrapping "dtbdd_wrapping"
    ctypedef void vectorised "DTBDD_TARGET void"  # As a return type, it compiles the function for this width.

    bint usable "dtbdd_usable"() noexcept nogil
    Wide spread "dtbdd_spread"(int) noexcept nogil
    Wide above "dtbdd_above"(Wide, Wide) noexcept nogil  # A mask: -1 where it holds, else 0.
    Wide pick "dtbdd_pick"(Wide mask, Wide, Wide) noexcept nogil
    Wide larger "dtbdd_larger"(Wide, Wide) noexcept nogil
    Wide smaller "dtbdd_smaller"(Wide, Wide) noexcept nogil
    Wide shuffled "dtbdd_shuffled"(Wide, Wide origin) noexcept nogil
    # These two take their slots as unsigned.
    Wide times "dtbdd_times"(Wide, Wide) noexcept nogil  # The product, over 2^16.
    Wide quotient "dtbdd_quotient"(Wide a, Wide b, int by) noexcept nogil  # a * by // b, which must fit; up to 1 off.
