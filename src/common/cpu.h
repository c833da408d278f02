/* Which instruction sets the processor has and the operating system allows. See platform.pxd. */
#ifndef BISECTKM_CPU_H
#define BISECTKM_CPU_H

enum { CPU_KNOWN = 1, CPU_AVX2 = 2, CPU_AVX512 = 4, CPU_AVX_VNNI = 8, CPU_AVX512_VNNI = 16 };

#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
/* __builtin_cpu_supports lacks F16C, MOVBE and AVX-VNNI in some of the compilers we support. */
typedef struct { unsigned a, b, c, d; } cpuid_words;
static inline cpuid_words ask_cpuid(unsigned leaf, unsigned subleaf) {
    cpuid_words r;
    __asm__ volatile("cpuid" : "=a"(r.a), "=b"(r.b), "=c"(r.c), "=d"(r.d) : "a"(leaf), "c"(subleaf));
    return r;
}
#define HAS_BITS(word, mask) (((word) & (mask)) == (mask))

static __attribute__((noinline, unused)) int find_cpu_features(void) {
    /* SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX, F16C */
    if (ask_cpuid(0, 0).a < 7 || !HAS_BITS(ask_cpuid(1, 0).c, 0x3CD83201u)) return 0;
    unsigned saved, unused; /* The registers that the operating system saves. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    cpuid_words seven = ask_cpuid(7, 0);
    /* The 256-bit registers; BMI1, AVX2, BMI2; LAHF, LZCNT */
    if (!HAS_BITS(saved, 0x6u) || !HAS_BITS(seven.b, 0x128u)
        || !HAS_BITS(ask_cpuid(0x80000001u, 0).c, 0x21u)) return 0;
    int found = CPU_AVX2 | (seven.a && HAS_BITS(ask_cpuid(7, 1).a, 0x10u) ? CPU_AVX_VNNI : 0);
    /* The 512-bit and mask registers; AVX-512 F, DQ, CD, BW, VL */
    if (!HAS_BITS(saved, 0xE0u) || !HAS_BITS(seven.b, 0xD0030000u)) return found;
    return found | CPU_AVX512 | (HAS_BITS(seven.c, 0x800u) ? CPU_AVX512_VNNI : 0);
}

static inline int cpu_has(int feature) { /* CPUID takes microseconds in a virtual machine. */
    static int cached;
    int features = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (!features)
        __atomic_store_n(&cached, features = CPU_KNOWN | find_cpu_features(), __ATOMIC_RELAXED);
    return (features & feature) != 0;
}
#else
#define cpu_has(feature) 0
#endif
#define has_avx2() cpu_has(CPU_AVX2)
#define has_avx512() cpu_has(CPU_AVX512)
#define has_avx_vnni() cpu_has(CPU_AVX_VNNI)
#define has_avx512_vnni() cpu_has(CPU_AVX512_VNNI)

#if defined(__ARM_FEATURE_DOTPROD) /* The compiler's target promises it, as on every Arm Mac. */
#define has_arm_dot_product() 1
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define has_arm_dot_product() ((int)(getauxval(AT_HWCAP) >> 20 & 1)) /* HWCAP_ASIMDDP */
#elif defined(__aarch64__) && defined(_WIN32)
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long);
#define has_arm_dot_product() (IsProcessorFeaturePresent(43) != 0) /* PF_ARM_V82_DP_... */
#else
#define has_arm_dot_product() 0
#endif

#endif
