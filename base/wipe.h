/* Wipes the copies of a key that no buffer owns.
 *
 * Copying a key leaves it in vector registers. From there it is saved to the stack by the compiler,
 * by the dynamic linker when it binds a function on its first call, and by the kernel when it
 * delivers a signal. */
#pragma once

#include <stddef.h>

/* Clears this thread's vector registers, and the stack that earlier calls have used. */
void wipe_stack_and_registers(void);

/* As realloc(), but the block that it moves out of is wiped. */
void *realloc_wiped(void *memory, size_t size);
