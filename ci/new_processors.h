/* ci/new_processors.sh puts this before every C file. SIMDe computes the intrinsics of AVX-512
   and VNNI with AVX2, on vectors of VECTOR_BITS bits. */
#ifdef BISECTKM_KERNEL
#undef BISECTKM_KERNEL /* With forced inlining, this would take very long to compile. */
#include <pyconfig.h>
#include <stdlib.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#if VECTOR_BITS == 512
#define __AVX512F__ 1
#define DOT(op) _mm512_##op##_epi32
typedef __m512i integers;
#else
#define DOT(op) _mm256_##op##_epi32
typedef __m256i integers;
#endif

#include "common/cpu.h"
#undef has_avx_vnni
#undef has_avx512_vnni
#define has_avx_vnni() (getenv("WITH_VNNI") != NULL)
#define has_avx512_vnni() has_avx_vnni()

/* This takes the place of the assembly in integers.h. */
static inline integers emulated_vnni(const char *op, integers a, integers b, integers total) {
    if (!__builtin_strcmp(op, "vpdpbusd")) return DOT(dpbusd)(total, a, b);
    if (!__builtin_strcmp(op, "vpdpwssd")) return DOT(dpwssd)(total, a, b);
    abort();
}
#define VNNI(op, a, b, total) \
    total = (vkey)emulated_vnni(op, (integers)(a), (integers)(b), (integers)(total))

/* The conversions that SIMDe 0.7 lacks. Each converts the first lanes, one by one. */
#define CONVERT(name, Result, to, Argument, from, lanes) static inline Result name(Argument v) { \
    union { Argument whole; from lane[lanes]; } in = {v}; \
    union { Result whole; to lane[lanes]; } out; \
    for (int i = 0; i < lanes; i++) out.lane[i] = (to)in.lane[i]; \
    return out.whole; }
CONVERT(int32_to_int16, __m256i, int16_t, __m512i, int32_t, 16)
CONVERT(int32_to_int8, __m128i, int8_t, __m512i, int32_t, 16)
CONVERT(int64_to_double, __m512d, double, __m512i, int64_t, 8)
CONVERT(int8_to_int64, __m512i, int64_t, __m128i, int8_t, 8)
CONVERT(uint8_to_int64, __m512i, int64_t, __m128i, uint8_t, 8)
CONVERT(double_to_float, __m256, float, __m512d, double, 8)
CONVERT(float_to_double, __m512d, double, __m256, float, 8)
#define _mm512_cvtepi32_epi16 int32_to_int16
#define _mm512_cvtepi32_epi8 int32_to_int8
#define _mm512_cvtepi64_pd int64_to_double
#define _mm512_cvtepi8_epi64 int8_to_int64
#define _mm512_cvtepu8_epi64 uint8_to_int64
#define _mm512_cvtpd_ps double_to_float
#define _mm512_cvtps_pd float_to_double
#undef _mm512_madd_epi16 /* SIMDe 0.7 gives this name the wrong arguments. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#else /* Other modules include the headers too, but multiply no integers. */
#define VNNI(op, a, b, total) __builtin_trap()
#endif
