/* The host's files and folders that a sandbox is given. A mount can expose keys, so each one is
 * checked. */
#pragma once

#include "base/list.h"
#include "config/config.h"

#define WORKSPACE "/workspace"

struct mount {
    struct node node;
    char *source; /* absolute and free of links; or a volume's name */
    char *target;
    char *options;
    bool is_read_only;
    bool is_implied; /* we added it, inside one that is judged */
    bool is_own;     /* its source is in our state, and is this sandbox's to write */
    bool is_vetted;  /* it is a part of the host's programs, with any secret left out already */
    enum mount_kind {
        MOUNT_BIND,
        MOUNT_EMPTY, /* a folder in memory */
        MOUNT_LINK,  /* a symbolic link to `source` */
    } kind;          /* only bubblewrap has other kinds than the first */
    char *shown;     /* from mounts_judge(): what it shows of the host, if anything */
};

struct mounts {
    struct list all;
    struct strvec lifted; /* the paths of --unsafe-mount, resolved */
    bool are_from_hermes;
};

#define AUTO_MOUNTS CLEANUP(mounts_free) struct mounts

struct mount *mounts_add(struct mounts *mounts, const char *source, const char *target,
                         bool is_read_only);

/* SOURCE:TARGET[:OPTIONS], as for `docker run -v`. A relative source starts at `base`, or at the
 * current folder. */
MUST_CHECK bool mounts_add_spec(struct mounts *mounts, const char *spec, const char *base,
                                struct error *error);

/* Adds a copy of each of `more`. */
void mounts_add_all(struct mounts *mounts, const struct mounts *more);

/* Shows all that is mounted at or under `from` at `to` as well. They have been judged. */
void mounts_mirror(struct mounts *mounts, const char *from, const char *to);

/* Makes the place of each mount that lies in an own one. A sandbox may have left a link there,
 * which whatever mounts it would follow. */
MUST_CHECK bool mounts_make_points(const struct mounts *mounts, struct error *error);

void mounts_lift(struct mounts *mounts, strv paths, const char *base);
bool mounts_is_lifted(const struct mounts *mounts, const char *path);

bool mounts_have_target(const struct mounts *mounts, const char *target);

/* SOURCE:TARGET[:OPTIONS] for each. */
void mounts_describe(const struct mounts *mounts, struct strvec *out);

/* The targets that we made read-only inside a writable mount. */
void mounts_guarded(const struct mounts *mounts, struct strvec *out);

/* Adds an engine's flags for one. */
void mount_add_flags(const struct mount *mount, struct strvec *argv);
void mount_add_long_flags(const struct mount *mount, struct strvec *argv); /* Apptainer's too */

void mounts_free(struct mounts *mounts);

/* Refuses what would expose a secret by its place, or let the sandbox change what the host trusts.
 * `engine` is the program that will mount them. */
MUST_CHECK bool mounts_judge(struct mounts *mounts, const struct config *config, const char *engine,
                             struct error *error);

/* Refuses a mount that shows a file with a protected key in it. It asks the daemon about every
 * .env* file, and about the small files nearest the top of each mount. */
MUST_CHECK bool mounts_search(const struct mounts *mounts, const struct config *config,
                              struct error *error);
