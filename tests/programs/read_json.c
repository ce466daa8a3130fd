/* Prints what the streaming readers make of each input, which is a line of hex. It is read whole,
 * and in two pieces at every split, and each reading must give the same.
 *
 *     read_json json|events */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/core.h"
#include "proxy/http/event_stream.h"
#include "proxy/http/json_stream.h"

static struct buf account;

static void add_hex(struct bytes data)
{
    for (size_t i = 0; i < data.len; i++)
        buf_printf(&account, "%02x", (unsigned char)data.ptr[i]);
}

static void visit(UNUSED struct json_stream *stream, const struct json_value *value)
{
    buf_printf(&account, "%d,", value->kind);
    add_hex(value->path);
    buf_add_byte(&account, ',');
    add_hex(value->kind == JSON_STRING || value->kind == JSON_NUMBER ? value->text : NO_BYTES);
    buf_add_byte(&account, ' ');
}

static void read_json(struct bytes first, struct bytes second)
{
    struct json_stream stream = {.visit = visit};
    json_stream_feed(&stream, first);
    json_stream_feed(&stream, second);
    if (!json_stream_end(&stream))
        buf_clear(&account);
    json_stream_free(&stream);
}

static void read_events(struct bytes first, struct bytes second)
{
    struct event_stream stream = {0};
    for (struct bytes piece; first.len || second.len;) {
        enum event_step step = event_stream_parse(&stream, first.len ? &first : &second, &piece);
        if (step == EVENT_DATA)
            add_hex(piece);
        else if (step == EVENT_END)
            buf_add_byte(&account, ';');
    }
}

int main(UNUSED int argc, char **argv)
{
    static char line[1 << 16], input[1 << 15];
    void (*read)(struct bytes, struct bytes) = string_is(argv[1], "json") ? read_json : read_events;
    core_init();
    for (size_t size; fgets(line, sizeof line, stdin);) {
        if (sodium_hex2bin((unsigned char *)input, sizeof input, line, strlen(line), "\n", &size,
                           NULL) != 0)
            return 1;
        read(bytes_at(input, size), NO_BYTES);
        AUTO_BUF whole = buf_take(&account);
        for (size_t split = 0; split < size; split++, buf_free(&account)) {
            read(bytes_at(input, split), bytes_at(input + split, size - split));
            if (!bytes_equal(buf_view(&account), buf_view(&whole)))
                return 1;
        }
        puts(buf_string(&whole));
    }
    return 0;
}
