#include "proxy/relay/inbound.h"

#include "proxy/net/link.h"
#include "proxy/net/listener.h"
#include "proxy/net/stream.h"
#include "proxy/relay/relay.h"

struct end {
    struct pipe *pipe;
    struct stream *stream;
    struct end *other;
};

struct pipe {
    struct node node;
    int accepted; /* until the listener holder has answered */
    struct link_call call;
    struct end ends[2];
    struct timer silence;
};

struct port {
    struct listener listener;
    uint16_t inside;
};

static struct {
    struct port ports[MOST_DESCRIPTORS];
    struct list pipes;
} inbound;

static void pipe_close(struct pipe *pipe, void (*close_stream)(struct stream *))
{
    if (!pipe->node.list)
        return;
    list_remove(&pipe->node);
    link_cancel(&pipe->call);
    timer_stop(&pipe->silence);
    if (pipe->accepted >= 0) /* a clean end would look like a server's empty answer */
        stream_reset(stream_open(take_fd(&pipe->accepted), STREAM_CLIENT));
    close_stream(pipe->ends[0].stream);
    close_stream(pipe->ends[1].stream);
    loop_free_later(pipe);
}

static void on_silence(void *pipe)
{
    pipe_close(pipe, stream_reset);
}

static size_t on_data(void *owner, struct bytes data)
{
    struct end *end = owner;
    timer_set(&end->pipe->silence, relay_limits()->silence_timeout);
    stream_forward(end->stream, end->other->stream, data);
    return data.len;
}

static bool is_done(struct end *end)
{
    return stream_has_ended(end->other->stream) && stream_is_flushed(end->stream);
}

static void on_drained(void *owner)
{
    struct end *end = owner;
    stream_resume(end->other->stream);
    if (is_done(end) && is_done(end->other))
        pipe_close(end->pipe, stream_close);
}

static void on_ended(void *owner, enum stream_end how)
{
    struct end *end = owner;
    if (how == STREAM_CUT) {
        pipe_close(end->pipe, stream_reset);
        return;
    }
    stream_shut(end->other->stream, STREAM_CLOSED);
    if (is_done(end->other) && is_done(end))
        pipe_close(end->pipe, stream_close);
}

static void on_answered(struct link_call *call, int fd)
{
    static const struct stream_events events = {on_data, on_ended, .drained = on_drained};
    struct pipe *pipe = OWNER(call, struct pipe, call);
    if (fd < 0) {
        pipe_close(pipe, stream_reset);
        return;
    }

    int fds[] = {take_fd(&pipe->accepted), fd};
    for (size_t i = 0; i < 2; i++) {
        pipe->ends[i] = (struct end){pipe, stream_open(fds[i], STREAM_CLIENT), &pipe->ends[!i]};
        stream_hand_to(pipe->ends[i].stream, &events, &pipe->ends[i]);
    }
    timer_set(&pipe->silence, relay_limits()->silence_timeout);
}

static void on_accepted(struct listener *listener, int fd)
{
    struct pipe *pipe = NEW(struct pipe);
    pipe->accepted = fd;
    pipe->call.answered = on_answered;
    list_append(&inbound.pipes, &pipe->node);
    timer_init(&pipe->silence, on_silence, pipe);
    timer_set(&pipe->silence, relay_limits()->head_timeout);
    if (!link_dial(&pipe->call, OWNER(listener, struct port, listener)->inside))
        pipe_close(pipe, stream_reset);
}

static bool has_room(void)
{
    return inbound.pipes.count < relay_connection_limit() && !relay_is_out_of_memory() &&
           link_can_dial();
}

void inbound_listen(struct descriptors *sockets, const uint16_t *inside)
{
    static const struct listener_events events = {has_room, .accepted = on_accepted};
    for (size_t i = 0; i < MOST_DESCRIPTORS; i++) {
        listener_close(&inbound.ports[i].listener);
        if (i < sockets->count) {
            inbound.ports[i].inside = inside[i];
            listener_open(&inbound.ports[i].listener, take_fd(&sockets->items[i]), &events);
        }
    }
}

void inbound_close(void)
{
    inbound_listen(&(struct descriptors){.count = 0}, NULL);
    LIST_EACH (struct pipe, pipe, &inbound.pipes, node)
        pipe_close(pipe, stream_reset);
}
