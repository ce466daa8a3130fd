/* Shows a sandbox a folder or a file of the host's programs, read-only and without its secrets. */
#pragma once

#include "sandbox-glue/workspace/mounts.h"

struct installations {
    struct mounts *mounts;
    const char *project; /* what lies in it comes with it; may be NULL */
    bool has_links;      /* the backend has every kind of mount */
    struct strvec secrets, system, shown;
};

#define AUTO_INSTALLATIONS CLEANUP(installations_free) struct installations

struct installations installations_new(const struct config *config, struct mounts *mounts,
                                       const char *project, bool has_links);
void installations_free(struct installations *all);

/* At its own path. `hidden`, which may be NULL, are further paths in it to leave out. Does nothing
 * for one that is missing or is there already, and for the user's whole home. */
void installations_add(struct installations *all, const char *root, strv hidden);

bool installations_is_system(const struct installations *all, const char *path);
bool installations_show(const struct installations *all, const char *path);
