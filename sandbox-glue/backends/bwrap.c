/* The bubblewrap backend: this machine's programs, read-only, and nothing else of it. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/backends/engineless.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/workspace/host_system.h"
#include "state/sandbox_folder.h"

#define DEFAULT_SETTINGS "/etc/.defaults"

/* A key file may well be kept under /usr/local. */
static bool judge_system(const struct plan *plan, struct error *error)
{
    AUTO_STRVEC paths = {0};
    AUTO_MOUNTS system = {0};
    host_system_list(&paths);
    strvec_add_all(&system.lifted, strvec_items(&plan->mounts.lifted));
    for (strv path = strvec_items(&paths); *path; path++)
        mounts_add(&system, *path, *path, true);
    return mounts_judge(&system, plan->config, plan->engine, error) ||
           fail_in(error, "the bwrap backend shows this machine's programs");
}

static bool prepare(struct plan *plan, struct error *error)
{
    if (!(plan->engine = process_find("bwrap")))
        return fail(error,
                    "bubblewrap is not installed; on Debian it is in the package bubblewrap");
    return engineless_prepare(plan, error) && judge_system(plan, error);
}

/* A link stays a link, so it cannot show what it leads to. */
static void add_system(struct strvec *argv)
{
    AUTO_STRVEC defaults = {0};
    AUTO_STRING *folder = host_system_default_settings(&defaults);
    if (folder)
        STRVEC_ADD(argv, "--ro-bind", folder, DEFAULT_SETTINGS);
    for (strv name = strvec_items(&defaults); *name; name++) {
        STRVEC_ADD(argv, "--symlink");
        strvec_printf(argv, DEFAULT_SETTINGS "/%s", *name);
        strvec_printf(argv, "/etc/%s", *name);
    }

    AUTO_STRVEC paths = {0};
    host_system_list(&paths);
    for (strv path = strvec_items(&paths); *path; path++) {
        char target[PATH_MAX] = "";
        if (readlink(*path, target, sizeof target - 1) > 0)
            STRVEC_ADD(argv, "--symlink", target, *path);
        else
            STRVEC_ADD(argv, "--ro-bind", *path, *path);
    }
}

static bool add_own_etc(struct strvec *argv, const char *sandbox, const char *home,
                        struct error *error)
{
    AUTO_STRING *passwd =
        string_format("%s:x:%u:%u::%s:%s\n", getuid() ? "user" : "root", getuid(), getgid(), home,
                      file_exists("/bin/bash") ? "/bin/bash" : "/bin/sh");
    AUTO_STRING *group = string_format("%s:x:%u:\n", getgid() ? "user" : "root", getgid());
    const char *const files[][2] = {
        {"passwd", passwd},
        {"group", group},
        {"hosts", "127.0.0.1 localhost " SANDBOX_HOST_NAME "\n::1 localhost\n"},
        {"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_STRING *path = sandbox_path(sandbox, files[i][0]);
        AUTO_STRING *target = path_join("/etc", files[i][0]);
        unlink(path);
        if (!file_create(path, bytes_of(files[i][1]), 0644, error))
            return false;
        STRVEC_ADD(argv, "--ro-bind", path, target);
    }
    return true;
}

static void add_mount(const struct mount *mount, struct strvec *argv)
{
    if (mount->kind == MOUNT_EMPTY)
        STRVEC_ADD(argv, "--tmpfs", mount->target);
    else
        STRVEC_ADD(argv,
                   mount->kind == MOUNT_LINK ? "--symlink"
                   : mount->is_read_only     ? "--ro-bind"
                                             : "--bind",
                   mount->source, mount->target);
}

static bool list_mounts(const struct plan *plan, const char *sandbox, struct mounts *all,
                        struct error *error)
{
    if (!engineless_is_persistent(plan))
        for (strv target = STRV(plan_home(plan), WORKSPACE); *target; target++)
            mounts_add(all, "", *target, false)->kind = MOUNT_EMPTY;
    else if (!engineless_add_own_folders(plan, sandbox, all, error))
        return false;
    mounts_add_all(all, &plan->mounts);
    injected_files_list(sandbox,
                        &(struct injection){plan_is_air_gap(plan), true, &plan->mounts, true}, all);
    return mounts_make_points(all, error);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRVEC argv = {0};
    bool has_network = !plan_is_air_gap(plan) && engineless_add_network(&argv);
    STRVEC_ADD(&argv, plan->engine, "--unshare-user", "--unshare-all",
               has_network ? "--share-net" : NULL);
    STRVEC_ADD(&argv, "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--hostname",
               SANDBOX_HOST_NAME, "--chdir", "/");
    add_system(&argv);

    /* Fresh ones, since a socket can be reached through a read-only mount. */
    STRVEC_ADD(&argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run", "--tmpfs", "/tmp",
               "--tmpfs", "/var", "--dir", "/var/tmp");
    for (strv path = STRV("/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage"); *path;
         path++)
        STRVEC_ADD(&argv, "--ro-bind-try", *path, *path);

    AUTO_MOUNTS all = {0};
    if (!injected_files_write(sandbox->name, error) ||
        !add_own_etc(&argv, sandbox->name, plan_home(plan), error) ||
        !list_mounts(plan, sandbox->name, &all, error))
        return false;
    engineless_add_mounts(&all, &argv, add_mount);
    STRVEC_ADD(&argv, "--");

    AUTO_STRING *folder = engineless_workdir(plan);
    AUTO_STRVEC defaults = {0};
    strvec_printf(&defaults, "PATH=%s", plan->search_path ? plan->search_path : USUAL_SEARCH_PATH);
    strvec_printf(&defaults, "HOME=%s", plan_home(plan));
    STRVEC_ADD(&defaults, "LANG=C.UTF-8");
    struct helper_command job = {plan, sandbox, admitted, strvec_items(&defaults),
                                 .folder = folder};
    return helper_command_run_local(&job, strvec_items(&argv), NULL, exit_code, error);
}

const struct backend bwrap_backend = {"bwrap", TAKES_OWN_SANDBOX, prepare, engineless_compare,
                                      .run = run};
