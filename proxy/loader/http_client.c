#include "proxy/loader/http_client.h"

#include "proxy/http/h1.h"
#include "proxy/loader/call.h"
#include "proxy/policy/addresses.h"
#include "proxy/relay/parent.h"

#define USUAL_TIME_LIMIT SECONDS(30)
#define LARGEST_ANSWER   (256 * KIB)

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
        if (step == H1_MORE && !call_receive(call, &input, error))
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
    return (call_dial(call, route->config, &route->config->upstream.proxy, error) &&
            call_send(call, buf_view(&request), error) && receive(call, &status, NULL, error) &&
            (status < 300 || fail(error, "it answered %u", status))) ||
           fail_in(error, "the parent proxy");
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
                                                    : call_dial(&call, route->config, host, error)))
        return false;
    if (request->url.secure)
        call_secure(&call, route->roots, host);

    AUTO_BUF text = GUARDED_BUF;
    write_request(request, &text);
    return call_send(&call, buf_view(&text), error) && receive(&call, status, answer, error);
}

struct token_route token_route(const struct config *config, const struct roots *roots,
                               const struct key *proxy_auth)
{
    return (struct token_route){{post}, config, roots, proxy_auth};
}
