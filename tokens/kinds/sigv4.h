/* AWS Signature Version 4. */
#pragma once

#include "base/clock.h"
#include "base/secret.h"
#include "base/strvec.h"

#define SIGV4_SCHEME "AWS4-HMAC-SHA256"

/* What a client's Authorization says. */
struct sigv4_claim {
    struct bytes id, region, service, signed_headers;
};

/* `text` is what follows the scheme. */
MUST_CHECK bool sigv4_read_claim(struct bytes text, struct sigv4_claim *out);

struct sigv4_header {
    struct bytes name, value;
};

struct sigv4_request {
    struct bytes method, path, query; /* as they travel */
    const struct sigv4_header *headers;
    size_t header_count;
    struct bytes payload_hash;
    struct bytes time; /* as in X-Amz-Date */
    struct bytes region, service;
};

/* Writes the value of Authorization. */
void sigv4_sign(const struct sigv4_request *request, const struct secret *id,
                const struct secret *signing, struct buf *out);

void sigv4_hash(struct bytes data, struct buf *out);
void sigv4_format_time(millis wall, struct buf *out);
