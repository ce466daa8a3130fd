#include "sandbox-glue/backends/engineless.h"

#include <stdlib.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/platform.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/helper_path.h"
#include "state/sandbox_folder.h"

bool engineless_is_persistent(const struct plan *plan)
{
    return plan->name && plan->config->sandbox.is_persistent;
}

/* Ubuntu gives a new user namespace no capabilities, unless its program has an AppArmor profile. */
static bool check_namespaces(const struct plan *plan, struct error *error)
{
    AUTO_BUF setting = {0};
    AUTO_BUF ignored = {0};
    AUTO_STRVEC own_way = {0};
    strv trial = STRV(plan->engine, "--unshare-all", "--ro-bind", "/", "/", "true");
    if (plan->kind != &bwrap_backend ||
        !file_read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", KIB, &setting,
                   error) ||
        !bytes_starts(buf_view(&setting), "1") || engineless_add_network(&own_way) ||
        capture_output(&(struct child){.argv = trial}, &ignored, error))
        return true;
    AUTO_STRING *profile = installed_file_find("apparmor.profile", error);
    return profile &&
           fail(error,
                "AppArmor keeps user namespaces from programs that have no profile. To give ours "
                "one, run `sudo cp %s /etc/apparmor.d/hermes-egress && sudo apparmor_parser -r "
                "/etc/apparmor.d/hermes-egress`",
                profile);
}

bool engineless_prepare(struct plan *plan, struct error *error)
{
    if (!platform_is_linux)
        return fail_usage(error, "the %s backend needs Linux; use Docker, or a remote backend",
                          plan->backend);
    LIST_EACH (struct mount, mount, &plan->mounts.all, node)
        if (mount->kind == MOUNT_BIND && *mount->source != '/')
            return fail_usage(error,
                              "%s would be an engine's volume, which the %s backend does not "
                              "have; name a folder, as ./%s",
                              mount->source, plan->backend, mount->source);
    return plan_need_command(plan, error) && check_namespaces(plan, error) &&
           mounts_judge(&plan->mounts, plan->config, plan->engine, error);
}

bool engineless_compare(const struct plan *plan, struct sandbox_spec *spec, struct error *error)
{
    return backend_take_exclusively(plan->name, spec, error);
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
    AUTO_STRING *helper = helper_find(NULL, &denied);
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

char *engineless_workdir(const struct plan *plan)
{
    char *folder = plan_workdir(plan);
    return folder ? folder : string_copy(WORKSPACE);
}

bool engineless_add_own_folders(const struct plan *plan, const char *sandbox, struct mounts *all,
                                struct error *error)
{
    const char *const folders[][2] = {{"home", plan_home(plan)}, {"workspace", WORKSPACE}};
    for (size_t i = 0; i < COUNT(folders); i++) {
        if (mounts_have_target(&plan->mounts, folders[i][1]))
            continue;
        AUTO_STRING *path = engineless_folder(plan, sandbox, folders[i][0], error);
        if (!path)
            return false;
        mounts_add(all, path, folders[i][1], false)->is_own = true;
    }
    return true;
}
