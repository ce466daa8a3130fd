#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/mask.h"

static PRINTF(3, 0) void compose(struct error *error, const char *cause, const char *format,
                                 va_list args)
{
    vsnprintf(error->text, sizeof error->text, format, args);
    size_t used = strlen(error->text);
    int room = (int)(sizeof error->text - used);
    if (cause && room > 3)
        snprintf(error->text + used, (size_t)room, ": %.*s", room - 3, cause);
    mask_keys(error->text, strlen(error->text));
}

void error_set(struct error *error, bool is_usage, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(error, NULL, format, args);
    va_end(args);
    error->is_usage = is_usage;
    error->number = 0;
}

void error_set_errno(struct error *error, const char *format, ...)
{
    error->is_usage = false;
    error->number = errno;

    va_list args;
    va_start(args, format);
    compose(error, strerror(error->number), format, args);
    va_end(args);
}

void error_add_context(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list args;
    va_start(args, format);
    compose(error, cause.text, format, args);
    va_end(args);
}
