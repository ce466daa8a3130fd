#include "sandbox-glue/backends/backend.h"

#include "base/file.h"
#include "base/process.h"

const struct backend *const backends[] = {
    &docker_backend,    &podman_backend,      &bwrap_backend,
    &apptainer_backend, &singularity_backend, &ssh_backend,
    &exec_backend,      &local_backend,       NULL,
};

static const struct backend *backend_find(const char *name, struct error *error)
{
    AUTO_BUF known = {0};
    for (size_t i = 0; backends[i]; i++) {
        if (string_is(backends[i]->name, name))
            return backends[i];
        buf_printf(&known, "%s%s", i ? ", " : "", backends[i]->name);
    }
    error_set(error, true, "there is no backend `%s`; choose one of %s", name, buf_string(&known));
    return NULL;
}

/* An engine that is installed but does not answer is not passed over: its images may be counted on.
 */
const struct backend *backend_choose(struct plan *plan, struct error *error)
{
    if (plan->backend)
        return backend_find(plan->backend, error);

    AUTO_STRING *engine = engine_find(plan->config, NULL, error);
    AUTO_STRING *bwrap = engine || error->is_usage ? NULL : process_find("bwrap");
    if (!bwrap)
        return &docker_backend;
    STRVEC_ADD(&plan->notices, "no container engine is installed, so the sandbox is made with "
                               "bubblewrap, from this machine's own programs");
    plan->backend = bwrap_backend.name;
    return &bwrap_backend;
}

/* The spec of such a sandbox lasts only while its command runs. */
bool backend_take_exclusively(const char *name, struct sandbox_spec *spec, struct error *error)
{
    if (spec->is_durable)
        return fail_usage(error,
                          "%s is a container; choose another name, or run `hermes-egress sandbox "
                          "rm %s`",
                          name, name);
    spec->is_exclusive = true;
    return true;
}

/* Hermes writes "." for "wherever it is usual". */
char *plan_workdir(const struct plan *plan)
{
    const char *cwd = plan->config->sandbox.cwd;
    if (!cwd || !*cwd || string_is(cwd, "."))
        return string_copy(plan->workdir);
    if (*cwd == '/' || *cwd == '~')
        return string_copy(cwd);
    return path_join(plan->workdir ? plan->workdir : WORKSPACE, cwd);
}

bool plan_need_command(const struct plan *plan, struct error *error)
{
    return *plan->command ||
           fail_usage(error, "name a command, as in `hermes-egress run --backend %s -- sh`",
                      plan->backend);
}

void plan_free(struct plan *plan)
{
    mounts_free(&plan->mounts);
    release_string(&plan->project);
    release_string(&plan->workdir);
    release_string(&plan->home);
    release_string(&plan->search_path);
    release_string(&plan->engine);
    release_string(&plan->image_name);
    image_free(&plan->image);
    engine_flags_free(&plan->extra);
    strvec_free(&plan->notices);
}
