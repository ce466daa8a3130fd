/* Preloaded, it never reuses memory, so that whatever is freed without being wiped can be found. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void free(void *memory)
{
    (void)memory;
}

void *realloc(void *memory, size_t size)
{
    void *moved = malloc(size);
    size_t held = memory ? malloc_usable_size(memory) : 0;
    return moved && held ? memcpy(moved, memory, held < size ? held : size) : moved;
}
