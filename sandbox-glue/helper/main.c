/* The one program that we put into a sandbox. It is static, so it needs nothing of the image. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proxy/net/link_protocol.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/listener_holder.h"
#include "sandbox-glue/link/loopback_listeners.h"

size_t read_file(const char *path, char *into, size_t size)
{
    size_t filled = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; fd >= 0 && (count = read(fd, into + filled, size - 1 - filled)) > 0;)
        filled += (size_t)count;
    if (fd >= 0)
        close(fd);
    into[filled] = '\0';
    return filled;
}

int execute(char **argv)
{
    host_settings_adopt();
    execvp(argv[0], argv);
    int error = errno;
    fprintf(stderr, "hermes-egress: cannot run %s in the sandbox: %s\n", argv[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* The first program in a sandbox: brings the link up, then becomes the command. */
static int link_up(char **argv)
{
    trust_install();
    int proxy = loopback_listeners_bind(LINK_ADDRESS_BYTES, htons(LINK_PROXY_PORT), SOCK_STREAM);
    if (proxy >= 0 && listener_holder_start(INSIDE_FOLDER, proxy, HOLDS_ALL_PORTS) >= 0)
        return execute(argv);

    fputs("hermes-egress: the sandbox cannot reach the proxy. The daemon has to be running; if the "
          "engine is on another kernel, set `sandbox.link: stream`. See `hermes-egress doctor`\n",
          stderr);
    return EXIT_LAUNCH_FAILED;
}

/* Keeps a named sandbox alive until the engine stops it. */
static int idle(UNUSED char **argv)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    while (sigwaitinfo(&endings, NULL) < 0)
        ;
    return 0;
}

/* A credential helper (gitcredentials(7)) that answers with the token in a variable. */
static int git_credential(char **argv)
{
    const char *token = getenv(argv[0]);
    if (token && strcmp(argv[1], "get") == 0)
        printf("username=x-access-token\npassword=%s\n", token);
    return 0;
}

static int remove_inner(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        struct FTW *walk)
{
    return walk->level > 0 ? remove(path) : 0;
}

/* What a container's root has written, the host's user cannot always remove. */
int empty_folder(char **argv)
{
    return nftw(argv[0], remove_inner, 16, FTW_DEPTH | FTW_PHYS) != 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int least_arguments;
        int (*run)(char **argv);
    } jobs[] = {
        {"link", 1, link_up},        {"exec", 1, execute},
        {"idle", 0, idle},           {"signal", 2, send_signal},
        {"empty", 1, empty_folder},  {"git-credential", 2, git_credential},
        {"probe", 0, probe},         {"attend", 3, serve_exec_request},
        {"session", 1, run_session}, {"carry", 0, forward},
        {"frame", 1, frame_as_text}, {"await", 1, await_link},
        {"enclose", 0, isolate},     {"accounts", 2, print_accounts},
    };
    for (size_t i = 0; i < COUNT(jobs); i++)
        if (argc >= 2 + jobs[i].least_arguments && strcmp(argv[1], jobs[i].name) == 0)
            return jobs[i].run(argv + 2);

    fputs("This is a part of hermes-egress; use `hermes-egress run`.\n", stderr);
    return EXIT_LAUNCH_FAILED;
}
