/* This runs in the supervisor, which parses nobody's bytes: a request is only compared with two
 * fixed beginnings. */
#include "proxy/supervisor/metrics_listener.h"

#include <fcntl.h>

#include "proxy/net/listener.h"
#include "proxy/net/stream.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/metrics.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/worker_pool.h"

#define PATIENCE SECONDS(10)

enum { MOST_CONNECTIONS = 32 };

struct connection {
    struct node node;
    struct stream *stream;
    struct timer deadline;
    bool is_answered;
};

static struct {
    struct listener listener;
    struct address configured;
    struct list connections;
} server;

static void stop_worker(void *owner)
{
    struct connection *connection = owner;
    stream_close(connection->stream);
    timer_stop(&connection->deadline);
    list_remove(&connection->node);
    loop_free_later(connection);
}

static bool asks_for(struct bytes request, const char *path)
{
    return bytes_skip(&request, "GET ") && bytes_skip(&request, path) &&
           is_one_of(bytes_peek(request, 0), " ?");
}

static const char *answer(struct bytes request, struct buf *body)
{
    if (asks_for(request, "/metrics")) {
        metrics_print(sandboxes_count(), body);
        return "200 OK";
    }
    if (!asks_for(request, "/healthz")) {
        buf_add_text(body, "There are /metrics and /healthz.\n");
        return "404 Not Found";
    }
    bool is_well = supervisor.is_serving && !supervisor.stopping && worker_pool_is_complete();
    buf_add_text(body, is_well ? "ok\n" : "not serving\n");
    return is_well ? "200 OK" : "503 Service Unavailable";
}

static size_t on_data(void *owner, struct bytes data)
{
    struct connection *connection = owner;
    AUTO_BUF body = {0};
    if (connection->is_answered)
        return data.len;
    if (data.len < strlen("GET /metrics "))
        return 0;

    const char *status = answer(data, &body);
    struct buf *out = stream_output(connection->stream);
    buf_printf(out,
               "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
               "Content-Length: %zu\r\nConnection: close\r\n\r\n",
               status, buf_len(&body));
    buf_add(out, buf_view(&body));
    stream_shut(connection->stream, STREAM_CLOSED);
    connection->is_answered = true;
    return data.len;
}

static void on_ended(void *owner, enum stream_end how)
{
    struct connection *connection = owner;
    if (how == STREAM_CUT || stream_is_flushed(connection->stream))
        stop_worker(connection);
}

/* The oldest gives way, so that idle connections cannot make a health check fail. */
static void on_connection(UNUSED struct listener *listener, int fd)
{
    static const struct stream_events events = {on_data, on_ended, .drained = stop_worker};
    if (server.connections.count == MOST_CONNECTIONS)
        stop_worker(OWNER(server.connections.first, struct connection, node));

    struct connection *connection = NEW(struct connection);
    connection->stream = stream_open(fd, STREAM_CLIENT);
    stream_hand_to(connection->stream, &events, connection);
    timer_init(&connection->deadline, stop_worker, connection);
    timer_set(&connection->deadline, PATIENCE);
    list_append(&server.connections, &connection->node);
}

bool metrics_listener_bind(const struct config *config, int *fd, struct error *error)
{
    const struct address *wanted = config->metrics;
    bool is_bound = wanted && server.listener.events &&
                    (address_equal(wanted, &server.configured) ||
                     address_equal(wanted, &server.listener.address));
    *fd = is_bound ? fcntl(server.listener.fd, F_DUPFD_CLOEXEC, 0)
          : wanted ? handover_listen(wanted)
                   : -1;
    return !wanted || *fd >= 0 ||
           fail_errno(error, "cannot listen on %s, which `metrics` in egress.yaml names",
                      address_format(wanted).text);
}

void metrics_listener_serve(const struct config *config, int fd)
{
    static const struct listener_events events = {.accepted = on_connection};
    listener_close(&server.listener);
    if (fd < 0)
        return;
    server.configured = *config->metrics;
    listener_open(&server.listener, fd, &events);
}

void metrics_listener_offer(struct handover *handover)
{
    if (server.listener.events)
        handover_offer(handover, server.listener.fd, &server.configured);
}

void metrics_listener_close(void)
{
    listener_close(&server.listener);
    LIST_EACH (struct connection, connection, &server.connections, node)
        stop_worker(connection);
    metrics_end();
}

void metrics_listener_describe(cJSON *status)
{
    json_add_text(status, "metrics",
                  server.listener.events ? address_format(&server.listener.address).text : NULL);
}
