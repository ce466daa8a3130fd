#include "proxy/http/h2_fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/strvec.h"

enum { FIELD_OVERHEAD = 4 }; /* what a field costs in HTTP/1.1, so that one limit serves both */
enum { USUAL_HEAD = 1000 };  /* room for it at once saves growing and wiping twice */

void h2_block_add(struct h2_block *block, struct bytes name, struct bytes value, size_t limit)
{
    block->size += name.len + value.len + FIELD_OVERHEAD;
    if (block->size > limit)
        return;

    /* Servers that were written for HTTP/1.1 send space around a value, where it does no harm. */
    value = bytes_trim(value);
    block->entries.care = block->cookies.care = BUF_WIPED;
    if (buf_len(&block->entries) == 0)
        buf_reserve(&block->entries, USUAL_HEAD);

    /* A cookie may come in crumbs, which are joined where the first stood (RFC 9113 §8.2.3). */
    if (bytes_is(name, "cookie")) {
        bool is_first = buf_len(&block->cookies) == 0;
        buf_add(&block->cookies, is_first || value.len ? BYTES("; ") : NO_BYTES);
        buf_add(&block->cookies, value);
        if (!is_first)
            return;
    }

    buf_add_counted(&block->entries, 4, name);
    buf_add_counted(&block->entries, 4, value);
}

void h2_block_free(struct h2_block *block)
{
    buf_free(&block->entries);
    buf_free(&block->cookies);
    *block = (struct h2_block){0};
}

/* nghttp2 has checked that the right ones are there, once each and first. */
static void read_pseudo_field(struct bytes name, struct bytes value, struct head *head)
{
    uint64_t status;
    if (bytes_is(name, ":method"))
        head->method = value;
    else if (bytes_is(name, ":path"))
        head->target = value;
    else if (bytes_is(name, ":authority"))
        head->authority = value;
    else if (bytes_is(name, ":scheme") && bytes_skip_nocase(&value, "http"))
        head->scheme = value.len == 0                ? SCHEME_HTTP
                       : bytes_is_nocase(value, "s") ? SCHEME_HTTPS
                                                     : SCHEME_UNSTATED;
    else if (bytes_is(name, ":status") && bytes_to_number(value, 10, 999, &status))
        head->status = (unsigned)status;
}

static struct flaw read_block(const struct h2_block *block, size_t limit, struct head *head)
{
    struct fields *fields = &head->fields;
    if (block->size > limit)
        return HEAD_TOO_LARGE;

    for (struct bytes rest = buf_view(&block->entries), name, value;
         bytes_read_counted(&rest, 4, &name) && bytes_read_counted(&rest, 4, &value);) {
        if (bytes_is(name, "cookie"))
            value = bytes_from(buf_view(&block->cookies), 2);
        if (bytes_starts(name, ":"))
            read_pseudo_field(name, value, head);
        else if (fields->count < MOST_FIELDS)
            fields->items[fields->count++] = (struct field){.name = name, value};
        else
            return HEAD_TOO_LARGE;
    }
    return NO_FLAW;
}

/* HTTP/1.1 has trailers only after a body that is not sized. */
static enum body_kind body_of(const struct head *head)
{
    return head->is_whole || (head->has_length && !fields_find(&head->fields, FIELD_TRAILER))
               ? BODY_SIZED
               : BODY_STREAMED;
}

struct flaw h2_read_request(const struct h2_block *block, size_t limit, struct head *head)
{
    struct flaw flaw = read_block(block, limit, head);
    if (flaw.kind)
        return flaw;
    if (!head->scheme)
        return MALFORMED("its :scheme is neither http nor https; CONNECT needs HTTP/1.1");
    if ((flaw = request_validate(head)).kind)
        return flaw;

    /* HTTP/1.1 servers want to be told that a POST is empty. */
    head->has_length |= head->is_whole && strv_has(STRV("POST", "PUT", "PATCH"), head->method);
    head->body = head->is_whole && !head->has_length ? BODY_NONE : body_of(head);
    return NO_FLAW;
}

struct flaw h2_read_response(const struct h2_block *block, size_t limit, bool answers_head,
                             struct head *head)
{
    struct flaw flaw = read_block(block, limit, head);
    head->reason = bytes_of(status_reason(head->status));
    if (flaw.kind || (flaw = response_validate(head)).kind)
        return flaw;

    if (response_allows_body(head->status, answers_head)) {
        head->body = body_of(head);
        head->has_length |= head->is_whole;
    }
    return NO_FLAW;
}

struct flaw h2_read_trailers(const struct h2_block *block, size_t limit, struct head *head)
{
    struct flaw flaw = read_block(block, limit, head);
    return flaw.kind ? flaw : trailers_validate(&head->fields);
}

/* nghttp2 copies both, and makes the name lower-case. */
static void add(struct h2_list *list, struct bytes name, struct bytes value, bool is_secret)
{
    list->items[list->count++] =
        (nghttp2_nv){(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len,
                     is_secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE};
}

static void add_pseudo_fields(const struct head *head, struct h2_list *out)
{
    const struct field *host = fields_find(&head->fields, FIELD_HOST);
    if (head->status) {
        snprintf(out->status, sizeof out->status, "%u", head->status % 1000);
        add(out, BYTES(":status"), bytes_of(out->status), false);
    } else if (head->method.len) {
        add(out, BYTES(":method"), head->method, false);
        add(out, BYTES(":scheme"), head->scheme == SCHEME_HTTP ? BYTES("http") : BYTES("https"),
            false);
        add(out, BYTES(":authority"), host ? host->value : head->authority, false);
        add(out, BYTES(":path"), head->target, true);
    }
}

void h2_write_fields(const struct head *head, struct h2_list *out)
{
    out->count = 0;
    add_pseudo_fields(head, out);

    for (size_t i = 0; i < head->fields.count; i++) {
        const struct field *field = &head->fields.items[i];
        if (field->kind == FIELD_CONTENT_LENGTH && head->status >= 100 &&
            (head->status < 200 || head->status == 204))
            continue; /* RFC 9110 §8.6 */

        if (field->kind == FIELD_CONTENT_LENGTH) {
            snprintf(out->length, sizeof out->length, "%" PRIu64, head->length);
            add(out, field->name, bytes_of(out->length), false);
        } else if (field->kind == FIELD_TE && !head->status &&
                   field_lists(field, BYTES("trailers"))) {
            add(out, field->name, BYTES("trailers"), false);
        } else if (field_is_end_to_end(field) && field->kind != FIELD_HOST) {
            add(out, field->name, field->value, field->holds_key);
        }
    }
}
