#include "base/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void run_out_of_memory(void)
{
    fputs("hermes-egress: out of memory\n", stderr);
    _exit(1);
}

void *must(void *pointer)
{
    if (!pointer)
        run_out_of_memory();
    return pointer;
}

void *allocate(size_t size)
{
    return must(calloc(1, size_max(size, 1)));
}

void *reallocate(void *pointer, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        run_out_of_memory();
    return must(realloc(pointer, size_max(total, 1)));
}

char *string_copy(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

void string_assign(char **string, const char *text)
{
    char *copy = string_copy(text);
    free(*string);
    *string = copy;
}

char *string_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return must(length < 0 ? NULL : text);
}

bool string_is(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

void release_string(char **text)
{
    free(*text);
    *text = NULL;
}

void release_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
