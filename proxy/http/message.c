#include "proxy/http/message.h"

#define NAMED(name, kind)                                                                          \
    {                                                                                              \
        name, sizeof(name) - 1, kind                                                               \
    }

static const struct {
    const char *name;
    size_t length;
    enum field_kind kind;
} known_fields[] = {
    NAMED("host", FIELD_HOST),
    NAMED("content-length", FIELD_CONTENT_LENGTH),
    NAMED("transfer-encoding", FIELD_TRANSFER_ENCODING),
    NAMED("connection", FIELD_CONNECTION),
    NAMED("upgrade", FIELD_UPGRADE),
    NAMED("te", FIELD_TE),
    NAMED("proxy-authorization", FIELD_PROXY_AUTHORIZATION),
    NAMED("authorization", FIELD_AUTHORIZATION),
    NAMED("expect", FIELD_EXPECT),
    NAMED("x-http-method-override", FIELD_METHOD_OVERRIDE),
    NAMED("x-http-method", FIELD_METHOD_OVERRIDE),
    NAMED("x-method-override", FIELD_METHOD_OVERRIDE),
    NAMED("sec-websocket-protocol", FIELD_SUBPROTOCOL),
    NAMED("sec-websocket-extensions", FIELD_WEBSOCKET_EXTENSIONS),
    NAMED("trailer", FIELD_TRAILER),
    NAMED("content-type", FIELD_CONTENT_TYPE),
    NAMED("content-encoding", FIELD_CONTENT_ENCODING),
    NAMED("accept-encoding", FIELD_ACCEPT_ENCODING),
    NAMED("grpc-encoding", FIELD_GRPC_ENCODING),
    NAMED("grpc-accept-encoding", FIELD_GRPC_ACCEPT_ENCODING),
    NAMED("alt-svc", FIELD_DROPPED), /* it would send the client to QUIC, which cannot get out */
    NAMED("keep-alive", FIELD_DROPPED),
    NAMED("proxy-connection", FIELD_DROPPED),
    NAMED("proxy-authenticate", FIELD_DROPPED),
    NAMED("http2-settings", FIELD_DROPPED),
};

static enum field_kind kind_of(struct bytes name)
{
    for (size_t i = 0; i < COUNT(known_fields); i++)
        if (name.len == known_fields[i].length &&
            bytes_equal_nocase(name, bytes_at(known_fields[i].name, name.len)))
            return known_fields[i].kind;
    return FIELD_OTHER;
}

bool is_token_byte(int c)
{
    return is_alnum(c) || c == '-' || is_one_of(c, "!#$%&'*+.^_`|~");
}

bool is_value_byte(int c)
{
    return (c >= ' ' && c != 0x7f) || c == '\t';
}

/* Values are most of a head, so eight bytes at a time are passed if none is below a space or is
 * DEL: only such a byte borrows into a top bit that was clear. */
static bool is_value(struct bytes value)
{
    const uint64_t each = 0x0101010101010101;
    for (uint64_t word; value.len >= sizeof word; bytes_take(&value, sizeof word)) {
        memcpy(&word, value.ptr, sizeof word);
        if (((word - each * ' ') | ((word ^ each * 0x7f) - each)) & ~word & each * 0x80)
            break;
    }
    return bytes_all(value, is_value_byte);
}

/* Clients do send raw UTF-8, and it is passed on. A fragment never belongs in a request. */
static bool is_target_byte(int c)
{
    return c > ' ' && c != 0x7f && c != '#';
}

bool list_next_item(struct bytes *list, struct bytes *item)
{
    while (list->len)
        if ((*item = bytes_trim(bytes_cut(list, ','))).len)
            return true;
    return false;
}

const struct field *fields_find(const struct fields *fields, enum field_kind kind)
{
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].kind == kind)
            return &fields->items[i];
    return NULL;
}

size_t fields_count(const struct fields *fields, enum field_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++)
        count += fields->items[i].kind == kind;
    return count;
}

void fields_drop(struct fields *fields, enum field_kind kind)
{
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].kind == kind)
            fields->items[i].kind = FIELD_DROPPED;
}

bool field_is_end_to_end(const struct field *field)
{
    switch (field->kind) {
    case FIELD_DROPPED:
    case FIELD_CONTENT_LENGTH:
    case FIELD_TRANSFER_ENCODING:
    case FIELD_CONNECTION:
    case FIELD_UPGRADE:
    case FIELD_TE:
    case FIELD_PROXY_AUTHORIZATION:
        return false;
    default:
        return true;
    }
}

bool field_lists(const struct field *field, struct bytes wanted)
{
    for (struct bytes list = field->value, item; list_next_item(&list, &item);)
        if (bytes_equal_nocase(item, wanted))
            return true;
    return false;
}

bool fields_list(const struct fields *fields, enum field_kind kind, struct bytes wanted)
{
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].kind == kind && field_lists(&fields->items[i], wanted))
            return true;
    return false;
}

struct flaw field_check(const struct field *field)
{
    if (field->name.len == 0 || !bytes_all(field->name, is_token_byte))
        return MALFORMED("a field's name is empty, or holds a space or another illegal byte");
    return is_value(field->value) ? NO_FLAW
                                  : MALFORMED("a field's value holds a control character");
}

static struct flaw classify(struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        struct flaw flaw = field_check(&fields->items[i]);
        if (flaw.kind)
            return flaw;
        fields->items[i].kind = kind_of(fields->items[i].name);
    }
    return NO_FLAW;
}

/* Connection can name further hop-by-hop fields, but cannot remove those that we act on. Each name
 * is compared with every field, so this fails on more names than a head can have fields. */
static bool drop_connection_options(struct fields *fields)
{
    struct field *end = fields->items + fields->count;
    size_t count = 0;
    for (const struct field *options = fields->items; options < end; options++) {
        struct bytes list = options->value, name;
        while (options->kind == FIELD_CONNECTION && list_next_item(&list, &name)) {
            if (++count > MOST_FIELDS)
                return false;
            for (struct field *field = fields->items; field < end; field++)
                if (field->kind == FIELD_OTHER && bytes_equal_nocase(field->name, name))
                    field->kind = FIELD_DROPPED;
        }
    }
    return true;
}

/* RFC 9112 §6.3, without any of the repairs that it permits. */
static struct flaw validate_fields(struct head *head)
{
    struct fields *fields = &head->fields;
    struct flaw flaw = classify(fields);
    if (flaw.kind)
        return flaw;
    if (!drop_connection_options(fields))
        return HEAD_TOO_LARGE;

    const struct field *length = fields_find(fields, FIELD_CONTENT_LENGTH);
    const struct field *coding = fields_find(fields, FIELD_TRANSFER_ENCODING);
    if (length && coding)
        return MALFORMED("it has both Content-Length and Transfer-Encoding");
    if (length && fields_count(fields, FIELD_CONTENT_LENGTH) > 1)
        return MALFORMED("it has more than one Content-Length");
    if (length && !bytes_to_number(length->value, 10, INT64_MAX, &head->length))
        return MALFORMED("its Content-Length is not a number");
    if (coding && (fields_count(fields, FIELD_TRANSFER_ENCODING) > 1 ||
                   !bytes_is_nocase(coding->value, "chunked")))
        return MALFORMED("its Transfer-Encoding is something other than chunked");
    head->has_length = length != NULL;
    return NO_FLAW;
}

static bool has_valid_target(const struct head *head)
{
    if (bytes_is(head->method, "CONNECT"))
        return head->authority.len && head->target.len == 0;
    if (bytes_is(head->target, "*"))
        return bytes_is(head->method, "OPTIONS");

    bool lacks_path = head->target.len == 0 || bytes_starts(head->target, "?");
    return (bytes_starts(head->target, "/") || (lacks_path && head->authority.len)) &&
           bytes_all(head->target, is_target_byte);
}

struct flaw request_validate(struct head *head)
{
    if (head->method.len == 0 || head->method.len > 32 || !bytes_all(head->method, is_token_byte))
        return MALFORMED("its method is not a word");
    if (head->target.len > LONGEST_TARGET)
        return (struct flaw){FLAW_TARGET_TOO_LONG, "the target is too long"};
    if (!has_valid_target(head))
        return MALFORMED("its target is neither a path nor an http or https URL");

    struct flaw flaw = validate_fields(head);
    if (!flaw.kind && fields_count(&head->fields, FIELD_HOST) > 1)
        return MALFORMED("it has more than one Host");
    return flaw;
}

struct flaw response_validate(struct head *head)
{
    if (head->status < 100 || head->status > 999 || !bytes_all(head->reason, is_value_byte))
        return MALFORMED("its status line is malformed");
    return validate_fields(head);
}

/* What steers or frames a message has no effect in a trailer, and is not passed on. */
struct flaw trailers_validate(struct fields *trailers)
{
    struct flaw flaw = classify(trailers);
    for (size_t i = 0; !flaw.kind && i < trailers->count; i++)
        if (trailers->items[i].kind != FIELD_OTHER &&
            trailers->items[i].kind != FIELD_AUTHORIZATION)
            trailers->items[i].kind = FIELD_DROPPED;
    return flaw;
}

bool request_has_body(const struct head *request)
{
    return request->body == BODY_STREAMED || (request->body == BODY_SIZED && request->length);
}

bool request_expects_continue(const struct head *request)
{
    return fields_list(&request->fields, FIELD_EXPECT, BYTES("100-continue"));
}

bool request_is_idempotent(const struct head *request)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};
    for (size_t i = 0; i < COUNT(methods); i++)
        if (bytes_is(request->method, methods[i]))
            return !fields_find(&request->fields, FIELD_METHOD_OVERRIDE);
    return false;
}

bool request_is_grpc(const struct head *request)
{
    const struct field *field = fields_find(&request->fields, FIELD_CONTENT_TYPE);
    struct bytes type = field ? field->value : NO_BYTES;
    return bytes_is_nocase(bytes_take_until(&type, "+;"), "application/grpc");
}

struct bytes request_path(const struct head *request)
{
    struct bytes rest = request->target;
    return bytes_cut(&rest, '?');
}

struct bytes request_query(const struct head *request)
{
    struct bytes rest = request->target;
    bytes_cut(&rest, '?');
    return rest;
}

bool response_allows_body(unsigned status, bool answers_head)
{
    return !answers_head && status >= 200 && status != 204 && status != 304;
}

const char *status_reason(unsigned status)
{
    static const struct {
        unsigned status;
        const char *reason;
    } reasons[] = {
        {100, "Continue"},
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {407, "Proxy Authentication Required"},
        {413, "Content Too Large"},
        {414, "URI Too Long"},
        {421, "Misdirected Request"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return "";
}

static void relocate(struct bytes *view, char **space)
{
    if (view->len)
        memcpy(*space, view->ptr, view->len);
    view->ptr = *space;
    *space += view->len;
}

struct head *head_copy(const struct head *head)
{
    size_t size = head->method.len + head->authority.len + 1 + head->target.len + head->reason.len;
    for (size_t i = 0; i < head->fields.count; i++)
        size += head->fields.items[i].name.len + head->fields.items[i].value.len;

    struct head *copy =
        reallocate(NULL, 1, sizeof *copy + head->fields.count * sizeof(struct field) + size);
    *copy = *head;
    copy->fields.items = (struct field *)(copy + 1);
    char *space = (char *)(copy->fields.items + head->fields.count);

    /* A URL may leave out its path, but a request to an origin may not (RFC 9112 §3.2.1). */
    const char *target = space;
    if (head->scheme && (head->target.len == 0 || bytes_starts(head->target, "?")))
        *space++ = '/';
    relocate(&copy->target, &space);
    copy->target = bytes_at(target, (size_t)(space - target));

    relocate(&copy->method, &space);
    relocate(&copy->authority, &space);
    relocate(&copy->reason, &space);
    for (size_t i = 0; i < head->fields.count; i++) {
        copy->fields.items[i] = head->fields.items[i];
        relocate(&copy->fields.items[i].name, &space);
        relocate(&copy->fields.items[i].value, &space);
    }
    return copy;
}

bool request_is_json(const struct head *request)
{
    const struct field *field = fields_find(&request->fields, FIELD_CONTENT_TYPE);
    struct bytes rest = field ? field->value : NO_BYTES, type = bytes_trim(bytes_cut(&rest, ';'));
    return fields_count(&request->fields, FIELD_CONTENT_TYPE) == 1 &&
           bytes_skip_nocase(&type, "application/") &&
           (bytes_is_nocase(type, "json") || bytes_ends(type, "+json")) &&
           (!rest.len || bytes_is_nocase(bytes_trim(rest), "charset=utf-8"));
}
