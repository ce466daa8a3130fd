/* The protocol-neutral message: a head, data, trailers. Codecs fill these in and write them out,
 * and one validator judges them whichever codec they came from. All views are borrowed. */
#pragma once

#include "base/buf.h"

enum { MOST_FIELDS = 200 };
enum { MOST_ADDED_FIELDS = 3 }; /* by us: two for a signature, and a parent proxy's password */
#define LONGEST_TARGET (16 * KIB)

/* The fields that mean something to a proxy. */
enum field_kind {
    FIELD_OTHER,
    FIELD_DROPPED, /* never passed on: hop-by-hop (RFC 9110 §7.6.1), or removed by the policy */
    FIELD_HOST,
    FIELD_CONTENT_LENGTH,
    FIELD_TRANSFER_ENCODING,
    FIELD_CONNECTION,
    FIELD_UPGRADE,
    FIELD_TE,
    FIELD_PROXY_AUTHORIZATION,
    FIELD_AUTHORIZATION,
    FIELD_EXPECT,
    FIELD_METHOD_OVERRIDE,
    FIELD_SUBPROTOCOL,
    FIELD_WEBSOCKET_EXTENSIONS,
    FIELD_TRAILER,
    FIELD_CONTENT_TYPE,
    FIELD_CONTENT_ENCODING,
    FIELD_ACCEPT_ENCODING,
    FIELD_GRPC_ENCODING,
    FIELD_GRPC_ACCEPT_ENCODING,
};

struct field {
    struct bytes name, value;
    enum field_kind kind;
    bool holds_key;  /* so it must stay out of a compression table */
    bool was_folded; /* so its value has spaces where it had line breaks */
};

struct fields {
    struct field *items;
    size_t count;
};

enum body_kind {
    BODY_NONE,
    BODY_SIZED,
    BODY_STREAMED, /* its length shows only at its end */
};

enum scheme { SCHEME_UNSTATED, SCHEME_HTTP, SCHEME_HTTPS };

struct head {
    /* A request. `authority` is from an absolute target or CONNECT; `target` is the path onward. */
    struct bytes method, authority, target;
    enum scheme scheme;

    /* A response. */
    unsigned status;
    struct bytes reason;

    struct fields fields;
    enum body_kind body;
    bool has_length; /* which a response to HEAD can have without a body */
    uint64_t length;
    bool is_whole; /* neither data nor trailers will follow */
    bool upgrades; /* to WebSocket, the one protocol that we let a connection switch to */
};

enum flaw_kind { FLAW_NONE, FLAW_MALFORMED, FLAW_TARGET_TOO_LONG, FLAW_HEAD_TOO_LARGE };

struct flaw {
    enum flaw_kind kind;
    const char *what; /* never quotes the message */
};

#define NO_FLAW         ((struct flaw){FLAW_NONE, NULL})
#define MALFORMED(what) ((struct flaw){FLAW_MALFORMED, what})
#define HEAD_TOO_LARGE  ((struct flaw){FLAW_HEAD_TOO_LARGE, "the head is too large"})

bool is_token_byte(int c); /* RFC 9110 §5.6.2 */
bool is_value_byte(int c); /* RFC 9110 §5.5 */

MUST_CHECK struct flaw field_check(const struct field *field); /* for illegal bytes */

/* Each also gives the fields their kinds, and the first two read the length. */
MUST_CHECK struct flaw request_validate(struct head *head);
MUST_CHECK struct flaw response_validate(struct head *head);
MUST_CHECK struct flaw trailers_validate(struct fields *trailers);

const struct field *fields_find(const struct fields *fields, enum field_kind kind);
size_t fields_count(const struct fields *fields, enum field_kind kind);
void fields_drop(struct fields *fields, enum field_kind kind);

/* Whether a codec passes it on as it is, rather than writing its own or none. */
bool field_is_end_to_end(const struct field *field);

/* Whether the field, or any of that kind, lists `item`, in any letter case. */
bool field_lists(const struct field *field, struct bytes item);
bool fields_list(const struct fields *fields, enum field_kind kind, struct bytes item);

/* Consumes the next item of a comma-separated list. False at its end. */
bool list_next_item(struct bytes *list, struct bytes *item);

bool request_has_body(const struct head *request);
bool request_expects_continue(const struct head *request);
bool request_is_idempotent(const struct head *request); /* RFC 9110 §9.2.2 */
bool request_is_json(const struct head *request);       /* by its Content-Type, and in UTF-8 */
bool request_is_grpc(const struct head *request);
struct bytes request_path(const struct head *request);
struct bytes request_query(const struct head *request);

/* Whether a response can have a body at all (RFC 9112 §6.3). */
bool response_allows_body(unsigned status, bool answers_head);
const char *status_reason(unsigned status);

/* A copy that owns its bytes, in one allocation for free(). */
struct head *head_copy(const struct head *head);
