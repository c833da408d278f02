/* One-line spellings of the vector operations that Cython cannot say. See simd.pxd. */
#include <stdint.h>

#if (defined(__GNUC__) || defined(__clang__)) && !defined(BISECTKM_SCALAR)
#if defined(__AVX512F__)
#define WIDTH 8
#elif defined(__AVX2__)
#define WIDTH 4
#else
#define WIDTH 2
#endif
#define FLOAT_WIDTH (2 * WIDTH)
typedef double vd __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
typedef float vf __attribute__((vector_size(8 * WIDTH), aligned(4), may_alias));
typedef int64_t vi __attribute__((vector_size(8 * WIDTH)));
typedef uint32_t vu __attribute__((vector_size(8 * WIDTH), aligned(4), may_alias));
#define floats_of(words) ((vf)(words))
#define splat(x) ((double)(x) - (vd){0})
#define splat_float(x) ((float)(x) - (vf){0})
#else /* A compiler without vector types gets vectors of one lane. */
#define WIDTH 1
#define FLOAT_WIDTH 1
typedef double vd;
typedef float vf;
typedef uint32_t vu;
static inline vf floats_of(vu word) { union { vu u; vf f; } both = {word}; return both.f; }
#define splat(x) ((double)(x))
#define splat_float(x) ((float)(x))
#endif

#define load(p) (*(const vd *)(p))
#define store(p, v) (*(vd *)(p) = (v))
#define load_float(p) (*(const vf *)(p))
#define store_float(p, v) (*(vf *)(p) = (v))
#define upper_halves(p) floats_of(*(const vu *)(p) & 0xFFFF0000u)
#define lower_halves(p) floats_of(*(const vu *)(p) << 16)

#if WIDTH == 8
#include <immintrin.h>
typedef __mmask8 vmask;
#define above(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ)
#define bits(m) (m)
#define add_if(m, total, v) _mm512_mask_add_pd(total, m, total, v)
#define widen_f32(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define widen_f16(p) _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(p))))
#define widen_u8(p) _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadu_si64(p)))
#define widen_i8(p) _mm512_cvtepi64_pd(_mm512_cvtepi8_epi64(_mm_loadu_si64(p)))
#define pack64(to, p, m) _mm512_storeu_pd(to, _mm512_mask_compress_pd(load(p), m, load(p)))
#define EIGHT(p) _mm256_loadu_ps((const float *)(p))
#define pack32(to, p, m) _mm256_storeu_ps((float *)(to), _mm256_mask_compress_ps(EIGHT(p), m, EIGHT(p)))
#elif WIDTH > 1
typedef vi vmask;
#define above(a, b) ((vi)((a) > (b)))
#define add_if(m, total, v) ((total) + (vd)((m) & (vi)(v)))
#else
typedef int vmask;
#define above(a, b) ((a) > (b))
#define bits(m) (m)
#define add_if(m, total, v) ((m) ? (total) + (v) : (total))
#endif

#if WIDTH == 4
#include <immintrin.h>
#define bits(m) _mm256_movemask_pd((__m256d)(m))
#define widen_f32(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define widen_f16(p) _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(p)))
static inline int four_bytes(const void *p) { int v; __builtin_memcpy(&v, p, 4); return v; }
#define widen_u8(p) _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four_bytes(p))))
#define widen_i8(p) _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(four_bytes(p))))
#define shuffle32(to, p, order) _mm256_storeu_ps((float *)(to), _mm256_permutevar8x32_ps( \
    _mm256_loadu_ps((const float *)(p)), _mm256_cvtepu8_epi32(_mm_loadu_si64(order))))
#elif WIDTH == 2
#define bits(m) (int)(((m)[0] & 1) | ((m)[1] & 2))
#endif

/* Names that a level lacks must still compile; its branches never reach them. */
#if WIDTH < 8
#define pack64(to, p, m) ((void)0)
#define pack32(to, p, m) ((void)0)
#endif
#if WIDTH != 4
#define shuffle32(to, p, order) ((void)0)
#endif
#if WIDTH < 4
#define widen_f32(p) splat(0)
#define widen_f16(p) splat(0)
#define widen_u8(p) splat(0)
#define widen_i8(p) splat(0)
#endif
