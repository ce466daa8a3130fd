/* The bubblewrap backend: this machine's programs, read-only, and nothing else of it. */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "sandbox-glue/backends/engineless.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/inside.h"
#include "state/sandbox_folder.h"

#define HOME "/root"

/* All of /etc would show secrets. These only make programs work. */
static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib*",
    "/etc/alternatives",
    "/etc/ld.so.*",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/os-release",
    "/etc/debian_version",
    "/etc/protocols",
    "/etc/services",
    "/etc/mime.types",
    "/etc/terminfo",
    "/etc/inputrc",
    "/etc/fonts",
    "/etc/python3*",
    "/etc/java*",
    "/etc/chromium.d",
    "/etc/ssl/openssl.cnf",
    "/etc/crypto-policies",
};

static void list_system(struct strvec *out)
{
    for (size_t i = 0; i < COUNT(system_paths); i++) {
        glob_t found = {0};
        if (glob(system_paths[i], 0, NULL, &found) == 0)
            strvec_add_all(out, (strv)found.gl_pathv);
        globfree(&found);
    }
}

/* A key file may well be kept under /usr/local. */
static bool judge_system(const struct plan *plan, struct error *error)
{
    AUTO_STRVEC paths = {0};
    AUTO_MOUNTS system = {0};
    list_system(&paths);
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
    AUTO_STRVEC paths = {0};
    list_system(&paths);
    for (strv path = strvec_items(&paths); *path; path++) {
        char target[PATH_MAX] = "";
        if (readlink(*path, target, sizeof target - 1) > 0)
            STRVEC_ADD(argv, "--symlink", target, *path);
        else
            STRVEC_ADD(argv, "--ro-bind", *path, *path);
    }
}

static bool add_own_etc(struct strvec *argv, const char *sandbox, struct error *error)
{
    AUTO_STRING *passwd = string_format("%s:x:%u:%u::" HOME ":/bin/sh\n",
                                        getuid() ? "user" : "root", getuid(), getgid());
    AUTO_STRING *group = string_format("%s:x:%u:\n", getgid() ? "user" : "root", getgid());
    const char *const files[][2] = {
        {"passwd", passwd},
        {"group", group},
        {"hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"},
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

static bool add_folder(struct strvec *argv, const struct plan *plan, const char *part,
                       const char *target, struct error *error)
{
    AUTO_STRING *path = NULL;
    if (!engineless_is_persistent(plan))
        STRVEC_ADD(argv, "--tmpfs", target);
    else if ((path = engineless_folder(plan, plan->name, part, error)))
        STRVEC_ADD(argv, "--bind", path, target);
    return path || !engineless_is_persistent(plan);
}

static void add_mount(const struct mount *mount, struct strvec *argv)
{
    STRVEC_ADD(argv, mount->is_read_only ? "--ro-bind" : "--bind", mount->source, mount->target);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRVEC argv = {0};
    bool has_network = !plan_is_air_gap(plan) && engineless_add_network(&argv);
    STRVEC_ADD(&argv, plan->engine, "--unshare-user", "--unshare-all",
               has_network ? "--share-net" : NULL);
    STRVEC_ADD(&argv, "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--hostname",
               "sandbox", "--chdir", "/");
    add_system(&argv);

    /* Fresh ones, since a socket can be reached through a read-only mount. */
    STRVEC_ADD(&argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run", "--tmpfs", "/tmp",
               "--tmpfs", "/var", "--dir", "/var/tmp");
    if (!injected_files_write(sandbox->name, error) || !add_own_etc(&argv, sandbox->name, error) ||
        !add_folder(&argv, plan, "home", HOME, error) ||
        !add_folder(&argv, plan, "workspace", "/workspace", error))
        return false;

    AUTO_MOUNTS own = {0};
    injected_files_list(
        sandbox->name, &(struct injection){plan_is_air_gap(plan), true, &plan->mounts, true}, &own);
    engineless_add_mounts(&plan->mounts, &argv, add_mount);
    engineless_add_mounts(&own, &argv, add_mount);
    STRVEC_ADD(&argv, "--");

    AUTO_STRING *folder = engineless_workdir(plan, "/workspace");
    struct helper_command job = {
        plan, sandbox, admitted,
        STRV("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" HOME,
             "LANG=C.UTF-8"),
        folder};
    return helper_command_run_local(&job, strvec_items(&argv), NULL, exit_code, error);
}

const struct backend bwrap_backend = {"bwrap", TAKES_MOUNTS | TAKES_PORTS, prepare,
                                      engineless_compare, .run = run};
