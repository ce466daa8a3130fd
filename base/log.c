#include "base/log.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/mask.h"

bool log_is_relayed;

void log_line(const char *format, ...)
{
    AUTO_BUF line = {.care = BUF_WIPED};
    if (!log_is_relayed) {
        clock_format(clock_wall(), &line);
        buf_printf(&line, " [%ld] ", (long)getpid());
    }

    size_t start = buf_len(&line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);

    mask_keys(line.data + start, buf_len(&line) - start);
    buf_add_byte(&line, '\n');
    fd_write(STDERR_FILENO, buf_view(&line));
}

void log_fatal(const char *reason)
{
    log_line("fatal: %s", reason);
    _exit(1);
}
