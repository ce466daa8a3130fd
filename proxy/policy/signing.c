#include "proxy/policy/signing.h"

#include "tokens/kinds/sigv4.h"

#define PAYLOAD_HASH  "X-Amz-Content-Sha256"
#define DATE          "X-Amz-Date"
#define SESSION_TOKEN "X-Amz-Security-Token"

static const struct field *field_named(const struct head *request, const char *name)
{
    for (size_t i = 0; i < request->fields.count; i++)
        if (bytes_is_nocase(request->fields.items[i].name, name) &&
            field_is_end_to_end(&request->fields.items[i]))
            return &request->fields.items[i];
    return NULL;
}

bool signing_refuse(struct refusal *refusal, const char *reason)
{
    return refuse(refusal, REFUSAL_CANNOT_SIGN,
                  "The request cannot be signed with the real key: %s.", reason);
}

bool signing_is_query_place(struct bytes name)
{
    return bytes_is_nocase(name, "X-Amz-Credential") || bytes_is_nocase(name, "AWSAccessKeyId");
}

bool signing_read(const struct head *request, struct bytes scheme, struct bytes text,
                  struct bytes *id, bool *needs_body, struct refusal *refusal)
{
    struct sigv4_claim claim;
    const struct field *hash = field_named(request, PAYLOAD_HASH);
    if (!bytes_is(scheme, SIGV4_SCHEME))
        return signing_refuse(refusal,
                              "only " SIGV4_SCHEME
                              " is supported, not Version 2 or the multi-region SigV4a. Set the "
                              "SDK's signature version to v4, and use a regional endpoint");
    if (!sigv4_read_claim(text, &claim))
        return signing_refuse(
            refusal, "its Authorization needs one Credential=ID/DAY/REGION/SERVICE/aws4_request. "
                     "Check the SDK's region");
    if (hash && bytes_starts(hash->value, "STREAMING-AWS4-"))
        return signing_refuse(refusal,
                              "each chunk or event of its body has a signature of its own. Turn "
                              "off the SDK's chunked encoding or payload signing");

    *id = claim.id;
    *needs_body |= !hash && request_has_body(request);
    return true;
}

static void set_field(struct head *request, const char *name, struct bytes value, bool holds_key)
{
    struct field *field = (struct field *)field_named(request, name);
    struct field *end = request->fields.items + request->fields.count;
    for (struct field *other = field ? field + 1 : end; other < end; other++)
        if (bytes_is_nocase(other->name, name))
            other->kind = FIELD_DROPPED;

    if (!field && value.len == 0)
        return;
    if (!field)
        *(field = &request->fields.items[request->fields.count++]) =
            (struct field){.name = bytes_of(name)};
    field->value = value;
    field->holds_key = holds_key;
    field->kind = value.len ? FIELD_OTHER : FIELD_DROPPED;
}

/* What the client signed, of what we pass on as it is; and all that AWS insists on. */
static bool is_signed(const struct field *field, struct bytes listed)
{
    if (!field_is_end_to_end(field) || field->kind == FIELD_AUTHORIZATION ||
        field->kind == FIELD_EXPECT)
        return false;
    while (listed.len)
        if (bytes_equal_nocase(bytes_cut(&listed, ';'), field->name))
            return true;
    return field->kind == FIELD_HOST || bytes_is_nocase(bytes_first(field->name, 6), "x-amz-");
}

/* The time is ours: a client could otherwise get a signature for any day that it liked. */
void signing_apply(struct head *request, struct bytes body, const struct swap *swap,
                   struct buf *space)
{
    const struct grant *grant = swap->grant;
    struct sigv4_claim claim;
    AUTO_BUF time = {0};
    AUTO_BUF computed = {0};
    if (!sigv4_read_claim(swap->at, &claim))
        return;

    sigv4_format_time(clock_wall(), &time);
    set_field(request, DATE, buf_view(&time), false);
    set_field(request, SESSION_TOKEN, grant->session ? secret_open(grant->session) : NO_BYTES,
              true);

    struct sigv4_header headers[MOST_FIELDS + MOST_ADDED_FIELDS];
    size_t count = 0;
    if (!fields_find(&request->fields, FIELD_HOST))
        headers[count++] = (struct sigv4_header){BYTES("host"), request->authority};
    for (const struct field *field = request->fields.items;
         field < request->fields.items + request->fields.count; field++)
        if (is_signed(field, claim.signed_headers))
            headers[count++] = (struct sigv4_header){field->name, field->value};

    const struct field *declared = field_named(request, PAYLOAD_HASH);
    if (!declared)
        sigv4_hash(body, &computed);

    buf_add(space, buf_view(&time));
    sigv4_sign(&(struct sigv4_request){request->method, request_path(request),
                                       request_query(request), headers, count,
                                       declared ? declared->value : buf_view(&computed),
                                       buf_view(&time), claim.region, claim.service},
               grant->key, grant->signing, space);

    struct bytes written = buf_view(space);
    set_field(request, DATE, bytes_take(&written, buf_len(&time)), false);
    request->fields.items[swap->field].value = written;
}
