#include "proxy/supervisor/reaper.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/process.h"
#include "state/folder.h"

static pid_t running;
static millis rests_until;

void reaper_remove(const char *sandbox)
{
    if (running || clock_steady() < rests_until)
        return;

    AUTO_STRVEC environment = {0};
    strvec_add_all(&environment, (strv)environ);
    strvec_set(&environment, BYTES("HERMES_EGRESS_HOME"), bytes_of(state_path(STATE_FOLDER)));

    struct error error;
    struct child child = {STRV("hermes-egress", "sandbox", "rm", "--if-idle", sandbox),
                          platform_own_image(), strvec_items(&environment), .in = CHILD_NULL,
                          .out = CHILD_FD(STDERR_FILENO)};
    if (!process_start(&child, &running, &error)) {
        running = 0;
        log_line("%s", error.text);
    }
}

void reaper_collect(void)
{
    int status = 0;
    if (!running || waitpid(running, &status, WNOHANG) == 0)
        return;
    running = 0;
    if (status != 0)
        rests_until = clock_steady() + SECONDS(30);
}
