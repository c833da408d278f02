/* More one-line vector operations, for the nearest-centre search. See lanes.pxd. */
#include <string.h>
#ifndef WIDTH
#include "simd.h"
#endif

#if WIDTH > 1
typedef int32_t vkey __attribute__((vector_size(8 * WIDTH), aligned(4), may_alias));
#define as_keys(v) ((vkey)(v))
#else
typedef int32_t vkey;
static __inline vkey as_keys(float v) { vkey key; memcpy(&key, &v, 4); return key; }
#endif
#define load_keys(p) (*(const vkey *)(p))
#define store_keys(p, v) (*(vkey *)(p) = (v))

#if WIDTH == 8
#define multiply_add(a, b, c) _mm512_fmadd_ps(a, b, c)
#define least_keys(a, b) ((vkey)_mm512_min_epi32((__m512i)(a), (__m512i)(b)))
#define most_keys(a, b) ((vkey)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#define float_bits_above(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)
#define choose(m, a, b) _mm512_mask_blend_pd(m, b, a)
#elif WIDTH == 4
#define multiply_add(a, b, c) _mm256_fmadd_ps(a, b, c)
#define least_keys(a, b) ((vkey)_mm256_min_epi32((__m256i)(a), (__m256i)(b)))
#define most_keys(a, b) ((vkey)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#define float_bits_above(a, b) _mm256_movemask_ps((__m256)((a) > (b)))
#define choose(m, a, b) _mm256_blendv_pd(b, a, (__m256d)(m))
#elif WIDTH == 2
#define multiply_add(a, b, c) ((a) * (b) + (c))
static inline vkey least_keys(vkey a, vkey b) { return b ^ ((a ^ b) & (a < b)); }
static inline vkey most_keys(vkey a, vkey b) { return a ^ ((a ^ b) & (a < b)); }
static inline int float_bits_above(vf a, vf b) {
    vkey m = (a > b) & (vkey){1, 2, 4, 8};
    return m[0] | m[1] | m[2] | m[3];
}
#define choose(m, a, b) ((vd)(((m) & (vi)(a)) | (~(m) & (vi)(b))))
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define least_keys(a, b) ((a) < (b) ? (a) : (b))
#define most_keys(a, b) ((a) < (b) ? (b) : (a))
#define float_bits_above(a, b) ((a) > (b))
#define choose(m, a, b) ((m) ? (a) : (b))
#endif
