/* A command's end of the control socket. */
#include <errno.h>

#include "proxy/ipc/control.h"
#include "proxy/net/channel.h"
#include "proxy/net/loop.h"
#include "proxy/net/sockets.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

/* For a daemon that has its lock but takes no calls, as it is starting or stopping. */
#define PATIENCE SECONDS(10)

struct call {
    struct buf *reply;
    struct descriptors *sockets;
    struct error *error;
    bool answered, succeeded;
};

static void on_reply(void *owner, struct message *message)
{
    struct call *call = owner;
    call->answered = true;
    call->succeeded = message->type == CONTROL_DONE;
    if (!call->succeeded)
        error_set(call->error, message->type == CONTROL_MISUSED, "%.*s",
                  BYTES_ARG(message->body.rest));
    else if (call->reply)
        buf_add(call->reply, message->body.rest);
    if (call->sockets) {
        *call->sockets = message->fds;
        message->fds.count = 0;
    }
    loop_stop();
}

static void on_silence(UNUSED void *owner)
{
    loop_stop();
}

static millis time_limit_of(enum control_request type)
{
    return type == CONTROL_STOP     ? SECONDS(2)
           : type == CONTROL_STATUS ? SECONDS(10)
           : type == CONTROL_RELOAD ? MINUTES(15) /* each source has a limit of its own */
                                    : SECONDS(60);
}

/* False if the daemon hung up without an answer. */
static bool ask(int fd, enum control_request type, const struct buf *request, struct call *call)
{
    static const struct channel_events events = {on_reply, on_silence};
    struct buf body = {.care = request->care};
    struct timer deadline;
    buf_add(&body, buf_view(request));

    loop_begin();
    timer_init(&deadline, on_silence, NULL);
    timer_set(&deadline, time_limit_of(type));
    struct channel *channel =
        channel_open(fd, LARGEST_CONTROL_MESSAGE, call->sockets, &events, call);
    channel_send(channel, type, &body, NULL);
    loop_run();

    bool is_late = !timer_is_set(&deadline);
    timer_stop(&deadline);
    channel_close(channel);
    loop_end();
    if (is_late && !call->answered)
        error_set(call->error, false,
                  "the daemon does not answer; see %s, and try `hermes-egress restart`",
                  state_path(STATE_DAEMON_LOG));
    return call->answered || is_late;
}

bool control_call_for_sockets(enum control_request type, struct buf *request, struct buf *reply,
                              struct descriptors *sockets, struct error *error)
{
    const char *path = state_path(STATE_CONTROL_SOCKET);
    AUTO_BUF body = request ? buf_take(request) : (struct buf){0};
    struct call call = {reply, sockets, .error = error};
    for (millis waited = 0; daemon_lock_holder(); clock_sleep(5), waited += 5) {
        int fd = socket_connect_unix(path, SOCK_STREAM);
        int cause = fd < 0 ? errno : ECONNRESET;
        if (fd >= 0 && ask(fd, type, &body, &call))
            return call.succeeded;
        errno = cause;
        if (waited > PATIENCE)
            return fail_errno(error,
                              "the daemon runs, but cannot be reached at %s; try `hermes-egress "
                              "restart`",
                              path);
    }
    error_set(error, false, "the daemon is not running; start it with `hermes-egress start`");
    error->number = ESRCH;
    return false;
}

bool control_call(enum control_request type, struct buf *request, struct buf *reply,
                  struct error *error)
{
    return control_call_for_sockets(type, request, reply, NULL, error);
}
