#include "bench/load_request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "bench/turn.h"

#define STALE_TOKEN "sk-or-v1-hegress0123456789abcdef0123456789abcdef"
#define KEY_PREFIX  "sk-or-v1-"

static struct load_request plain_load_request(const char *work, const char *token)
{
    struct load_request load_request = {.token = token, .status = 200};
    struct bytes path = bytes_of(work);
    snprintf(load_request.path, sizeof load_request.path, "%.*s", BYTES_ARG(path));
    if (bytes_starts(path, "/echo"))
        load_request.size = load_request.upload = KIB;
    if ((load_request.is_turn = bytes_starts(path, "/turn"))) {
        load_request.upload = turn_request().len;
        load_request.size = turn_response().len;
    }
    load_request.is_masked = bytes_starts(path, "/leak");
    bool has_events = bytes_skip(&path, "/events/");
    load_request.is_json = bytes_skip(&path, "/json/");
    if ((has_events || load_request.is_json || bytes_skip(&path, "/bytes/") ||
         bytes_skip(&path, "/gzip/")) &&
        bytes_to_number(path, 10, INT64_MAX / EVENT_SIZE, &load_request.size) && has_events)
        load_request.size *= EVENT_SIZE;
    return load_request;
}

struct load_request load_request_for(const char *work, uint64_t number, const char *token,
                                     bool may_abandon)
{
    if (!string_is(work, "mixed"))
        return plain_load_request(work, token);

    uint64_t chance = number * 0x9e3779b97f4a7c15 >> 24, kind = chance % 100, spread = chance / 100;
    bool abandons = may_abandon && kind < 30;
    struct load_request load_request = plain_load_request(abandons    ? "/idle"
                                                          : kind < 1  ? "/bytes/200000"
                                                          : kind < 3  ? "/events/3"
                                                          : kind < 8  ? "/leak"
                                                          : kind < 10 ? "/forbidden"
                                                          : kind < 20 ? "/bytes/0"
                                                                      : "/echo",
                                                          token);
    load_request.is_abandoned = abandons;

    if (load_request.upload)
        load_request.size = load_request.upload =
            1 + (size_t)spread % (kind == 99 ? 100 * KIB : 2 * KIB);
    if (string_is(load_request.path, "/forbidden")) {
        load_request.is_refused = true;
        load_request.status = kind % 2 ? 401 : 403;
        load_request.token = kind % 2 ? STALE_TOKEN : token;
    }

    size_t length = strlen(load_request.path);
    snprintf(load_request.path + length, sizeof load_request.path - length, "/%" PRIu64, number);
    return load_request;
}

void load_request_send(const struct load_request *load_request, const char *host, struct call *call)
{
    AUTO_STRING *authorization = string_format("Bearer %s", load_request->token);
    struct field fields[] = {
        {.name = BYTES("Host"), bytes_of(host), FIELD_HOST},
        {.name = BYTES("User-Agent"), BYTES("hermes-egress-load/1.0")},
        {.name = BYTES("Accept"), BYTES("application/json")},
        {.name = BYTES("Authorization"), bytes_of(authorization)},
        {.name = BYTES("Content-Type"), BYTES("application/json")},
        {.name = BYTES("Content-Length"), NO_BYTES, FIELD_CONTENT_LENGTH},
    };
    call_send_head(call, &(struct head){
                             .method = bytes_of(load_request->upload ? "POST" : "GET"),
                             .target = bytes_of(load_request->path),
                             .fields = {fields, COUNT(fields) - (load_request->upload ? 0 : 2)},
                             .body = load_request->upload ? BODY_SIZED : BODY_NONE,
                             .has_length = load_request->upload,
                             .length = load_request->upload,
                             .is_whole = !load_request->upload,
                         });
    call_send_data(call,
                   load_request->is_turn ? turn_request() : sample_text(0, load_request->upload));
    call_send_end(call);
}

void load_request_check_head(struct load_request *load_request, const struct head *head)
{
    load_request->is_wrong |= head->status != load_request->status;
    if (fields_find(&head->fields, FIELD_CONTENT_ENCODING))
        inflateInit2(load_request->gzip = NEW(z_stream), MAX_WBITS + 16);
}

static struct bytes expected(const struct load_request *load_request, size_t most)
{
    if (load_request->is_turn && load_request->received < load_request->size)
        return bytes_first(bytes_from(turn_response(), (size_t)load_request->received), most);
    if (load_request->is_json)
        return sample_json(load_request->received, most);
    return load_request->is_masked ? bytes_first(bytes_from(BYTES(KEY_PREFIX "*"),
                                                            size_min((size_t)load_request->received,
                                                                     strlen(KEY_PREFIX))),
                                                 most)
                                   : sample_text(load_request->received, most);
}

static void check_text(struct load_request *load_request, struct bytes data)
{
    while (data.len && !load_request->is_refused) {
        struct bytes wanted = expected(load_request, data.len);
        load_request->is_wrong |= !bytes_equal(bytes_take(&data, wanted.len), wanted);
        load_request->received += wanted.len;
    }
}

void load_request_check_data(struct load_request *load_request, struct bytes data)
{
    z_stream *gzip = load_request->gzip;
    if (!gzip) {
        check_text(load_request, data);
        return;
    }
    char text[64 * KIB];
    int result = Z_OK;
    gzip->next_in = (Bytef *)data.ptr;
    gzip->avail_in = (uInt)data.len;
    while (result == Z_OK) {
        gzip->next_out = (Bytef *)text;
        gzip->avail_out = sizeof text;
        result = inflate(gzip, Z_NO_FLUSH);
        check_text(load_request, bytes_at(text, sizeof text - gzip->avail_out));
    }
    if (result == Z_STREAM_END) {
        inflateEnd(gzip);
        free(gzip);
        load_request->gzip = NULL;
    }
}

bool load_request_is_done(const struct load_request *load_request)
{
    return !load_request->is_wrong && !load_request->gzip &&
           (load_request->is_masked ? load_request->received > strlen(KEY_PREFIX)
                                    : load_request->received == load_request->size);
}
