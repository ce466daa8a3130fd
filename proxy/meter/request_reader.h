/* Reads from a request's JSON what bounds its cost. The sandbox wrote it, so the reader objects to
 * whatever a provider might read in another way. */
#pragma once

#include "proxy/http/json_stream.h"
#include "proxy/meter/routes.h"

enum { MOST_OTHER_MODELS = 4 };

struct request_facts {
    struct model_name model;
    struct model_name others[MOST_OTHER_MODELS]; /* that may answer or advise too */
    size_t other_count;
    char tier[LONGEST_TIER + 1];

    uint64_t cap, new_cap; /* on the output, by either name; 0 for none */
    uint64_t copies;       /* of the answer; 0 for the usual one */
    uint64_t media;        /* images and the like, which can have more tokens than bytes */
    uint64_t searches;     /* that its tools are taken to make */
    uint64_t size;
    bool holds_context;         /* it refers to input that the body does not have */
    struct model_name previous; /* the id of a response that it continues */

    bool streams, asks_for_usage;
    bool creates_response; /* as a message on a WebSocket */

    /* Offsets of the value of `stream_options`; if it has none, both are that of the last brace. */
    size_t options_start, options_end;

    const char *objection; /* or NULL */
};

struct request_reader {
    struct json_stream json;
    enum dialect dialect;
    struct request_facts facts;
    uint64_t seen;
};

/* It starts zeroed, or has been used before. */
void request_reader_begin(struct request_reader *reader, enum dialect dialect);
void request_reader_feed(struct request_reader *reader, struct bytes data);
void request_reader_end(struct request_reader *reader);
void request_reader_free(struct request_reader *reader);
