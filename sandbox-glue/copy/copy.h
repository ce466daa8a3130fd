/* A private copy of a project, for a sandbox to work in. Its folder, under the state's `copies`,
 * holds:
 *
 *   work/      what the sandbox is given. All of it is hostile input once a sandbox has run
 *   store/     a bare git repository that only the host touches, in which changes are compared
 *   manifest   each file of the project as it was copied
 *   copy.json  this record, which is written last
 */
#pragma once

#include "base/clock.h"
#include "sandbox-glue/workspace/git.h"

struct copy {
    char *name, *project;
    char *work, *store;
    bool is_named;       /* the user named it, so it stays even when it has no changes */
    char *agent;         /* the preset that it was made for, or NULL */
    char *object_format; /* sha1 or sha256 */

    char *start;      /* the commit that the project was at, or NULL */
    char *work_start; /* the same in the copy; another one if it was not given the history */
    struct strvec repositories; /* those nested in it, such as submodules */

    /* Paths that never come back. A change to one of the first kind is reported. */
    struct strvec withheld, dependencies;
    struct strvec dotenvs;      /* the withheld paths that are written anew for each run */
    struct strvec acknowledged; /* "ID PATH" for each withheld file that we wrote */

    /* Trees in the store, made when they are first needed. */
    char *origin; /* the project as it was copied */
    char *base;   /* the copy as it was last applied */

    /* An `apply` that has begun to write: it turns the project from one tree into another. */
    char *pending_from, *pending_to, *pending_base;

    char *applied_commit;   /* the copy's HEAD at the last `apply` */
    struct strvec branches; /* NAME=COMMIT, each time that `apply --branch` set one */

    int use_lock, change_lock;
};

#define AUTO_COPY CLEANUP(copy_release) struct copy

/* A record that has not been saved. */
struct copy *copy_new(const char *name);
bool copy_exists(const char *name);

/* Loads the record, and keeps other commands from changing it until it is unlocked or released. */
struct copy *copy_open(const char *name, struct error *error);
MUST_CHECK bool copy_lock(struct copy *copy, struct error *error);
void copy_unlock(struct copy *copy);

/* Without the lock, for a look at a field that never changes. NULL if it cannot be read. */
struct copy *copy_peek(const char *name);

MUST_CHECK bool copy_save(const struct copy *copy, struct error *error);
void copy_release(struct copy **copy);

/* The names of the copies of one project, or with NULL of all. */
void copy_list(const char *project, struct strvec *out);

/* A path in its folder. */
char *copy_path(const struct copy *copy, const char *name);

/* git in its store. */
static inline struct git copy_git(const struct copy *copy, struct bytes input)
{
    return (struct git){.own = copy->store, .input = input};
}

/* Makes its folder if need be, and marks it as in use until it is released. */
MUST_CHECK bool copy_use(struct copy *copy, struct error *error);

/* Whether another launcher is using it, or a lasting container has it mounted. */
bool copy_is_in_use(const struct copy *copy);

MUST_CHECK bool copy_remove(const struct copy *copy, struct error *error);

/* Removes what a crash left of copies that were being made or removed. */
void copy_clear_remains(void);
