#include "sandbox-glue/backends/backend.h"

#include <sodium.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/process.h"
#include "state/folder.h"

enum { LONGEST_NAME_PART = 32 };

const struct backend *const backends[] = {
    &docker_backend,
    &podman_backend,
    &bwrap_backend,
    &apptainer_backend,
    &singularity_backend,
    &ssh_backend,
    &exec_backend,
    &kubernetes_backend,
    &modal_backend,
    &daytona_backend,
    &vercel_backend,
    &local_backend,
    NULL,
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

const struct lasting_ops *backend_lasting_ops(const struct sandbox_spec *spec)
{
    struct error unknown;
    const struct backend *backend = spec->backend ? backend_find(spec->backend, &unknown) : NULL;
    return backend && backend->lasting ? backend->lasting : docker_backend.lasting;
}

bool plan_is_remote(const struct plan *plan)
{
    return plan->kind->is_remote ? plan->kind->is_remote(plan)
                                 : !(plan->kind->takes & TAKES_MOUNTS);
}

char *remote_name(const char *sandbox)
{
    unsigned char digest[crypto_generichash_BYTES_MIN];
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    AUTO_STRING *owner = string_format("%s %s %s", host, state_path(STATE_FOLDER), sandbox);
    crypto_generichash(digest, sizeof digest, (const unsigned char *)owner, strlen(owner), NULL, 0);

    AUTO_BUF name = {0};
    buf_add_text(&name, "hermes-egress-");
    for (size_t i = 0; sandbox[i] && i < LONGEST_NAME_PART; i++)
        buf_add_byte(&name, is_alnum(sandbox[i]) ? to_lower(sandbox[i]) : '-');
    buf_add_byte(&name, '-');
    hex_encode(bytes_at(digest, 4), &name);
    return string_copy(buf_string(&name));
}

/* The path is the same in each run, since agents keep their history by it. */
char *plan_add_own_folder(struct plan *plan, const char *sandbox, const char *name,
                          const char *source, const char *target)
{
    if (!plan->synced_path && !plan_is_remote(plan)) {
        mounts_add(&plan->mounts, source, target, false)->is_own = true;
        return string_copy(target);
    }
    AUTO_STRING *own = remote_name(sandbox);
    size_t place = plan->synced_path != NULL;
    if (!plan->synced_path)
        plan->synced_path = path_join("/tmp", own);
    plan->synced[place].name = name;
    plan->synced[place].source = string_copy(source);
    return path_join(plan->synced_path, name);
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

millis plan_longest_life(const struct plan *plan, millis usual)
{
    const millis start_and_end = MINUTES(10), most = plan->config->sandbox.max_lifetime;
    return most ? most : plan->time_limit ? plan->time_limit + start_and_end : usual;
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
    release_string(&plan->synced_path);
    for (size_t i = 0; i < COUNT(plan->synced); i++)
        release_string(&plan->synced[i].source);
    release_string(&plan->engine);
    release_string(&plan->image_name);
    image_free(&plan->image);
    engine_flags_free(&plan->extra);
    strvec_free(&plan->notices);
}
