#include "proxy/policy/response_scrubber.h"

#include <stdlib.h>

#define INFLATED_PER_STEP (256 * KIB)

enum { PATTERNS_PER_STEP = 16, MOST_DIVISOR = 32 };

static bool can_inflate(struct bytes coding)
{
    return bytes_is_nocase(coding, "gzip") || bytes_is_nocase(coding, "x-gzip") ||
           bytes_is_nocase(coding, "deflate");
}

/* What is left is never longer than what was there, so it is written over it. */
static void narrow_codings(struct field *field)
{
    AUTO_BUF kept = {0};
    bool narrowed = false;
    for (struct bytes list = field->value, item; list_next_item(&list, &item);) {
        struct bytes rest = item, coding = bytes_trim(bytes_cut(&rest, ';'));
        if (!can_inflate(coding) && !bytes_is_nocase(coding, "identity")) {
            narrowed = true;
            continue;
        }
        if (buf_len(&kept))
            buf_add_text(&kept, bytes_has(field->value, ", ") ? ", " : ",");
        buf_add(&kept, item);
    }

    struct bytes value = buf_view(&kept);
    if (narrowed && value.len && value.len <= field->value.len)
        field->value = bytes_at(memcpy((char *)field->value.ptr, value.ptr, value.len), value.len);
    else if (narrowed)
        field->value = BYTES("identity");
}

void sieve_narrow_request(struct head *request)
{
    for (size_t i = 0; i < request->fields.count; i++) {
        struct field *field = &request->fields.items[i];
        if (field->kind == FIELD_ACCEPT_ENCODING)
            narrow_codings(field);
        else if (field->kind == FIELD_GRPC_ACCEPT_ENCODING)
            field->value = BYTES("identity");
        else if (field->kind == FIELD_WEBSOCKET_EXTENSIONS)
            field->kind = FIELD_DROPPED;
    }
}

/* A server may have folded a line in the middle of a key. Such a value is masked as a whole. */
static bool mask_folded(const struct secret_patterns *patterns, struct bytes value, char *masked)
{
    AUTO_BUF joined = {.care = BUF_WIPED};
    for (struct bytes rest = masked ? bytes_at(masked, value.len) : value; rest.len;)
        buf_add(&joined, bytes_cut(&rest, ' '));
    bool found = scrub_text(patterns, buf_view(&joined), NULL);
    if (found && masked)
        memset(masked, '*', value.len);
    return found;
}

/* With a NULL `copy`, only says whether there is a key. */
static bool mask_head(const struct secret_patterns *patterns, const struct head *head,
                      struct head *copy)
{
    bool found = scrub_text(patterns, head->reason, copy ? (char *)copy->reason.ptr : NULL);
    for (size_t i = 0; i < head->fields.count; i++) {
        const struct field *field = &head->fields.items[i];
        const struct field *twin = copy ? &copy->fields.items[i] : &(struct field){0};
        found |= scrub_text(patterns, field->name, (char *)twin->name.ptr);
        found |= scrub_text(patterns, field->value, (char *)twin->value.ptr);
        found |= field->was_folded && mask_folded(patterns, field->value, (char *)twin->value.ptr);
    }
    return found;
}

struct head *sieve_head(const struct secret_patterns *patterns, const struct head *head)
{
    if (!mask_head(patterns, head, NULL))
        return NULL;
    struct head *copy = head_copy(head);
    mask_head(patterns, head, copy);
    return copy;
}

static const char *pass_plain(struct response_scrubber *sieve, struct bytes *in, bool is_last,
                              struct sifted *out)
{
    out->data = scrub(&sieve->scrubber, bytes_take(in, in->len), is_last, &out->space);
    return NULL;
}

static const struct sieve_kind plain_sieve = {.step = 64 * KIB, .pass = pass_plain};

/* How many codings the fields of a kind list, and the last of them. */
static size_t count_codings(const struct fields *fields, enum field_kind kind, struct bytes *last)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct bytes list = fields->items[i].value, item;
        while (fields->items[i].kind == kind && list_next_item(&list, &item))
            if (!bytes_is_nocase(item, "identity")) {
                *last = item;
                count++;
            }
    }
    return count;
}

static const struct sieve_kind *kind_for(const struct head *response)
{
    const struct fields *fields = &response->fields;
    struct bytes coding = NO_BYTES;
    if (response->status == 101)
        return count_codings(fields, FIELD_WEBSOCKET_EXTENSIONS, &coding) ? NULL : &websocket_sieve;
    if (response->is_whole)
        return &plain_sieve;

    size_t of_messages = count_codings(fields, FIELD_GRPC_ENCODING, &coding);
    size_t count = of_messages + count_codings(fields, FIELD_CONTENT_ENCODING, &coding);
    if (count == 0)
        return &plain_sieve;
    if (count > 1 || !can_inflate(coding))
        return NULL;
    return of_messages ? &grpc_sieve : &compressed_sieve;
}

static bool withhold(struct refusal *refusal, const char *reason)
{
    return refuse(
        refusal, REFUSAL_RESPONSE_WITHHELD,
        "The response is withheld, as %s. Ask for it uncompressed, with `Accept-Encoding: "
        "identity`.",
        reason);
}

bool sieve_open(struct response_scrubber *sieve, const struct secret_patterns *patterns,
                const struct head *response, struct refusal *refusal)
{
    *sieve = (struct response_scrubber){kind_for(response), .scrubber.patterns = patterns};
    if (!sieve->kind)
        return withhold(refusal, "it is compressed in a way that cannot be checked for keys");
    if (sieve->kind->state_size)
        sieve->state = allocate(sieve->kind->state_size);
    return true;
}

bool sieve_is_strict(const struct response_scrubber *sieve)
{
    return sieve->kind == &compressed_sieve;
}

bool sieve_pass(struct response_scrubber *sieve, struct bytes *in, bool is_last, struct sifted *out,
                struct refusal *refusal)
{
    /* Each pattern is a search through the same bytes, so with many of them a step is shorter. */
    size_t divisor =
        size_min(1 + sieve->scrubber.patterns->count / PATTERNS_PER_STEP, MOST_DIVISOR);
    struct bytes step = bytes_first(*in, sieve->kind->step / divisor), rest = step;
    sieve->allowance = INFLATED_PER_STEP / divisor;

    const char *problem = sieve->kind->pass(sieve, &rest, is_last, out);
    bytes_take(in, step.len - rest.len);
    return !problem || withhold(refusal, problem);
}

void sieve_close(struct response_scrubber *sieve)
{
    if (sieve->state)
        sieve->kind->close(sieve->state);
    free(sieve->state);
    scrubber_free(&sieve->scrubber);
}
