/* The provider of the benchmark and the soak. It prints its address, and refuses any request that
 * lacks a real key.
 *
 *     upstream certificate=FILE private=FILE keys=KEY,... protocol=h2|http/1.1
 *
 * /echo     the request's body           /events/N  N events, one every 2 ms
 * /bytes/N  that much sample text        /idle      one event, and then silence
 * /leak     the request's Authorization  /turn      turn.h's answer, an event every 2 ms
 * /json/N   that much sample JSON        /turn/at-once  the same without a pause
 * /gzip/N   sample text, compressed      /echo/close    with `Connection: close` */
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/log.h"
#include "base/platform.h"
#include "base/strvec.h"
#include "bench/talk.h"
#include "bench/turn.h"
#include "proxy/net/listener.h"
#include "proxy/net/sockets.h"

enum { EVENT_INTERVAL = 2 };

struct answer {
    struct call call;
    enum { REFUSED, WITH_BODY, WITH_BYTES, WITH_EVENTS, WITH_SILENCE, WITH_TURN } kind;
    struct buf body;
    bool echoes, closes;
    struct bytes (*text)(uint64_t offset, size_t most);
    uint64_t sent, size;
    struct timer next_event;
};

static struct {
    SSL_CTX *tls;
    struct strvec keys;
    const char *protocol;
    struct buf gzip;
    uint64_t gzip_holds;
} upstream;

static struct answer *answer_of(struct call *call)
{
    return OWNER(call, struct answer, call);
}

static void send_turns_event(struct answer *answer)
{
    struct bytes rest = bytes_from(turn_response(), (size_t)answer->sent);
    size_t size = (size_t)(strstr(rest.ptr, "\n\n") + 2 - rest.ptr);
    call_send_data(&answer->call, bytes_first(rest, size));
    answer->sent += size;
    if (size < rest.len)
        timer_set(&answer->next_event, EVENT_INTERVAL);
    else
        call_send_end(&answer->call);
}

static void send_event(void *owner)
{
    struct answer *answer = owner;
    if (answer->kind == WITH_TURN) {
        send_turns_event(answer);
        return;
    }
    for (uint64_t end = answer->sent + EVENT_SIZE; answer->sent < end;) {
        struct bytes text = sample_text(answer->sent, (size_t)(end - answer->sent));
        call_send_data(&answer->call, text);
        answer->sent += text.len;
    }
    if (answer->kind == WITH_EVENTS && answer->sent < answer->size)
        timer_set(&answer->next_event, EVENT_INTERVAL);
    else if (answer->kind == WITH_EVENTS)
        call_send_end(&answer->call);
}

static void send_bytes(struct call *call)
{
    struct answer *answer = answer_of(call);
    if (answer->kind != WITH_BYTES || call->has_sent)
        return;
    for (bool has_room = true; has_room && answer->sent < answer->size;) {
        struct bytes text = answer->text(answer->sent, (size_t)(answer->size - answer->sent));
        answer->sent += text.len;
        has_room = call_send_data(call, text);
    }
    if (answer->sent == answer->size)
        call_send_end(call);
}

static struct bytes compressed_text(uint64_t offset, size_t most)
{
    return bytes_first(bytes_from(buf_view(&upstream.gzip), offset), size_min(most, 256 * KIB));
}

static size_t compress_once(uint64_t size)
{
    z_stream zlib = {0};
    if (upstream.gzip_holds == size)
        return buf_len(&upstream.gzip);
    buf_clear(&upstream.gzip);
    deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    for (upstream.gzip_holds = 0; upstream.gzip_holds < size;) {
        struct bytes text = sample_text(upstream.gzip_holds, size - upstream.gzip_holds);
        upstream.gzip_holds += text.len;
        zlib.next_in = (Bytef *)text.ptr;
        zlib.avail_in = (uInt)text.len;
        zlib.next_out = (Bytef *)buf_reserve(&upstream.gzip, zlib.avail_out = MIB);
        deflate(&zlib, upstream.gzip_holds == size ? Z_FINISH : Z_NO_FLUSH);
        buf_commit(&upstream.gzip, MIB - zlib.avail_out);
    }
    deflateEnd(&zlib);
    return buf_len(&upstream.gzip);
}

static struct call *on_opened(void)
{
    struct answer *answer = NEW(struct answer);
    timer_init(&answer->next_event, send_event, answer);
    return &answer->call;
}

static void on_head(struct call *call, const struct head *head)
{
    struct answer *answer = answer_of(call);
    const struct field *field = fields_find(&head->fields, FIELD_AUTHORIZATION);
    struct bytes key = field ? field->value : NO_BYTES, path = head->target;
    if (!bytes_skip(&key, "Bearer ") || !strv_has(strvec_items(&upstream.keys), key))
        return;

    answer->echoes = bytes_starts(path, "/echo");
    answer->closes = bytes_starts(path, "/echo/close");
    if (bytes_starts(path, "/leak"))
        buf_add(&answer->body, key);
    else if (bytes_skip(&path, "/turn/at-once"))
        buf_add(&answer->body, turn_response());
    answer->text = bytes_skip(&path, "/bytes/")  ? sample_text
                   : bytes_skip(&path, "/json/") ? sample_json
                   : bytes_skip(&path, "/gzip/") ? compressed_text
                                                 : NULL;
    answer->kind = answer->text                    ? WITH_BYTES
                   : bytes_skip(&path, "/events/") ? WITH_EVENTS
                   : bytes_starts(path, "/idle")   ? WITH_SILENCE
                   : bytes_starts(path, "/turn")   ? WITH_TURN
                                                   : WITH_BODY;
    if (bytes_to_number(bytes_cut(&path, '/'), 10, INT64_MAX / EVENT_SIZE, &answer->size) &&
        answer->kind == WITH_EVENTS)
        answer->size *= EVENT_SIZE;
    if (answer->text == compressed_text)
        answer->size = compress_once(answer->size);
}

static void on_data(struct call *call, struct bytes data)
{
    if (answer_of(call)->echoes)
        buf_add(&answer_of(call)->body, data);
}

static void on_end(struct call *call)
{
    struct answer *answer = answer_of(call);
    bool streams = answer->kind >= WITH_EVENTS;
    struct field fields[] = {
        {.name = BYTES("Content-Type"),
         bytes_of(streams ? "text/event-stream" : "application/json")},
        {.name = BYTES("Date"), BYTES("Thu, 01 Jan 2026 00:00:00 GMT")},
        {.name = BYTES("X-Request-Id"), BYTES("req_0123456789abcdef01234567")},
        {.name = BYTES("Content-Length"), NO_BYTES, FIELD_CONTENT_LENGTH},
        {.name = BYTES("Content-Encoding"), BYTES("gzip"), FIELD_CONTENT_ENCODING},
    };
    call->framing.is_last = answer->closes;
    unsigned status = answer->kind == REFUSED ? 403 : 200;
    call_send_head(
        call, &(struct head){
                  .status = status,
                  .reason = bytes_of(status_reason(status)),
                  .fields = {fields, COUNT(fields) - streams - (answer->text != compressed_text)},
                  .body = streams ? BODY_STREAMED : BODY_SIZED,
                  .has_length = !streams,
                  .length = answer->kind == WITH_BYTES ? answer->size : buf_len(&answer->body),
              });
    if (streams) {
        send_event(answer);
    } else if (answer->kind == WITH_BYTES) {
        send_bytes(call);
    } else {
        call_send_data(call, buf_view(&answer->body));
        call_send_end(call);
    }
}

static void on_closed(struct call *call)
{
    timer_stop(&answer_of(call)->next_event);
    buf_free(&answer_of(call)->body);
    loop_free_later(answer_of(call));
}

static void on_ended(struct talk *talk)
{
    loop_free_later(talk);
}

static void on_client(UNUSED struct listener *listener, int fd)
{
    static const struct talk_events events = {on_opened, NULL,       on_head,   on_data,
                                              on_end,    send_bytes, on_closed, on_ended};
    SSL *ssl = must(SSL_new(upstream.tls));
    SSL_set_accept_state(ssl);
    talk_begin(NEW(struct talk), stream_open(fd, STREAM_CLIENT), ssl, &events);
}

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           UNUSED const unsigned char *offer, UNUSED unsigned offer_length,
                           UNUSED void *unused)
{
    *chosen = (const unsigned char *)upstream.protocol;
    *length = (unsigned char)strlen(upstream.protocol);
    return SSL_TLSEXT_ERR_OK;
}

int main(UNUSED int argc, char **argv)
{
    static const struct listener_events events = {.accepted = on_client};
    static struct listener listener;
    core_init();
    platform_allow_many_descriptors();
    loop_begin();

    strvec_add_split(&upstream.keys, bytes_of(option_text(argv, "keys", "")));
    upstream.protocol = option_text(argv, "protocol", "http/1.1");
    upstream.tls = talk_context(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(upstream.tls, choose_protocol, NULL);
    if (!SSL_CTX_use_certificate_chain_file(upstream.tls, option_text(argv, "certificate", "")) ||
        !SSL_CTX_use_PrivateKey_file(upstream.tls, option_text(argv, "private", ""),
                                     SSL_FILETYPE_PEM))
        log_fatal("cannot read the certificate and its key");

    struct address any_port = address_loopback(0);
    listener_open(&listener, socket_listen(&any_port), &events);
    puts(address_format(&listener.address).text);
    fflush(stdout);
    loop_run();
    return 0;
}
