/* The load generator. It checks every byte that comes back, and prints its figures as JSON.
 *
 *     load ip=IP port=N ca=FILE token=FILE hosts=NAME,... work=PATH|mixed requests=N first=N
 *          connections=N streams=N per_connection=N h2=PERCENT tunnel=0|1 hold=0|1
 *
 * It dials loopback only. With `tunnel` it says CONNECT first. With `hold` it prints once every
 * response has begun, and stays until it is killed. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/strvec.h"
#include "bench/load_request.h"
#include "proxy/net/dial.h"

#define PATIENCE SECONDS(30)

enum { MOST_OPENING = 64 }; /* handshakes at once, so that no listener's queue overflows */

struct user {
    struct talk talk;
    struct stream *tunnel;
    const char *host;
    struct buf token;
    bool offers_h2, has_answer, is_leaving;
    uint64_t left; /* requests that it may still begin */
    size_t open;
    struct task proceed;
};

struct request {
    struct call call;
    struct load_request load_request;
    uint64_t started;
};

static struct {
    SSL_CTX *tls;
    struct address proxy;
    struct strvec hosts;
    const char *work, *token_file;
    uint64_t requests, first, connections, streams, per_connection, h2_percent;
    bool tunnels, holds;

    uint64_t promised, begun, done, dialled, users, opening;
    uint64_t started, *times;
    struct timer silence;
} load;

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct request *request_of(struct call *call)
{
    return OWNER(call, struct request, call);
}

static struct user *user_of(struct talk *talk)
{
    return OWNER(talk, struct user, talk);
}

static _Noreturn void give_up_on(const struct request *request, const char *problem)
{
    log_line("%s: %s", request->load_request.path, problem);
    log_fatal("a response was wrong");
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void count(const struct request *request)
{
    load.times[load.done++] = nanoseconds() - request->started;
    if (load.done < load.requests)
        return;
    qsort(load.times, load.done, sizeof *load.times, compare_times);
    printf("{\"requests\": %" PRIu64 ", \"connections\": %" PRIu64 ", \"p50_ns\": %" PRIu64
           ", \"p99_ns\": %" PRIu64 ", \"whole_ns\": %" PRIu64 "}\n",
           load.done, load.dialled, load.times[load.done / 2], load.times[load.done * 99 / 100],
           nanoseconds() - load.started);
    fflush(stdout);
    timer_stop(&load.silence);
}

/* A server has to have named its limit before it is sent more than one stream. */
static void proceed(void *owner)
{
    struct user *user = owner;
    size_t most = user->talk.h2 && user->has_answer ? (size_t)load.streams : 1;
    if (user->is_leaving || (user->left == 0 && user->open == 0)) {
        user->is_leaving = true;
        talk_close(&user->talk);
        return;
    }
    for (; user->left && user->open < most; user->left--, user->open++) {
        struct request *request = NEW(struct request);
        request->load_request =
            load_request_for(load.work, load.first + load.begun++, buf_string(&user->token),
                             user->left == 1 && user->open == 0);
        request->started = nanoseconds();
        call_open(&user->talk, &request->call);
        load_request_send(&request->load_request, user->host, &request->call);
    }
}

static void add_users(void);

static void on_head(struct call *call, const struct head *head)
{
    struct request *request = request_of(call);
    struct user *user = user_of(call->talk);
    load_request_check_head(&request->load_request, head);
    if (request->load_request.is_wrong)
        give_up_on(request, status_reason(head->status));

    load.opening -= !user->has_answer;
    user->has_answer = true;
    user->is_leaving = request->load_request.is_abandoned;
    if (load.holds || user->is_leaving)
        count(request);
    task_schedule(&user->proceed);
    add_users();
}

static void on_data(struct call *call, struct bytes data)
{
    if (load.done < load.requests)
        timer_set(&load.silence, PATIENCE);
    load_request_check_data(&request_of(call)->load_request, data);
}

static void on_end(struct call *call)
{
    if (!load_request_is_done(&request_of(call)->load_request))
        give_up_on(request_of(call), "its body differs");
    count(request_of(call));
}

static void on_drained(UNUSED struct call *call)
{
}

static void on_closed(struct call *call)
{
    struct user *user = user_of(call->talk);
    if (!call->has_received && !user->is_leaving)
        give_up_on(request_of(call), "it was cut");
    user->open--;
    task_schedule(&user->proceed);
    loop_free_later(request_of(call));
}

static void on_secured(struct talk *talk)
{
    task_schedule(&user_of(talk)->proceed);
}

static void on_ended(struct talk *talk)
{
    struct user *user = user_of(talk);
    if (user->left)
        log_fatal("a connection was closed early");
    task_cancel(&user->proceed);
    buf_free(&user->token);
    loop_free_later(user);
    load.users--;
    add_users();
    if (load.users == 0)
        loop_stop();
}

static void secure(struct user *user)
{
    static const struct talk_events events = {NULL,   on_secured, on_head,   on_data,
                                              on_end, on_drained, on_closed, on_ended};
    struct bytes protocol = user->offers_h2 ? BYTES("\2h2") : BYTES("\10http/1.1");
    SSL *ssl = must(SSL_new(load.tls));
    if (!SSL_set_tlsext_host_name(ssl, user->host) || !SSL_set1_host(ssl, user->host) ||
        SSL_set_alpn_protos(ssl, (const unsigned char *)protocol.ptr, (unsigned)protocol.len) != 0)
        must(NULL);
    SSL_set_connect_state(ssl);
    talk_begin(&user->talk, user->tunnel, ssl, &events);
}

static size_t on_tunnel_answer(void *user, struct bytes data)
{
    if (!bytes_ends(data, "\r\n\r\n"))
        return 0;
    if (!bytes_starts(data, "HTTP/1.1 200"))
        log_fatal("CONNECT was refused");
    secure(user);
    return data.len;
}

static void on_tunnel_closed(UNUSED void *user, UNUSED enum stream_end how)
{
    log_fatal("CONNECT got no answer");
}

static void on_dialled(void *owner, int fd, int error)
{
    static const struct stream_events events = {on_tunnel_answer, .ended = on_tunnel_closed};
    struct user *user = owner;
    if (fd < 0)
        log_fatal(strerror(error));
    user->tunnel = stream_open(fd, STREAM_CLIENT);
    if (!load.tunnels) {
        secure(user);
        return;
    }
    stream_hand_to(user->tunnel, &events, user);
    buf_printf(stream_output(user->tunnel), "CONNECT %s:443 HTTP/1.1\r\nHost: %s:443\r\n\r\n",
               user->host, user->host);
}

/* The token is read anew for each connection, as it may have been rotated. */
static void add_users(void)
{
    struct error error;
    while (load.users < load.connections && load.promised < load.requests &&
           load.opening < MOST_OPENING) {
        struct user *user = NEW(struct user);
        uint64_t unpromised = load.requests - load.promised;
        user->left = unpromised < load.per_connection ? unpromised : load.per_connection;
        user->host = load.hosts.items[load.dialled % load.hosts.count];
        user->offers_h2 = load.dialled / load.hosts.count % 100 < load.h2_percent;
        user->proceed = TASK(proceed, user);
        if (!file_read(load.token_file, KIB, &user->token, &error))
            log_fatal(error.text);

        load.promised += user->left;
        load.users++;
        load.dialled++;
        load.opening++;
        dial_start(&(struct addresses){{load.proxy}, 1}, on_dialled, user);
    }
}

static void on_silence(UNUSED void *owner)
{
    log_fatal("nothing has come for 30 s");
}

static void read_options(char **argv)
{
    if (!address_parse(bytes_of(option_text(argv, "ip", "127.0.0.1")), &load.proxy) ||
        !address_is_loopback(&load.proxy))
        log_fatal("ip= has to be an address of loopback");
    load.proxy.port = (uint16_t)option_number(argv, "port", 0);
    strvec_add_split(&load.hosts, bytes_of(option_text(argv, "hosts", "api.acme.test")));
    load.work = option_text(argv, "work", "/echo");
    load.token_file = option_text(argv, "token", "");
    load.requests = option_number(argv, "requests", 1);
    load.first = option_number(argv, "first", 0);
    load.connections = option_number(argv, "connections", 1);
    load.streams = option_number(argv, "streams", 1);
    load.per_connection = option_number(argv, "per_connection",
                                        (load.requests + load.connections - 1) / load.connections);
    load.h2_percent = option_number(argv, "h2", 0);
    load.tunnels = option_number(argv, "tunnel", 0);
    load.holds = option_number(argv, "hold", 0);
}

int main(UNUSED int argc, char **argv)
{
    core_init();
    platform_allow_many_descriptors();
    loop_begin();
    read_options(argv);
    load.times = reallocate(NULL, load.requests, sizeof *load.times);
    load.tls = talk_context(TLS_client_method());
    SSL_CTX_set_verify(load.tls, SSL_VERIFY_PEER, NULL);
    if (!SSL_CTX_load_verify_file(load.tls, option_text(argv, "ca", "")))
        log_fatal("cannot read the CA");

    timer_init(&load.silence, on_silence, NULL);
    timer_set(&load.silence, PATIENCE);
    load.started = nanoseconds();
    add_users();
    loop_run();
    return load.done != load.requests;
}
