/* Every compiler builtin and system call of the project, beside MSVC's. See platform.pxd. */
#include <math.h>
#include <stdint.h>

#include "cpu.h"

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define ALWAYS_INLINE __forceinline
#define atomic_get(p) _InterlockedOr64(p, 0)
#define atomic_set(p, v) ((void)_InterlockedExchange64(p, v))
#define atomic_add(p, v) ((void)_InterlockedExchangeAdd64(p, v))
#define atomic_swap_if(p, old, v) (_InterlockedCompareExchange64(p, v, old) == (old))
#define prefetch(p) ((void)(p))
static __inline int count_bits(uint64_t v) { int n = 0; for (; v; v &= v - 1) n++; return n; }
static __inline int lowest_bit(uint64_t v) { unsigned long i; _BitScanForward64(&i, v); return i; }
#else
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define atomic_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define atomic_set(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
#define atomic_add(p, v) ((void)__atomic_fetch_add(p, v, __ATOMIC_SEQ_CST))
#define atomic_swap_if(p, old, v) __sync_bool_compare_and_swap(p, old, v)
#define prefetch(p) __builtin_prefetch(p)
#define count_bits(v) __builtin_popcountll(v)
#define lowest_bit(v) __builtin_ctzll(v)
#endif

#if defined(_WIN32)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define give_way() SwitchToThread()
#else
#include <sched.h>
#define give_way() sched_yield()
#endif

/* glibc's older name for the same function, so that a wheel needs only glibc 2.17. */
#if defined(__GLIBC__) && defined(__LP64__) && defined(__x86_64__)
__asm__(".symver pow,pow@GLIBC_2.2.5");
#elif defined(__GLIBC__) && defined(__LP64__) && defined(__aarch64__)
__asm__(".symver pow,pow@GLIBC_2.17");
#endif

/* The volatile exponent keeps the compiler from turning pow(x, 2) into x * x. */
static inline double host_pow(double x, double y) { volatile double e = y; return pow(x, e); }

/* Kernels are specialised by calling an inline function with constants. */
#if defined(BISECTKM_KERNEL)
#undef CYTHON_INLINE
#define CYTHON_INLINE ALWAYS_INLINE
#endif
