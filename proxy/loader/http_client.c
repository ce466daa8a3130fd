#include "proxy/loader/http_client.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "ca/openssl.h"
#include "proxy/http/h1.h"
#include "proxy/net/tls.h"
#include "proxy/policy/addresses.h"
#include "proxy/relay/lookups.h"
#include "proxy/relay/parent.h"

#define USUAL_TIME_LIMIT SECONDS(30)
#define ADDRESS_PATIENCE SECONDS(3) /* while another is left to try */
#define LARGEST_ANSWER   (256 * KIB)

struct call {
    int fd;
    SSL *ssl;
    millis deadline;
};

static void call_end(struct call *call)
{
    SSL_free(call->ssl);
    release_fd(&call->fd);
}

static bool await(int fd, short event, millis deadline)
{
    millis left = deadline - clock_steady();
    int ready =
        left > 0 ? poll(&(struct pollfd){fd, event, 0}, 1, (int)(left < HOURS(1) ? left : HOURS(1)))
                 : 0;
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 || errno == EINTR;
}

static int connect_to(const struct address *address, millis deadline)
{
    struct sockaddr_storage peer;
    socklen_t size = address_to_socket(address, &peer);
    AUTO_FD fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result = 0;
    if (fd < 0 || (connect(fd, (struct sockaddr *)&peer, size) != 0 && errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof result}) != 0)
        return -1;
    errno = result;
    return result ? -1 : take_fd(&fd);
}

static bool dial(struct call *call, const struct config *config, const struct host *host,
                 struct error *error)
{
    struct lookup lookup = {0};
    struct addresses *found = &lookup.addresses;
    bool is_pinned = addresses_pinned(config, host, &found->items[0]);
    if (is_pinned)
        found->count = 1;
    else
        lookup_resolve(host->name, &lookup);
    if (found->count == 0)
        return fail(error, "cannot resolve %s: %s", host->name, lookup.problem);

    for (size_t i = 0; i < found->count && call->fd < 0; i++) {
        found->items[i].port = is_pinned ? found->items[i].port : host->port;
        call->fd =
            connect_to(&found->items[i],
                       clock_sooner(call->deadline,
                                    i + 1 < found->count ? clock_steady() + ADDRESS_PATIENCE : 0));
    }
    return call->fd >= 0 || fail_errno(error, "cannot connect to %s", host_format(host).text);
}

/* After a call that did nothing: waits until it is worth making again. */
static bool may_retry(struct call *call, int result, short event, struct error *error)
{
    int cause = call->ssl ? SSL_get_error(call->ssl, result) : SSL_ERROR_SYSCALL;
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE)
        event = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    else if (cause == SSL_ERROR_SSL && tls_certificate_problem(call->ssl))
        return fail(error, "its certificate is not trusted: %s; see upstream.ca_file",
                    tls_certificate_problem(call->ssl));
    else if (cause == SSL_ERROR_SSL)
        return fail(error, "TLS failed: %s", openssl_reason());
    else if (result == 0 || call->ssl || errno != EAGAIN)
        return fail(error, "it closed the connection");
    return await(call->fd, event, call->deadline) || fail(error, "it did not answer in time");
}

static bool send_all(struct call *call, struct bytes data, struct error *error)
{
    while (data.len) {
        int count = call->ssl ? SSL_write(call->ssl, data.ptr, (int)data.len)
                              : (int)send(call->fd, data.ptr, data.len, 0);
        if (count > 0)
            bytes_take(&data, (size_t)count);
        else if (!may_retry(call, count, POLLOUT, error))
            return false;
    }
    return true;
}

static bool receive_some(struct call *call, struct buf *into, struct error *error)
{
    enum { STEP = 4096 };
    for (char *room = buf_reserve(into, STEP);;) {
        int count =
            call->ssl ? SSL_read(call->ssl, room, STEP) : (int)recv(call->fd, room, STEP, 0);
        if (count > 0) {
            buf_commit(into, (size_t)count);
            return true;
        }
        if (!may_retry(call, count, POLLIN, error))
            return false;
    }
}

/* With a NULL `body`, reads just the head. A body that is cut short will not parse as JSON. */
static bool receive(struct call *call, unsigned *status, struct buf *body, struct error *error)
{
    struct h1_parser parser = {.head_limit = 64 * KIB, .reads_responses = true};
    struct h1_event event;
    AUTO_BUF input = GUARDED_BUF;
    for (size_t used = 0; buf_len(&input) < LARGEST_ANSWER;) {
        struct bytes rest = bytes_from(buf_view(&input), used);
        enum h1_step step = h1_parse(&parser, &rest, &event);
        used = buf_len(&input) - rest.len;

        if (step == H1_FLAW)
            return fail(error, "its answer is not valid HTTP: %s", event.flaw.what);
        if (step == H1_MORE && !receive_some(call, &input, error))
            return parser.state == H1_UNTIL_CLOSE;
        if (step == H1_HEAD)
            *status = event.head.status;
        if (step == H1_END || (step == H1_HEAD && !body && *status >= 200))
            return true;
        if (step == H1_DATA && body)
            buf_add(body, event.data);
    }
    return fail(error, "its answer is too large");
}

static bool pass_parent(struct call *call, const struct token_route *route, const struct host *host,
                        struct error *error)
{
    AUTO_BUF request = GUARDED_BUF;
    unsigned status = 0;
    parent_write_connect(route->config, route->proxy_auth->secret, host, &request);
    return (dial(call, route->config, &route->config->upstream.proxy, error) &&
            send_all(call, buf_view(&request), error) && receive(call, &status, NULL, error) &&
            (status < 300 || fail(error, "it answered %u", status))) ||
           fail_in(error, "the parent proxy");
}

/* The handshake comes with the first write. */
static void secure(struct call *call, const struct roots *roots, const struct host *host)
{
    SSL_CTX *context = tls_client_context(buf_view(&roots->index));
    call->ssl = tls_connect(context, host, false);
    SSL_CTX_free(context);
    if (!SSL_set_fd(call->ssl, call->fd))
        must(NULL);
}

static void write_request(const struct token_request *request, struct buf *out)
{
    buf_printf(out, "POST %s HTTP/1.1\r\nHost: %s\r\n", request->url.path,
               host_format_short(&request->url.host).text);
    if (buf_len(&request->authorization))
        buf_printf(out, "Authorization: %.*s\r\n", BYTES_ARG(buf_view(&request->authorization)));
    buf_printf(out,
               "User-Agent: hermes-egress/" VERSION "\r\nAccept: application/json\r\n"
               "Content-Type: application/%s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
               request->is_json ? "json" : "x-www-form-urlencoded", buf_len(&request->form));
    buf_add(out, buf_view(&request->form));
}

static bool post(const struct http_client *http_client, const struct token_request *request,
                 unsigned *status, struct buf *answer, struct error *error)
{
    const struct token_route *route = OWNER(http_client, struct token_route, http_client);
    const struct host *host = &request->url.host;
    CLEANUP(call_end)
    struct call call = {
        -1, NULL, clock_steady() + (request->time_limit ? request->time_limit : USUAL_TIME_LIMIT)};
    if (!(addresses_via_parent(route->config, host) ? pass_parent(&call, route, host, error)
                                                    : dial(&call, route->config, host, error)))
        return false;
    if (request->url.secure)
        secure(&call, route->roots, host);

    AUTO_BUF text = GUARDED_BUF;
    write_request(request, &text);
    return send_all(&call, buf_view(&text), error) && receive(&call, status, answer, error);
}

struct token_route token_route(const struct config *config, const struct roots *roots,
                               const struct key *proxy_auth)
{
    return (struct token_route){{post}, config, roots, proxy_auth};
}
