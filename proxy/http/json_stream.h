/* Reads JSON (RFC 8259) as it arrives, in bounded memory, and shows each value with its path. It is
 * strict, but does not check that strings are UTF-8. */
#pragma once

#include "base/buf.h"

enum { JSON_MOST_DEPTH = 200, JSON_LONGEST_KEY = 40, JSON_LONGEST_TEXT = 400 };

enum json_kind {
    JSON_OBJECT, /* its start */
    JSON_ARRAY,
    JSON_END, /* of either, with the same path */
    JSON_STRING,
    JSON_NUMBER,
    JSON_TRUE,
    JSON_FALSE,
    JSON_NULL,
};

/* Its views last for the call of the visitor. */
struct json_value {
    enum json_kind kind;
    size_t depth; /* 0 for the whole document */

    /* As in usage.iterations[].type. In a key, ? stands for each dot, bracket and byte that is not
     * ASCII, for an empty key, and for all that follows the first JSON_LONGEST_KEY. So no key can
     * pass for a path. */
    struct bytes path;

    struct bytes text; /* a number, or the decoded start of a string */
    size_t length;     /* of the whole decoded string */
    size_t start, end; /* offsets; a container has only the first, and its JSON_END the second */
};

/* It starts zeroed but for `visit`. */
struct json_stream {
    void (*visit)(struct json_stream *stream, const struct json_value *value);

    /* Private. */
    unsigned char state, digits_left;
    bool in_key;
    uint32_t code_point; /* of the present escape, below that of the one before */
    size_t depth, offset, start, length, escape_end;
    struct buf path;
    struct {
        uint16_t path_length : 15, is_array : 1;
    } levels[JSON_MOST_DEPTH];
    char text[JSON_LONGEST_TEXT];
};

/* False once the input is not JSON, or is nested too deeply. */
bool json_stream_feed(struct json_stream *stream, struct bytes in);

/* Whether the input was one whole document. The stream is then ready for another. */
bool json_stream_end(struct json_stream *stream);

/* Whether a whole object or array has been read. */
bool json_stream_is_whole(const struct json_stream *stream);

void json_stream_free(struct json_stream *stream);

/* The last part of a value's path. */
struct bytes json_value_key(const struct json_value *value);

/* A plain whole number. */
MUST_CHECK bool json_value_count(const struct json_value *value, uint64_t *out);
