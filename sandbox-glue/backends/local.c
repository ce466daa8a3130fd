/* The backend without isolation: a process on the host, with tokens and a proxy port of its own. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "proxy/net/sockets.h"
#include "sandbox-glue/backends/backend.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/listener_holder.h"
#include "sandbox-glue/link/loopback_listeners.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

static bool prepare(struct plan *plan, struct error *error)
{
    const char *cwd = plan->config->sandbox.cwd;
    if (cwd && !folder_exists(cwd))
        return fail_usage(error, "there is no folder %s to start in", cwd);
    return plan_need_command(plan, error);
}

static void kill_command(const void *pid)
{
    kill(*(const pid_t *)pid, SIGKILL);
}

/* Not process_start(), which cannot make a child end with us. */
static _Noreturn void become(strv argv, strv environment, const char *folder)
{
    sigset_t none;
    sigemptyset(&none);
    platform_die_with_parent();
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = (char **)environment;
    if (!folder || chdir(folder) == 0)
        execvp(argv[0], (char *const *)argv);

    int error = errno;
    fprintf(stderr, "hermes-egress: cannot run %s: %s\n", argv[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static bool run(const struct plan *plan, struct registration *sandbox,
                const struct admitted *admitted, int *exit_code, struct error *error)
{
    AUTO_STRING *link = sandbox_link_path(sandbox->name, NULL);
    AUTO_STRING *bundle = sandbox_link_path(sandbox->name, BUNDLE_NAME);
    if (!injected_bundle_write(sandbox->name, error))
        return false;

    AUTO_FD proxy = loopback_listeners_bind(LOOPBACK_BYTES, 0, SOCK_STREAM);
    int listener_holder = proxy < 0 ? -1 : listener_holder_start(link, proxy, HOLDS_PROXY_PORT);
    if (listener_holder < 0)
        return fail(error, "the daemon did not take the link; see %s",
                    state_path(STATE_DAEMON_LOG));

    struct address address = socket_address(proxy);
    AUTO_STRING *url = string_format("http://%s", address_format(&address).text);
    AUTO_STRVEC environment = {0};
    environment_for_proxy(url, bundle, &environment);
    environment_merge(&environment, strvec_items(&admitted->variables));
    environment_add_base_urls(&environment);

    struct foreground_child foreground = {fork(), plan->time_limit, .end = kill_command,
                                          .what = &foreground.pid};
    if (foreground.pid == 0)
        become(strvec_items(&admitted->command), strvec_items(&environment),
               plan->config->sandbox.cwd);

    bool ran = foreground.pid > 0 ? foreground_wait(&foreground, exit_code, error)
                                  : fail_errno(error, "cannot start the command");
    listener_holder_stop(listener_holder);
    return ran;
}

const struct backend local_backend = {
    "local",
    .prepare = prepare,
    .run = run,
    .warning = "the local backend does not isolate: the command gets tokens and the proxy, but it "
               "can read "
               "your files, keys included, and go around the proxy",
    .kept_variables = STRV("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "LANG",
                           "LC_ALL", "TZ", "TMPDIR"),
};
