#include "proxy/supervisor/notices.h"

#include <stdlib.h>

#include "proxy/supervisor/context.h"
#include "proxy/supervisor/jobs.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

/* The sandbox's name, a NUL, and the text. */
static void write_notice(void *notice)
{
    sandbox_notice_leave(notice, (char *)notice + strlen(notice) + 1);
    free(notice);
}

void notice_leave(const char *sandbox, const char *text)
{
    if (!state_is_read_only() && !supervisor.stopping)
        job_discard(write_notice, string_format("%s%c%s", sandbox, 0, text));
}
