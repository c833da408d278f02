/* One-line spellings of products of small integers. See integers.pxd. */
#include "cpu.h"
#ifndef load_keys
#include "lanes.h"
#endif

#if WIDTH >= 4
#if WIDTH == 8
#define X86(name, a, b) ((vkey)_mm512_##name((__m512i)(a), (__m512i)(b)))
#define store_shorts(p, v) _mm256_storeu_si256((void *)(p), _mm512_cvtepi32_epi16((__m512i)(v)))
#define store_bytes(p, v) _mm_storeu_si128((void *)(p), _mm512_cvtepi32_epi8((__m512i)(v)))
#define has_dot_bytes() has_avx512_vnni()
#define VNNI(op, a, b, total) __asm__(op " %2, %1, %0" : "+v"(total) : "v"(a), "v"(b))
#else
#define X86(name, a, b) ((vkey)_mm256_##name((__m256i)(a), (__m256i)(b)))
#define PICK(v, bytes, words) _mm256_castsi256_si128(_mm256_permutevar8x32_epi32( \
    _mm256_shuffle_epi8((__m256i)(v), _mm256_set1_epi64x(bytes)), words))
#define store_shorts(p, v) _mm_storeu_si128((void *)(p), \
    PICK(v, 0x0D0C090805040100, _mm256_setr_epi32(0, 1, 4, 5, 0, 0, 0, 0)))
#define store_bytes(p, v) _mm_storel_epi64((void *)(p), \
    PICK(v, 0x0C080400, _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0)))
#if defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11 /* Their assemblers know {vex}. */
#define has_dot_bytes() has_avx_vnni()
#define VNNI(op, a, b, total) __asm__("%{vex%} " op " %2, %1, %0" : "+x"(total) : "x"(a), "x"(b))
#else
#define has_dot_bytes() 0
#define VNNI(op, a, b, total) ((void)0)
#endif
#endif
/* No level promises VNNI, so it is spelled in assembly. */
static inline vkey dot_shorts(vkey a, vkey b, vkey total) { VNNI("vpdpwssd", a, b, total); return total; }
static inline vkey dot_bytes(vkey a, vkey b, vkey total) { VNNI("vpdpbusd", a, b, total); return total; }
#define short_pairs(a, b) X86(madd_epi16, a, b)
#define add_byte_pairs(a, b, total) X86(add_epi16, total, X86(maddubs_epi16, a, b))
#define BYTE_OFFSET 128
#define MAY_DOT_BYTES 1

#else
#if WIDTH == 2
typedef int16_t vshorts __attribute__((vector_size(8), aligned(2), may_alias));
typedef int8_t vbytes __attribute__((vector_size(4), aligned(1), may_alias));
#define store_shorts(p, v) (*(vshorts *)(p) = __builtin_convertvector(v, vshorts))
#define store_bytes(p, v) (*(vbytes *)(p) = __builtin_convertvector(v, vbytes))
#else
#define store_shorts(p, v) (*(int16_t *)(p) = (int16_t)(v))
#define store_bytes(p, v) (*(int8_t *)(p) = (int8_t)(v))
#endif
#if WIDTH == 2 && defined(__SSE2__)
#include <emmintrin.h>
#define short_pairs(a, b) ((vkey)_mm_madd_epi16((__m128i)(a), (__m128i)(b)))
#elif WIDTH == 2 && defined(__aarch64__)
#include <arm_neon.h>
#define short_pairs(a, b) ((vkey)vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)(a)), \
    vget_low_s16((int16x8_t)(b))), vmull_high_s16((int16x8_t)(a), (int16x8_t)(b))))
#else
#define LOW_SHORT(a) ((((a) & 0xFFFF) ^ 0x8000) - 0x8000)
#define short_pairs(a, b) (LOW_SHORT(a) * LOW_SHORT(b) + ((a) >> 16) * ((b) >> 16))
#endif
#if WIDTH == 2 && defined(__ARM_FEATURE_DOTPROD)
#define dot_bytes(a, b, total) ((vkey)vdotq_s32((int32x4_t)(total), (int8x16_t)(a), (int8x16_t)(b)))
#define has_dot_bytes() 1
#define MAY_DOT_BYTES 1
#elif WIDTH == 2 && defined(__aarch64__)
static inline vkey dot_bytes(vkey a, vkey b, vkey total) {
    /* SDOT, by its encoding: no directive enables the mnemonic in both gcc's and clang's assembler. */
    __asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
            ".set .Lv\\n, \\n\n.endr\n.inst 0x4E809400 | .L%0 | (.L%1 << 5) | (.L%2 << 16)"
            : "+w"(total) : "w"(a), "w"(b));
    return total;
}
#define has_dot_bytes() has_arm_dot_product()
#define MAY_DOT_BYTES 1
#else
#define dot_bytes(a, b, total) (total)
#define has_dot_bytes() 0
#define MAY_DOT_BYTES 0
#endif
#define dot_shorts(a, b, total) ((total) + short_pairs(a, b))
#define add_byte_pairs(a, b, total) (total)
#define BYTE_OFFSET 0
#endif
