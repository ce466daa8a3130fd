/* Reads JSON that every parser must read alike. Beyond json_stream.h, no object may have two keys
 * that a server could take for one.
 *
 * A visitor gets each path folded: in lower case, and without the _ and - in its keys. */
#pragma once

#include "proxy/http/json_stream.h"

/* It starts zeroed but for `visit`. */
struct strict_json {
    /* For an object or an array, false says that it is mere data, whose inside is skipped. */
    bool (*visit)(struct strict_json *reader, const struct json_value *value, struct bytes path);

    /* Private. */
    struct json_stream stream;
    struct buf path, keys;
    struct {
        uint32_t raw_length, path_length, keys_start;
    } levels[JSON_MOST_DEPTH + 1];
    size_t skipped_depth; /* one more than that of the data that is being skipped; or 0 */
    bool is_ambiguous;
};

void strict_json_feed(struct strict_json *reader, struct bytes data);

/* NULL if that was one sound document; otherwise what is wrong with the body. */
const char *strict_json_end(struct strict_json *reader);

void strict_json_free(struct strict_json *reader);

/* Whether a path's last keys are these, as in "tools[].type". */
bool json_path_ends(struct bytes path, const char *keys);
