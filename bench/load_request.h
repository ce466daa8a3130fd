/* What the load generator asks for, and what has to come back. */
#pragma once

#include "bench/talk.h"

struct load_request {
    char path[96];
    const char *token;
    size_t upload;            /* bytes of sample text */
    unsigned status;          /* that is expected */
    uint64_t size;            /* of the sample text that is expected, unless one of these is set */
    bool is_refused, is_turn; /* turn.h has its texts */
    bool is_masked, is_json;
    bool is_abandoned; /* the connection is closed once the response has begun */

    struct z_stream_s *gzip; /* if the response is compressed */
    uint64_t received;
    bool is_wrong;
};

/* `work` is a path of the upstream, or "mixed": then `number` picks one of many kinds, and stands
 * in the path so that the audit log can be checked. */
struct load_request load_request_for(const char *work, uint64_t number, const char *token,
                                     bool may_abandon);

void load_request_send(const struct load_request *load_request, const char *host,
                       struct call *call);
void load_request_check_head(struct load_request *load_request, const struct head *head);
void load_request_check_data(struct load_request *load_request, struct bytes data);
bool load_request_is_done(
    const struct load_request *load_request); /* once the response has ended */
