#include "base/wipe.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/platform.h"
#include "base/secret.h"

/* More than our deepest calls use, with a signal's frame on top. tests/proxy/test_wiping.py checks
 * it. */
#define STACK_DEPTH (64 * KIB)

// clang-format off
#if defined(__x86_64__)

#define LOW_REGISTERS "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", \
                      "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

/* glibc copies through the upper sixteen where they exist, and little else ever overwrites them. */
static void wipe_registers(void)
{
    if (__builtin_cpu_supports("avx512vl"))
        __asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpxord %xmm\\n, %xmm\\n, %xmm\\n\n"
                         ".endr");
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall" ::: LOW_REGISTERS);
    else
        __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                         "pxor %%xmm\\n, %%xmm\\n\n"
                         ".endr" ::: LOW_REGISTERS);
}

#elif defined(__aarch64__)

/* Registers 8 to 15 are left out: a function that uses them restores what they held before. */
static void wipe_registers(void)
{
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "movi v\\n\\().16b, #0\n"
                     ".endr"
                     ::: "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
                         "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
                         "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
}

#else

static void wipe_registers(void)
{
}

#endif
// clang-format on

/* The registers come first, so that nothing saves them to the stack after it has been wiped. */
__attribute__((noinline)) void wipe_stack_and_registers(void)
{
    char used[STACK_DEPTH];
    wipe_registers();
    sodium_memzero(used, sizeof used);
}

void *realloc_wiped(void *memory, size_t size)
{
    void *moved = malloc(size);
    if (moved && memory) {
        memcpy(moved, memory, size_min(size, platform_allocated_size(memory)));
        free_wiped(memory);
    }
    return moved;
}
