/* hermes-egress-docker: stands where Hermes expects `docker`, and puts its containers behind the
 * proxy. Hermes reads standard output, and shows an `exec`'s standard error to the model, so we say
 * nothing unless we refuse a call or leave out a variable. */
#include "sandbox-glue/docker_wrapper/wrapper.h"

#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/say.h"
#include "config/values.h"
#include "sandbox-glue/docker_wrapper/refusals.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

bool call_load(struct call *call, struct error *error)
{
    if (!(call->config = config_load_or_empty(error)))
        return false;
    const char *kind = string_is(call->config->sandbox.backend, "podman") ? "podman" : NULL;
    return (call->engine = engine_find(call->config, kind, error));
}

void call_free(struct call *call)
{
    config_release(&call->config);
    release_string(&call->engine);
}

bool call_run_engine(struct call *call, const struct child *child, struct error *error)
{
    struct foreground_child foreground = {0};
    foreground_begin();
    return process_start(child, &foreground.pid, error) &&
           foreground_wait(&foreground, &call->exit_code, error);
}

bool call_become_engine(const struct child *child, struct error *error)
{
    if (child->extra.kind == FD_GIVEN &&
        (dup2(child->extra.fd, CHILD_EXTRA_FD) < 0 || fcntl(CHILD_EXTRA_FD, F_SETFD, 0) != 0))
        return fail_errno(error, "cannot pass the variables on");
    signal(SIGPIPE, SIG_DFL);
    execve(child->argv[0], (char *const *)child->argv,
           child->environment ? (char *const *)child->environment : environ);
    return fail_errno(error, "cannot run %s", child->argv[0]);
}

static bool pass_on(struct call *call, strv more, bool comes_back, struct error *error)
{
    AUTO_STRVEC argv = {0};
    STRVEC_ADD(&argv, call->engine);
    strvec_add_all(&argv, call->all);
    strvec_add_all(&argv, more);
    struct child child = {.argv = strvec_items(&argv)};
    return comes_back ? call_run_engine(call, &child, error) : call_become_engine(&child, error);
}

char *wrapped_find(const char *container)
{
    AUTO_STRVEC all = {0};
    sandbox_folders(&all);
    for (strv name = strvec_items(&all); *name; name++) {
        AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(*name);
        if (spec->is_wrapped &&
            (string_is(spec->container, container) ||
             (strlen(container) >= 12 && bytes_starts(bytes_of(spec->container_id), container))))
            return string_copy(*name);
    }
    return NULL;
}

/* Its id, once that is known: another container may have taken its name since. */
const char *wrapped_container(const struct sandbox_spec *spec)
{
    const char *id = spec->container_id;
    return id && *id ? id : spec->container;
}

/* One with a link is out of use once the config asks for an air gap. */
static bool is_usable(const struct call *call, const struct sandbox_spec *spec)
{
    return spec->is_wrapped && (call->config->sandbox.has_network || spec->is_air_gap);
}

bool wrapped_claim(struct call *call, const char *container, struct registration *sandbox,
                   struct error *error)
{
    AUTO_STRING *name = wrapped_find(container);
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(name);
    /* Hermes makes a new container when it reads "No such container". */
    call->lacks_container = !is_usable(call, spec);
    if (call->lacks_container)
        return fail(error, "No such container behind the proxy: %s",
                    spec->exists ? "it has a link, and sandbox.docker_network is now false"
                                 : "it was made without it, or is gone");
    return call->ensure_daemon(true, error) && registration_claim(sandbox, name, error) &&
           registration_serve(sandbox, error);
}

bool call_admit(const struct call *call, const struct engine_flags *flags, strv command,
                const struct registration *sandbox, struct admitted *out, struct error *error)
{
    struct admission_request request = {
        sandbox->spec->is_air_gap ? NULL : sandbox->name, strvec_items(&flags->variables),
        call->config->sandbox.exposed, command, .flags = strvec_items(&flags->passed)};

    /* A skill adds its variables to every `exec`, so refusing one would end all commands. */
    return admit_as(string_is(call->verb, "exec") ? ADMIT_HERMES_EXEC : ADMIT_HERMES_RUN, &request,
                    out, error);
}

/* The words that are neither flags nor their values. */
static void operands_of(const struct call *call, struct strvec *out)
{
    strv valued = string_is(call->verb, "exec")
                      ? STRV("-e", "--env", "--env-file", "-u", "--user", "-w", "--workdir")
                      : STRV("-t", "--time", "--timeout", "-s", "--signal", "--format");
    for (strv argv = call->rest; *argv; argv++) {
        if (strv_has(valued, bytes_of(*argv)) && argv[1])
            argv++;
        else if (**argv != '-')
            STRVEC_ADD(out, *argv);
    }
}

static char *first_operand(const struct call *call)
{
    AUTO_STRVEC operands = {0};
    operands_of(call, &operands);
    return string_copy(*strvec_items(&operands));
}

static bool on_remove(struct call *call, struct error *error)
{
    AUTO_STRVEC containers = {0};
    operands_of(call, &containers);
    if (!pass_on(call, NULL, true, error))
        return false;

    for (size_t i = 0; i < containers.count; i++) {
        AUTO_STRING *sandbox = wrapped_find(containers.items[i]);
        enum container_state state;
        if (sandbox && engine_container_state(call->engine, containers.items[i], &state, error) &&
            state == CONTAINER_GONE)
            sandbox_forget(sandbox);
    }
    return true;
}

static bool mentions(strv argv, const char *text)
{
    for (; *argv; argv++)
        if (strstr(*argv, text))
            return true;
    return false;
}

/* Hermes looks for a container to reuse by its labels, and must find only ours. Its search for
 * exited ones, which it removes, may find any. */
static bool on_list(struct call *call, struct error *error)
{
    if (!mentions(call->rest, "label=hermes-") || mentions(call->rest, "status=exited"))
        return pass_on(call, NULL, false, error);

    /* By id, since a label outlasts our spec, and `exec` would refuse that container forever. */
    AUTO_STRVEC all = {0};
    AUTO_STRVEC filters = {0};
    sandbox_folders(&all);
    for (strv name = strvec_items(&all); *name; name++) {
        AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(*name);
        if (is_usable(call, spec) && spec->is_durable)
            strvec_printf(&filters, "--filter=id=%s", wrapped_container(spec));
    }
    return pass_on(
        call, filters.count ? strvec_items(&filters) : STRV("--filter=label=hermes-egress.none"),
        false, error);
}

/* Asked for an air gap, Hermes reuses a container whose network is "none". Ours all say that. */
static bool on_inspect(struct call *call, struct error *error)
{
    size_t count = strv_count(call->rest);
    AUTO_STRING *sandbox = count ? wrapped_find(call->rest[count - 1]) : NULL;
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    if (!spec->exists || spec->is_air_gap || !mentions(call->rest, "{{.HostConfig.NetworkMode}}"))
        return pass_on(call, NULL, false, error);
    return fd_write(STDOUT_FILENO, BYTES("hermes-egress\n")) || fail_errno(error, "cannot write");
}

/* Calls that neither start a container nor give one anything of the host's. */
static bool is_harmless(const struct call *call)
{
    strv verbs = STRV("version", "info", "help", "images", "pull", "rmi", "history", "stop", "kill",
                      "wait", "pause", "unpause", "logs", "top", "stats", "port", "diff", "events");
    strv kinds = STRV("image", "volume", "network", "context", "system");
    strv actions = STRV("inspect", "ls", "list", "show", "exists", "info", "df", "pull", "history");
    if (!call->verb || strv_has(verbs, bytes_of(call->verb)))
        return true;
    if (!*call->rest)
        return strv_has(STRV("-v", "--version", "-h", "--help"), bytes_of(call->verb));
    return (string_is(*call->rest, "--help") && !call->rest[1]) ||
           (strv_has(kinds, bytes_of(call->verb)) && strv_has(actions, bytes_of(*call->rest)));
}

static bool dispatch(struct call *call, struct error *error)
{
    static const struct {
        const char *verbs[4];
        bool (*handle)(struct call *, struct error *);
    } handlers[] = {
        {{"run", "create"}, wrapper_run},      {{"exec"}, wrapper_exec},
        {{"start", "restart"}, wrapper_start}, {{"rm", "remove"}, on_remove},
        {{"ps", "ls", "list"}, on_list},       {{"inspect"}, on_inspect},
    };
    if (call->verb && call->verb[0] == '-' && *call->rest)
        return fail_usage(error,
                          WRAPPER_NAME " takes no flags before the command; use the engine's "
                                       "variables, such as DOCKER_HOST");

    if (is_harmless(call))
        return pass_on(call, NULL, false, error);
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (strv_has(handlers[i].verbs, bytes_of(call->verb)))
            return handlers[i].handle(call, error);
    return fail_usage(error,
                      "`%s` is not known to leave the isolation intact, so " WRAPPER_NAME
                      " does not pass it on; call the engine itself",
                      value_shown(call->verb));
}

static bool has_verb(const struct call *call, strv verbs)
{
    return strv_has(verbs, bytes_of(call->verb));
}

/* Where a refusal of this call is kept, unless it is of no consequence. One profile's containers
 * may be refused while another's are not, and so may one container's commands. */
static char *own_refusal_path(const struct call *call)
{
    if (has_verb(call, STRV("exec"))) {
        AUTO_STRING *container = first_operand(call);
        AUTO_STRING *sandbox = container ? wrapped_find(container) : NULL;
        return sandbox ? refusal_path_of_sandbox(sandbox) : refusal_path("exec");
    }
    if (!has_verb(call, STRV("run", "create", "start", "restart")))
        return refusal_path("other");

    for (strv word = call->rest; *word; word++) {
        const char *label = strstr(*word, "hermes-profile=");
        if (!label)
            continue;
        unsigned char digest[crypto_generichash_BYTES_MIN];
        char kind[sizeof "run-" + 2 * sizeof digest] = "run-";
        crypto_generichash(digest, sizeof digest, (const unsigned char *)label, strlen(label), NULL,
                           0);
        sodium_bin2hex(kind + strlen(kind), 2 * sizeof digest + 1, digest, sizeof digest);
        return refusal_path(kind);
    }

    /* Hermes uses `create` only to probe for disk limits, and does without them if that fails. */
    return has_verb(call, STRV("create")) ? NULL : refusal_path("run");
}

void call_succeed(const struct call *call)
{
    AUTO_STRING *own = own_refusal_path(call);
    AUTO_STRING *general = refusal_path(has_verb(call, STRV("exec")) ? "exec" : "run");
    if (own)
        unlink(own);
    unlink(general);
    wrapper_note_home();
}

/* What every call needs. */
static bool prepare(struct call *call, struct error *error)
{
    AUTO_STRING *container = has_verb(call, STRV("run", "create")) ? NULL : first_operand(call);
    if (container)
        wrapper_find_home(container);

    AUTO_STRING *path = refusal_path("any");
    if (!call_load(call, error)) {
        refusal_keep(path, error);
        return false;
    }
    unlink(path);
    return true;
}

static bool carry_out(struct call *call, struct error *error)
{
    if (dispatch(call, error)) {
        if (has_verb(call, STRV("run", "start", "restart")))
            call_succeed(call);
        return true;
    }
    AUTO_STRING *path = call->lacks_container ? NULL : own_refusal_path(call);
    refusal_keep(path, error);
    return false;
}

int wrapper_main(char **argv, ensure_daemon_fn *ensure_daemon)
{
    struct error error;
    AUTO_STRVEC arguments = {0};
    strvec_add_all(&arguments, (strv)argv);
    process_hide_arguments(argv);

    strv all = strvec_items(&arguments), verb = all + (string_is(all[0], "container") && all[1]);
    AUTO_CALL call = {ensure_daemon, .verb = *verb, .all = all, .rest = *verb ? verb + 1 : verb};
    if (prepare(&call, &error) && carry_out(&call, &error))
        return call.exit_code;
    say("%s", error.text);
    return EXIT_LAUNCH_FAILED;
}
