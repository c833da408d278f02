/* More one-line vector operations, for the nearest-centre search. See lanes.pxd. */
#include <string.h>
#ifndef WIDTH
#include "simd.h"
#endif

#if WIDTH > 1
typedef int32_t vkey __attribute__((vector_size(8 * WIDTH), aligned(4), may_alias));
#define splat_key(x) ((int32_t)(x) + (vkey){0})
#define as_keys(v) ((vkey)(v))
#define as_floats(v) ((vf)(v))
#define to_floats(v) __builtin_convertvector(v, vf)
#define where_below(a, b, x, y) (((vkey)((a) < (b)) & (x)) | (~(vkey)((a) < (b)) & (y)))
#else
typedef int32_t vkey;
#define splat_key(x) ((int32_t)(x))
static __inline vkey as_keys(vf v) { vkey key; memcpy(&key, &v, 4); return key; }
static __inline vf as_floats(vkey key) { vf v; memcpy(&v, &key, 4); return v; }
#define to_floats(v) ((float)(v))
#define where_below(a, b, x, y) ((a) < (b) ? (x) : (y))
#endif
#define load_keys(p) (*(const vkey *)(p))
#define store_keys(p, v) (*(vkey *)(p) = (v))

#if WIDTH == 8
#define multiply_add(a, b, c) _mm512_fmadd_ps(a, b, c)
#define least_keys(a, b) ((vkey)_mm512_min_epi32((__m512i)(a), (__m512i)(b)))
#define most_keys(a, b) ((vkey)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#define float_bits_above(a, b) ((unsigned)_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ))
#define choose(m, a, b) _mm512_mask_blend_pd(m, b, a)
#define lesser(a, b) _mm512_min_pd(a, b)
#define greater(a, b) _mm512_max_pd(a, b)
#define pick(p, i) _mm512_permutex2var_ps(load_float(p), (__m512i)(i), load_float((p) + 16))
#define narrow(p, by) _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(load(p) * (by))), \
    _mm512_cvtpd_ps(load((p) + 8) * (by)), 1)

#elif WIDTH == 4
#define multiply_add(a, b, c) _mm256_fmadd_ps(a, b, c)
#define least_keys(a, b) ((vkey)_mm256_min_epi32((__m256i)(a), (__m256i)(b)))
#define most_keys(a, b) ((vkey)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#define float_bits_above(a, b) _mm256_movemask_ps((__m256)((a) > (b)))
#define choose(m, a, b) _mm256_blendv_pd(b, a, (__m256d)(m))
#define lesser(a, b) _mm256_min_pd(a, b)
#define greater(a, b) _mm256_max_pd(a, b)
#define narrow(p, by) \
    _mm256_set_m128(_mm256_cvtpd_ps(load((p) + 4) * (by)), _mm256_cvtpd_ps(load(p) * (by)))

#elif WIDTH == 2
static inline vkey least_keys(vkey a, vkey b) { return b ^ ((a ^ b) & (a < b)); }
static inline vkey most_keys(vkey a, vkey b) { return a ^ ((a ^ b) & (a < b)); }
static inline int float_bits_above(vf a, vf b)
    { vkey m = (a > b) & (vkey){1, 2, 4, 8}; return m[0] | m[1] | m[2] | m[3]; }
#define choose(m, a, b) ((vd)(((m) & (vi)(a)) | (~(m) & (vi)(b))))
#define narrow(p, by) ((vf){(p)[0] * (by), (p)[1] * (by), (p)[2] * (by), (p)[3] * (by)})

#else
#define least_keys(a, b) ((a) < (b) ? (a) : (b))
#define most_keys(a, b) ((a) < (b) ? (b) : (a))
#define float_bits_above(a, b) ((a) > (b))
#define choose(m, a, b) ((m) ? (a) : (b))
#define narrow(p, by) ((float)((p)[0] * (by)))
#endif

/* Names that a level lacks must still compile; its branches never reach them. */
#if WIDTH < 8
#define pick(p, i) load_float(p)
#endif
#if WIDTH < 4
#define lesser(a, b) choose(above(b, a), a, b)
#define greater(a, b) choose(above(a, b), a, b)
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif
