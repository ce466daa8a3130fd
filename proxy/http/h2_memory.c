#include <stdlib.h>

#include "base/secret.h"
#include "base/wipe.h"
#include "proxy/http/h2_state.h"

static void *take(size_t size, UNUSED void *unused)
{
    return malloc(size);
}

static void *take_zeroed(size_t count, size_t size, UNUSED void *unused)
{
    return calloc(count, size);
}

static void give_back(void *memory, UNUSED void *unused)
{
    free_wiped(memory);
}

static void *move(void *memory, size_t size, UNUSED void *unused)
{
    return realloc_wiped(memory, size);
}

nghttp2_mem h2_wiping_memory = {NULL, take, give_back, take_zeroed, move};
