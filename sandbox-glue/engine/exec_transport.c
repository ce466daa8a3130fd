#include "sandbox-glue/engine/exec_transport.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/launch/registration.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/link/transport.h"
#include "state/sandbox_folder.h"
#include "tokens/kinds/google_stand_in.h"

#define LOCK_NAME    "carrier.lock"
#define FAILURE_NAME "carrier.log"
#define PATIENCE     SECONDS(30)

enum { LOCK_FD = CHILD_EXTRA_FD, RETRY_MS = 20 };

bool exec_transport_inject(const char *engine, const char *container, const char *sandbox,
                           const struct injection *how, struct error *error)
{
    AUTO_BUF archive = {0};
    AUTO_BUF ignored = {0};
    AUTO_STRING *root = string_format("%s:/", container);
    AUTO_FD file = platform_memory_file();
    if (!injected_files_pack(sandbox, how, &archive, error))
        return false;
    if (file < 0 || !fd_write(file, buf_view(&archive)) || lseek(file, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot pack the helper");
    return capture_output(&(struct child){STRV(engine, "cp", "-", root), .in = CHILD_FD(file)},
                          &ignored, error) ||
           fail_in(error, "the stream link has to copy its helper into the container");
}

/* -1 if an exec transport has it. */
static int take_lock(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, LOCK_NAME);
    AUTO_FD lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 ? take_fd(&lock) : -1;
}

bool exec_transport_ensure(const char *engine, const char *container, const char *sandbox,
                           bool is_lasting, struct error *error)
{
    AUTO_STRING *path = sandbox_path(sandbox, FAILURE_NAME);
    AUTO_FD lock = take_lock(sandbox);
    if (lock < 0)
        return true;
    AUTO_FD failure = is_lasting ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)
                                 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (failure < 0)
        return fail_errno(error, "cannot write %s", path);

    pid_t pid;
    struct child child = {STRV("hermes-egress", EXEC_TRANSPORT_COMMAND, engine, container, sandbox,
                               is_lasting ? "lasting" : NULL),
                          platform_own_image(),
                          .in = CHILD_NULL,
                          .out = CHILD_NULL,
                          .err = CHILD_FD(failure),
                          .extra = CHILD_FD(lock)};
    return process_start(&child, &pid, error);
}

bool exec_transport_reinject(const char *engine, const struct sandbox_spec *spec,
                             const char *sandbox, const struct mounts *mounts, bool will_start,
                             struct error *error)
{
    AUTO_STRING *account = sandbox_link_path(sandbox, ACCOUNT_NAME);
    struct injection how = {spec->is_air_gap || !will_start, .others = mounts};
    return !spec->streams || !(will_start || file_exists(account)) ||
           exec_transport_inject(engine, spec->container, sandbox, &how, error);
}

bool exec_transport_connect(const char *engine, const struct sandbox_spec *spec,
                            const char *sandbox, struct error *error)
{
    const char *container = spec->container;
    AUTO_FD lock = spec->streams && !spec->is_air_gap ? take_lock(sandbox) : -1;
    if (lock < 0)
        return true;
    release_fd(&lock);
    return exec_transport_ensure(engine, container, sandbox, true, error) &&
           engine_call(engine, STRV("exec", container, INSIDE_HELPER, "await", "30"), NULL, error);
}

char *exec_transport_take_failure(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, FAILURE_NAME);
    AUTO_BUF text = {0};
    struct error none;
    if (!file_read(path, MIB, &text, &none) || buf_len(&text) == 0 || truncate(path, 0) != 0)
        return NULL;
    struct bytes failure = buf_view(&text);
    bytes_skip(&failure, "hermes-egress: ");
    return bytes_copy(bytes_take_until(&failure, "\n"));
}

/* As root, which alone can add to the container's roots and name its resolver. */
static enum bridge_outcome carry(const char *engine, const char *container, const char *sandbox,
                                 struct buf *complaints)
{
    AUTO_STRING *link = sandbox_link_path(sandbox, LINK_SOCKET_NAME);
    struct transport transport = NO_TRANSPORT;
    struct bridge bridge;
    struct error error;
    struct child child = {.argv = STRV(engine, "exec", "-i", "--user=0", "--workdir=/", container,
                                       INSIDE_HELPER, "carry")};
    enum bridge_outcome outcome = BRIDGE_NEVER_UP;
    buf_clear(complaints);
    if (transport_start(&transport, child, true, &error) &&
        bridge_start(&bridge, (struct bridge_ends){take_fd(&transport.stream), -1, -1}, link,
                     &error)) {
        process_wait(bridge.pid);
        outcome = bridge_outcome(&bridge);
    } else {
        buf_add_text(complaints, error.text);
    }
    if (outcome != BRIDGE_NEVER_UP)
        flock(LOCK_FD, LOCK_UN);
    transport_end(&transport, complaints);
    return outcome;
}

/* When the container last started, which tells one of its lives from the next. Empty if it is not
 * running, and NULL if the engine does not say. */
static char *present_life(const char *engine, const char *container)
{
    AUTO_BUF answer = {0};
    struct error error;
    return engine_call(engine,
                       STRV("container", "inspect", "--format",
                            "{{if .State.Running}}{{.State.StartedAt}}{{end}}", container),
                       &answer, &error)
               ? bytes_copy(bytes_trim(buf_view(&answer)))
               : NULL;
}

/* An engine that cannot be asked may well be running it still. */
static bool may_be_running(const char *engine, const char *container)
{
    enum container_state state;
    struct error error;
    return !engine_container_state(engine, container, &state, &error) || state == CONTAINER_RUNNING;
}

static void give_up(const char *sandbox, enum bridge_outcome outcome, struct bytes complaints)
{
    AUTO_BUF said = {0};
    sandbox_unlink(sandbox, NULL);
    json_escape(bytes_first(bytes_trim(complaints), 300), &said);
    fprintf(stderr, "hermes-egress: %s%s%s%s\n", bridge_explain(outcome),
            buf_len(&said) ? ": " : "", buf_string(&said), isatty(STDERR_FILENO) ? "\r" : "");
}

/* True if the container has been started again, and has no other exec transport. */
static bool carry_one_life(const char *engine, const char *container, const char *sandbox)
{
    AUTO_BUF complaints = {0};
    AUTO_STRING *folder = sandbox_path(sandbox, NULL);
    AUTO_STRING *life = NULL;
    enum bridge_outcome outcome = BRIDGE_NEVER_UP;
    for (millis deadline = clock_steady() + PATIENCE;
         outcome == BRIDGE_NEVER_UP && clock_steady() < deadline && folder_exists(folder);
         clock_sleep(RETRY_MS)) {
        release_string(&life);
        if ((life = present_life(engine, container)) && *life)
            outcome = carry(engine, container, sandbox, &complaints);
    }
    flock(LOCK_FD, LOCK_UN);

    /* The stream ends a moment before the engine knows that its container has. */
    clock_sleep(500);
    AUTO_FD setup = sandbox_lock_setup(sandbox);
    AUTO_FD lock = setup < 0 ? -1 : take_lock(sandbox);
    if (lock < 0)
        return false;

    AUTO_STRING *next = present_life(engine, container);
    if (next && *next && !string_is(next, life))
        return fcntl(dup2(lock, LOCK_FD), F_SETFD, FD_CLOEXEC) == 0;
    if (next ? *next != '\0' : may_be_running(engine, container))
        give_up(sandbox, outcome, buf_view(&complaints));
    return false;
}

int exec_transport_main(char **argv)
{
    bool is_lasting = argv[3];
    if (!is_lasting)
        platform_die_with_parent();
    platform_name_process("hermes-egress");
    platform_close_from(LOCK_FD + 1);
    fcntl(LOCK_FD, F_SETFD, FD_CLOEXEC);
    setsid();
    while (carry_one_life(argv[0], argv[1], argv[2]))
        ;
    return 0;
}
