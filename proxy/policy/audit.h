/* The record of one exchange. A worker packs it; the supervisor unpacks it, names the sandbox and
 * writes it, so a worker can neither damage the log nor speak for another sandbox. */
#pragma once

#include "base/money.h"
#include "base/wire.h"
#include "proxy/policy/refusal.h"

struct audit_record {
    millis time, duration;
    struct bytes method, host, path, credential;
    struct bytes minted_holder; /* whose minted token it had, if any */
    uint16_t port;
    unsigned status; /* 0 if the client got none */
    enum refusal_code code;
    uint64_t bytes_up, bytes_down; /* of the bodies */
    bool complete;                 /* the client was given a whole response */
    bool scrubbed;                 /* the response held a key */

    struct bytes model; /* empty if nothing was metered */
    uint64_t input_tokens, output_tokens;
    money cost;
    bool lacks_price, is_estimated;

    /* Only the supervisor sets these. Each may be NULL. */
    const char *approval; /* the answer to a question */
    const char *address;  /* that the broker connected to */
    const char *note;     /* why the worker did not write this record itself */
};

void audit_pack(const struct audit_record *record, struct buf *out);
void audit_unpack(struct wire *in, struct audit_record *record);

/* One line of JSON. */
void audit_format(const struct audit_record *record, const char *sandbox, struct buf *out);
