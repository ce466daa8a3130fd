/* The few macros that every module uses, and allocation.
 *
 * Allocation never returns NULL: a process that is out of memory says so and exits. What a peer
 * can make us hold is bounded by the limits, a dead worker is replaced, and state files change
 * atomically, so this loses nothing and spares every caller a path that would never be run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK         __attribute__((warn_unused_result))
#define PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))
#define CLEANUP(function)  __attribute__((cleanup(function)))
#define UNUSED             __attribute__((unused))

#define COUNT(array)                 (sizeof(array) / sizeof((array)[0]))
#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Defines `name` as the text of one of the project's files. The Makefile has to name that file. */
#ifdef __APPLE__
#define EMBED_START(name) ".const\n.private_extern _" #name "\n_" #name
#else
#define EMBED_START(name) ".section .rodata\n.global " #name "\n.hidden " #name "\n" #name
#endif
#define EMBED(name, path)                                                                          \
    __asm__(EMBED_START(name) ": .incbin \"" path "\"\n.byte 0\n.text");                           \
    extern const char(name)[]

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Prepares the process: libsodium, SIGPIPE turned into an error return, and no core dumps. */
void core_init(void);

/* Returns `pointer`, or exits if it is NULL. For the allocations of libraries too. */
void *must(void *pointer);

void *allocate(size_t size); /* zeroed */
void *reallocate(void *pointer, size_t count, size_t size);
char *string_copy(const char *text);                 /* NULL stays NULL */
void string_assign(char **string, const char *text); /* frees the old one; takes NULL */
char *string_format(const char *format, ...) PRINTF(1, 2);
bool string_is(const char *a, const char *b); /* NULL equals nothing */

#define NEW(type) ((type *)allocate(sizeof(type)))

void release_string(char **text);
void release_fd(int *fd); /* closes it unless it is -1, and sets it to -1 */

#define AUTO_STRING CLEANUP(release_string) char
#define AUTO_FD     CLEANUP(release_fd) int

/* Moves a descriptor out of an AUTO_FD. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
