#include "proxy/supervisor/daemon_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/log.h"
#include "proxy/net/sockets.h"
#include "state/folder.h"

#define LARGEST_LOG (4 * MIB)
#define PIPE_SIZE   (64 * KIB)

/* After a burst that a sanitizer's report fits in, a worker gets 100 bytes a second. */
enum { LONGEST_LINE = 500, LINE_OVERHEAD = 64, MILLIS_A_BYTE = 10, BURST = 65536 };

static struct log_allowance *allowance_of(const struct worker *worker)
{
    static struct log_allowance of_spares;
    return worker->slot ? &worker->slot->log : &of_spares;
}

static void pass_on(struct worker *worker)
{
    struct log_allowance *allowance = allowance_of(worker);
    const char *holder = worker->slot ? worker->slot->holder : "spare";
    millis now = clock_steady(), debt = allowance->debt > now ? allowance->debt : now;
    debt += (millis)(buf_len(&worker->error_line) + LINE_OVERHEAD) * MILLIS_A_BYTE;
    if (debt - now <= (millis)BURST * MILLIS_A_BYTE) {
        log_line("the worker of %s: %s", holder, buf_string(&worker->error_line));
        *allowance = (struct log_allowance){debt, 0};
    } else if (allowance->dropped++ == 0) {
        log_line("the worker of %s writes too much, so lines of it are left out", holder);
        allowance->debt += (millis)2 * LINE_OVERHEAD * MILLIS_A_BYTE;
    }
    buf_clear(&worker->error_line);
}

/* False if nothing more can be read now. */
static bool read_some(struct worker *worker)
{
    char text[4 * KIB];
    ssize_t count = read(worker->errors, text, sizeof text);
    for (ssize_t i = 0; i < count; i++)
        if (text[i] == '\n')
            pass_on(worker);
        else if (buf_len(&worker->error_line) < LONGEST_LINE)
            buf_add_byte(&worker->error_line, is_visible(text[i]) ? text[i] : ' ');
    return count > 0;
}

static void read_all(struct worker *worker)
{
    for (size_t i = 0; i < PIPE_SIZE / (4 * KIB) && read_some(worker); i++)
        ;
}

/* One pipeful a second, so that a flood costs us little. */
static void on_readable(void *owner)
{
    struct worker *worker = owner;
    read_all(worker);
    watch_stop(&worker->errors_readable);
}

void daemon_log_watch(struct worker *worker)
{
    socket_set_blocking(worker->errors, false);
    watch_init(&worker->errors_readable, WATCH_READ, worker->errors, on_readable, worker);
    watch_start(&worker->errors_readable);
}

void daemon_log_resume(struct worker *worker)
{
    watch_start(&worker->errors_readable);
}

void daemon_log_unwatch(struct worker *worker)
{
    read_all(worker);
    if (buf_len(&worker->error_line))
        pass_on(worker);
    watch_stop(&worker->errors_readable);
    release_fd(&worker->errors);
    buf_free(&worker->error_line);
}

/* In the foreground, our standard error is not that file. */
void daemon_log_rotate(void)
{
    const char *path = state_path(STATE_DAEMON_LOG);
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || (size_t)status.st_size < LARGEST_LOG ||
        !path_is_same_file(&status, path))
        return;

    AUTO_STRING *older = string_format("%s.1", path);
    AUTO_FD log =
        rename(path, older) == 0 ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (log >= 0) {
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    } else if (ftruncate(STDERR_FILENO, 0) == 0) {
        log_line("cannot rotate %s, so it was emptied", path);
    }
}
