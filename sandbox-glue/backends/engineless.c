#include "sandbox-glue/backends/engineless.h"

#include <stdlib.h>

#include "base/capture.h"
#include "base/file.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/helper_path.h"
#include "state/sandbox_folder.h"

bool engineless_is_persistent(const struct plan *plan)
{
    return plan->name && plan->config->sandbox.is_persistent;
}

bool engineless_prepare(struct plan *plan, struct error *error)
{
    LIST_EACH (struct mount, mount, &plan->mounts.all, node)
        if (*mount->source != '/')
            return fail_usage(error,
                              "%s would be an engine's volume, which the %s backend does not "
                              "have; name a folder, as ./%s",
                              mount->source, plan->backend, mount->source);
    return plan_need_command(plan, error) &&
           mounts_judge(&plan->mounts, plan->config, plan->engine, error);
}

/* The spec of such a sandbox lasts only while its command runs. */
bool engineless_compare(const struct plan *plan, struct sandbox_spec *spec, struct error *error)
{
    if (spec->is_durable)
        return fail_usage(error,
                          "%s is a container; choose another name, or run `hermes-egress sandbox "
                          "rm %s`",
                          plan->name, plan->name);
    spec->is_exclusive = true;
    return true;
}

char *engineless_folder(const struct plan *plan, const char *sandbox, const char *part,
                        struct error *error)
{
    char *path = engineless_is_persistent(plan) ? named_data_path(sandbox, part)
                                                : sandbox_path(sandbox, part);
    if (!folder_make(path, 0755, error))
        release_string(&path);
    return path;
}

bool engineless_add_network(struct strvec *argv)
{
    struct error denied;
    AUTO_BUF nothing = {0};
    AUTO_STRING *helper = helper_find(&denied);
    if (!helper ||
        !capture_output(&(struct child){.argv = STRV(helper, "enclose")}, &nothing, &denied))
        return false;
    STRVEC_ADD(argv, helper, "enclose");
    return true;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

void engineless_add_mounts(const struct mounts *mounts, struct strvec *argv,
                           void (*add)(const struct mount *mount, struct strvec *argv))
{
    for (size_t depth = 0, left = mounts->all.count; left; depth++)
        LIST_EACH (struct mount, mount, &mounts->all, node)
            if (depth_of(mount->target) == depth) {
                add(mount, argv);
                left--;
            }
}

char *engineless_workdir(const struct plan *plan, const char *usual)
{
    const char *cwd = plan->config->sandbox.cwd;
    if (!cwd || !*cwd || string_is(cwd, "."))
        return string_copy(usual);
    return *cwd == '/' || *cwd == '~' ? string_copy(cwd) : path_join("/workspace", cwd);
}
