#include "sandbox-glue/docker_wrapper/refusals.h"

#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/say.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

static char *refusals_folder(void)
{
    return path_join(state_path(STATE_FOLDER), "refusals");
}

char *refusal_path(const char *kind)
{
    AUTO_STRING *folder = refusals_folder();
    return string_format("%s/%s.log", folder, kind);
}

/* In its own folder, so that it goes when the sandbox does. */
char *refusal_path_of_sandbox(const char *sandbox)
{
    return sandbox_path(sandbox, "refusal.log");
}

void refusal_keep(const char *path, const struct error *refusal)
{
    AUTO_STRING *folder = refusals_folder();
    struct bytes text = bytes_of(refusal->text);
    struct error problem;
    if (!folder_exists(state_path(STATE_FOLDER)))
        return;

    AUTO_FD lock = state_lock(&problem);
    if (lock < 0 || !file_replace(state_path(STATE_REFUSAL), text, 0600, &problem) ||
        (path &&
         !(folder_make(folder, 0700, &problem) && file_replace(path, text, 0600, &problem))))
        say("%s", problem.text);
}

void refusals_list(struct strvec *out)
{
    AUTO_STRING *folder = refusals_folder();
    AUTO_STRVEC sandboxes = {0};
    folder_list(folder, out);
    sandbox_folders(&sandboxes);
    for (strv sandbox = strvec_items(&sandboxes); *sandbox; sandbox++) {
        AUTO_STRING *path = refusal_path_of_sandbox(*sandbox);
        if (file_exists(path))
            STRVEC_ADD(out, path);
    }
}

void refusals_dismiss(void)
{
    AUTO_STRVEC paths = {0};
    refusals_list(&paths);
    for (strv path = strvec_items(&paths); *path; path++)
        unlink(*path);
}
