#include "bench/talk.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/strvec.h"
#include "proxy/net/tls.h"
#include "proxy/relay/h2_side.h"

#define HEAD_LIMIT  (64 * KIB)
#define SAMPLE_SIZE (256 * KIB)

SSL_CTX *talk_context(const SSL_METHOD *method)
{
    SSL_CTX *context = must(SSL_CTX_new(method));
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    if (!SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set1_groups_list(context, "X25519:P-256") ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"))
        log_fatal("this OpenSSL lacks TLS 1.3");
    return context;
}

static void finish(struct call *call)
{
    if (call->talk->h2 || !call->has_sent || !call->has_received)
        return;
    call->talk->current = NULL;
    call->talk->events->closed(call);
}

static void receive_end(struct call *call)
{
    call->talk->events->end(call);
    call->has_received = true;
    finish(call);
}

static struct call *open_for_client(struct talk *talk)
{
    struct call *call = talk->events->opened();
    call->talk = talk;
    return call;
}

static size_t on_data(void *owner, struct bytes data)
{
    struct talk *talk = owner;
    struct bytes rest = data;
    struct h1_event event;
    if (talk->h2) {
        h2_receive(talk->h2, data);
        return data.len;
    }
    for (enum h1_step step; (step = h1_parse(&talk->parser, &rest, &event)) != H1_MORE;) {
        if (step == H1_HEAD && talk->events->opened)
            talk->current = open_for_client(talk);
        if (step == H1_FLAW || !talk->current)
            log_fatal("the peer's HTTP/1.1 is malformed");
        if (step == H1_HEAD)
            talk->events->head(talk->current, &event.head);
        else if (step == H1_DATA)
            talk->events->data(talk->current, event.data);
        else
            receive_end(talk->current);
    }
    return data.len - rest.len;
}

static struct call *call_of(struct h2_stream *stream)
{
    return OWNER(stream, struct call, stream);
}

static struct h2_stream *on_h2_opened(void *talk)
{
    return &open_for_client(talk)->stream;
}

static void on_h2_head(struct h2_stream *stream, const struct head *head)
{
    call_of(stream)->talk->events->head(call_of(stream), head);
}

static void on_h2_flawed(UNUSED struct h2_stream *stream, struct flaw flaw)
{
    log_fatal(flaw.what);
}

static bool on_h2_data(struct h2_stream *stream, struct bytes data)
{
    call_of(stream)->talk->events->data(call_of(stream), data);
    return true;
}

static void on_h2_end(struct h2_stream *stream, UNUSED const struct fields *trailers)
{
    receive_end(call_of(stream));
}

static void on_h2_drained(struct h2_stream *stream)
{
    call_of(stream)->talk->events->drained(call_of(stream));
}

static void on_h2_closed(struct h2_stream *stream, UNUSED enum h2_closing how)
{
    call_of(stream)->talk->events->closed(call_of(stream));
}

static void on_h2_output(void *owner)
{
    task_schedule(&((struct talk *)owner)->pump);
}

static void pump(void *owner)
{
    struct talk *talk = owner;
    h2_pump(talk->h2, talk->stream);
}

static void on_secured(void *owner)
{
    static const struct h2_events events = {on_h2_opened, on_h2_head,  on_h2_flawed,
                                            on_h2_data,   on_h2_end,   on_h2_drained,
                                            on_h2_closed, on_h2_output};
    struct talk *talk = owner;
    if (tls_chose_h2(stream_tls(talk->stream)))
        talk->h2 = h2_new(talk->events->opened, HEAD_LIMIT, &events, talk);
    if (talk->events->secured)
        talk->events->secured(talk);
}

static void on_drained(void *owner)
{
    struct talk *talk = owner;
    if (talk->h2)
        on_h2_output(talk);
    else if (talk->current)
        talk->events->drained(talk->current);
}

static void on_ended(void *talk, UNUSED enum stream_end how)
{
    talk_close(talk);
}

void talk_begin(struct talk *talk, struct stream *stream, SSL *ssl,
                const struct talk_events *events)
{
    static const struct stream_events stream_events = {on_data, on_ended, on_drained, on_secured};
    *talk = (struct talk){events, stream, .pump = TASK(pump, talk),
                          .parser = {HEAD_LIMIT, .reads_responses = !events->opened}};
    stream_hand_to(stream, &stream_events, talk);
    stream_start_tls(stream, ssl);
}

void talk_close(struct talk *talk)
{
    stream_shut(talk->stream, STREAM_CLOSED);
    stream_close(talk->stream);
    talk->stream = NULL;
    if (talk->h2)
        h2_free(talk->h2);
    if (talk->current)
        talk->events->closed(talk->current);
    task_cancel(&talk->pump);
    talk->events->ended(talk);
}

void call_open(struct talk *talk, struct call *call)
{
    call->talk = talk;
    if (talk->h2)
        h2_open_stream(talk->h2, &call->stream);
    else
        talk->current = call;
}

void call_send_head(struct call *call, const struct head *head)
{
    call->framing.chunked = head->body == BODY_STREAMED;
    if (call->talk->h2)
        h2_send_head(&call->stream, head);
    else
        (head->status ? h1_write_response : h1_write_request)(head, call->framing,
                                                              stream_output(call->talk->stream));
}

bool call_send_data(struct call *call, struct bytes data)
{
    if (call->talk->h2)
        return h2_send_data(&call->stream, data);
    h1_write_data(data, call->framing, stream_output(call->talk->stream));
    return !stream_is_congested(call->talk->stream);
}

void call_send_end(struct call *call)
{
    if (call->talk->h2)
        h2_send_end(&call->stream, &(struct fields){0});
    else
        h1_write_end(&(struct fields){0}, call->framing, stream_output(call->talk->stream));
    call->has_sent = true;
    finish(call);
}

static struct bytes part_of(const struct buf *text, uint64_t offset, size_t most)
{
    return bytes_first(bytes_from(bytes_first(buf_view(text), SAMPLE_SIZE), offset % SAMPLE_SIZE),
                       most);
}

struct bytes sample_text(uint64_t offset, size_t most)
{
    static const char *const words[] = {
        "the ",       "task ",   "asks ",       "for ",    "a ",      "function ",
        "that ",      "checks ", "disk ",       "usage, ", "and ",    "skips ",
        "Results ",   "2048 ",   "JSON ",       "risk-",   "return ", "of ",
        "tokens.\\n", "\"id\":", "\"delta\":{", "},",      "index ",  "keys "};
    static struct buf text;
    for (uint32_t state = 1; buf_len(&text) < SAMPLE_SIZE;) {
        state = state * 1664525 + 1013904223;
        buf_add_text(&text, words[(state >> 16) % COUNT(words)]);
    }
    return part_of(&text, offset, most);
}

struct bytes sample_json(uint64_t offset, size_t most)
{
    static struct buf text;
    for (uint32_t state = 1; buf_len(&text) < SAMPLE_SIZE;) {
        state = state * 1664525 + 1013904223;
        buf_printf(&text, "{\"label\":\"sk-or-v1-%03x...%03x\",\"n\":%u},", state >> 20,
                   state >> 8 & 0xfff, state >> 24);
    }
    return part_of(&text, offset, most);
}

const char *option_text(char **argv, const char *name, const char *usual)
{
    const char *value = strv_value((strv)argv, name);
    return value ? value : usual;
}

uint64_t option_number(char **argv, const char *name, uint64_t usual)
{
    const char *value = option_text(argv, name, NULL);
    return value ? strtoull(value, NULL, 10) : usual;
}
