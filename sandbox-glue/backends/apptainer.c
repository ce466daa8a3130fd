/* The Apptainer backend, and SingularityCE's, which has the same command line. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/process.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/backends/engineless.h"
#include "sandbox-glue/backends/helper_command.h"
#include "sandbox-glue/launch/injected_files.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

static char *find_program(const char *wanted, struct error *error)
{
    char *path = process_find(wanted);
    if (!path &&
        !(path = process_find(string_is(wanted, "apptainer") ? "singularity" : "apptainer")))
        error_set(error, false, "neither apptainer nor singularity is installed");
    return path;
}

/* Inside the network namespace it could fetch nothing, so an image that is not a file is built into
 * one first, once. */
static char *fetch_image(const char *program, const char *name, struct error *error)
{
    AUTO_STRING *uri = strstr(name, "://") || strstr(name, "-daemon:") || strstr(name, "-archive:")
                           ? string_copy(name)
                           : string_format("docker://%s", name);
    AUTO_BUF file = {0};
    percent_encode(bytes_of(uri), "", &file);
    AUTO_STRING *path = string_format("%s/%s.sif", state_path(STATE_IMAGES), buf_string(&file));
    AUTO_STRING *draft = string_format("%s.%ld", path, (long)getpid());
    if (file_exists(path))
        return string_copy(path);

    pid_t pid;
    struct child build = {STRV(program, "build", draft, uri), .in = CHILD_NULL,
                          .out = CHILD_FD(STDERR_FILENO)};
    if (!folder_make(state_path(STATE_IMAGES), 0700, error) || !process_start(&build, &pid, error))
        return NULL;
    if (process_wait(pid) == 0 && rename(draft, path) == 0)
        return string_copy(path);
    unlink(draft);
    error_set(error, false,
              "the image %s is no file here and cannot be fetched; name another with --image",
              name);
    return NULL;
}

static bool prepare(struct plan *plan, struct error *error)
{
    if (!(plan->engine = find_program(plan->backend, error)) || !engineless_prepare(plan, error) ||
        !(plan->image_name = docker_default_image(plan->config, error)))
        return false;
    AUTO_STRING *path = path_resolve(plan->image_name, NULL);
    plan->image.id =
        file_exists(path) ? string_copy(path) : fetch_image(plan->engine, plan->image_name, error);
    if (!plan->image.id || !folder_exists(plan->image.id))
        return plan->image.id;

    /* An image that is a folder shows all that is in it. */
    AUTO_MOUNTS root = {0};
    strvec_add_all(&root.lifted, strvec_items(&plan->mounts.lifted));
    mounts_add(&root, plan->image.id, "/", true);
    return mounts_judge(&root, plan->config, plan->engine, error);
}

/* Without a folder of its own, /tmp would have 64 MiB. */
static bool add_storage(struct strvec *argv, const struct plan *plan, const char *sandbox,
                        struct error *error)
{
    AUTO_STRING *overlay = engineless_folder(plan, sandbox, "overlay", error);
    AUTO_STRING *scratch = sandbox_path(sandbox, "scratch");
    if (!overlay || !folder_make(scratch, 0755, error))
        return false;

    STRVEC_ADD(argv, "--workdir", scratch);
    if (engineless_is_persistent(plan))
        STRVEC_ADD(argv, "--overlay", overlay);
    else
        STRVEC_ADD(argv, "--writable-tmpfs");
    return true;
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRVEC argv = {0};
    bool has_network = engineless_add_network(&argv);
    STRVEC_ADD(&argv, plan->engine, "--quiet", "exec", "--containall", "--no-home", "--cleanenv",
               "--no-mount", "hostfs,bind-paths,cwd", "--no-privs", "--pwd", "/", "--hostname",
               SANDBOX_HOST_NAME);
    if (!has_network)
        STRVEC_ADD(&argv, "--net", "--network", "none");
    AUTO_MOUNTS all = {0};
    if (!injected_files_write(sandbox->name, error) ||
        !add_storage(&argv, plan, sandbox->name, error) ||
        !engineless_add_own_folders(plan, sandbox->name, &all, error))
        return false;

    mounts_add_all(&all, &plan->mounts);
    injected_files_list(sandbox->name,
                        &(struct injection){plan_is_air_gap(plan), true, .others = &plan->mounts},
                        &all);
    if (!mounts_make_points(&all, error))
        return false;
    engineless_add_mounts(&all, &argv, mount_add_long_flags);
    STRVEC_ADD(&argv, plan->image.id);

    /* Variables such as APPTAINER_BIND and APPTAINERENV_* would add to the sandbox unjudged. */
    AUTO_STRING *folder = engineless_workdir(plan);
    AUTO_STRING *home = string_format("HOME=%s", plan_home(plan));
    struct helper_command job = {plan, sandbox, admitted, STRV(home), .folder = folder};
    return helper_command_run_local(&job, strvec_items(&argv),
                                    STRV("PATH", "HOME", "USER", "TMPDIR", "XDG_RUNTIME_DIR",
                                         "APPTAINER_TMPDIR", "SINGULARITY_TMPDIR"),
                                    exit_code, error);
}

const struct backend apptainer_backend = {"apptainer", TAKES_OWN_SANDBOX | TAKES_IMAGE, prepare,
                                          engineless_compare, .run = run};
const struct backend singularity_backend = {"singularity", TAKES_OWN_SANDBOX | TAKES_IMAGE, prepare,
                                            engineless_compare, .run = run};
