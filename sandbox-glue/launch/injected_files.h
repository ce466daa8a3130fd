/* The files that we put into a sandbox: the helper, the trust files and resolv.conf. */
#pragma once

#include "sandbox-glue/workspace/mounts.h"

/* The names of those that belong in the link's folder inside, but for the helper, which travels by
 * itself. One that a sandbox has no use for may be missing. */
extern const char *const injected_file_names[];

/* Writes them into the link's folder. */
MUST_CHECK bool injected_files_write(const char *sandbox, struct error *error);
MUST_CHECK bool injected_bundle_write(const char *sandbox, struct error *error); /* just that one */

struct injection {
    bool is_air_gap;
    bool covers_stores;          /* the helper cannot add our CA to the system's roots */
    const struct mounts *others; /* the user's, inside which nothing is put; or NULL */
    bool keeps_usr;              /* which is read-only */
};

/* Where each of them goes, as read-only mounts. The link's folder is the first. */
void injected_files_list(const char *sandbox, const struct injection *how, struct mounts *out);

/* The same files as a tar archive, for a container that can mount nothing of ours. */
MUST_CHECK bool injected_files_pack(const char *sandbox, const struct injection *how,
                                    struct buf *out, struct error *error);
