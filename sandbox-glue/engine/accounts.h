/* Gives a container's user a name where its image has none, since many programs fail without. */
#pragma once

#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/workspace/mounts.h"

/* `user` is as for --user. Adds mounts of /etc/passwd and /etc/group, which are made from the
 * image's own once and then kept in the state. Adds nothing if that cannot be done. */
void accounts_add_flags(const char *engine, const struct image *image, const char *user,
                        const struct mounts *others, struct strvec *argv);
