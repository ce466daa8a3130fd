#include "proxy/loader/call.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/platform.h"
#include "ca/openssl.h"
#include "proxy/net/lookup.h"
#include "proxy/net/tls.h"
#include "proxy/policy/addresses.h"

#define ADDRESS_PATIENCE SECONDS(3) /* while another is left to try */

void call_end(struct call *call)
{
    SSL_free(call->ssl);
    call->ssl = NULL;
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
    AUTO_FD fd = platform_socket(peer.ss_family, SOCK_STREAM, NONBLOCKING);
    int result = 0;
    if (fd < 0 || (connect(fd, (struct sockaddr *)&peer, size) != 0 && errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof result}) != 0)
        return -1;
    errno = result;
    return result ? -1 : take_fd(&fd);
}

bool call_dial(struct call *call, const struct config *config, const struct host *host,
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

bool call_send(struct call *call, struct bytes data, struct error *error)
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

bool call_receive(struct call *call, struct buf *into, struct error *error)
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

void call_secure(struct call *call, const struct roots *roots, const struct host *host)
{
    SSL_CTX *context = tls_client_context(buf_view(&roots->index));
    call->ssl = tls_connect(context, host, false);
    SSL_CTX_free(context);
    if (!SSL_set_fd(call->ssl, call->fd))
        must(NULL);
}
