/* Runs git, either in one of the user's own repositories or in one that we made.
 *
 * It is never run in a repository that a sandbox can write, whose settings could name programs. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strvec.h"

struct git {
    const char *folder;    /* to run in. Without `own`, the user's settings apply */
    const char *own;       /* a git directory of ours. Then no settings apply but its own */
    const char *work_tree; /* with `own`; optional */
    const char *index;     /* with `own`; optional */
    struct bytes input;
    bool may_say_no; /* exit code 1 is an answer, and not a failure */
};

/* Appends what it prints to `out`, which may be NULL. */
MUST_CHECK bool git_run(struct git git, strv arguments, struct buf *out, struct error *error);

/* What it prints, without the last line's end; or NULL. */
char *git_line(struct git git, strv arguments, struct error *error);

/* A git that is read from, or written to, while it runs. */
struct git_pipe {
    FILE *file;
    pid_t pid;
    int errors;
};

#define AUTO_GIT_PIPE CLEANUP(git_pipe_abandon) struct git_pipe

MUST_CHECK bool git_pipe_open(struct git_pipe *pipe, struct git git, strv arguments,
                              bool is_written, struct error *error);
MUST_CHECK bool git_pipe_close(struct git_pipe *pipe, struct error *error);
void git_pipe_abandon(struct git_pipe *pipe);

/* Whether there is a .git in `folder` itself; and the nearest folder at or above it with one. */
bool git_is_top(const char *folder);
char *git_find_top(const char *folder);

/* Appends the [user] section of a config file, with the name and the address that apply in
 * `folder`. Appends nothing where git has none, or is not installed. */
void git_write_identity(const char *folder, struct buf *config);

/* Appends one setting, such as remote.origin.url, to a config file. */
void git_write_setting(struct bytes key, struct bytes value, struct buf *config);
