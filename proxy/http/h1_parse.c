#include "proxy/http/h1.h"
#include "proxy/http/h1_mend.h"

enum { LONGEST_CHUNK_LINE = 1024 };

#define BARE_LF MALFORMED("a line ends with a bare LF instead of CRLF")

static enum h1_step flawed(struct h1_event *event, struct flaw flaw)
{
    event->flaw = flaw;
    return H1_FLAW;
}

/* A response may end its lines with a bare LF (RFC 9112 §2.2). But if its first line has CRLF, an
 * LF that a server copied into a value must not end the block, and turn its other fields into body.
 */
static bool ends_as_it_began(struct bytes block)
{
    struct bytes rest = block;
    return !bytes_ends(bytes_cut(&rest, '\n'), "\r") || rest.len == 0 ||
           bytes_ends(block, "\r\n\r\n");
}

/* Consumes the lines up to an empty one, once they have all come. */
static enum h1_step take_block(struct h1_parser *parser, struct bytes *in, struct bytes *block,
                               struct h1_event *event)
{
    struct bytes allowed = bytes_first(*in, parser->head_limit);
    for (size_t end;
         (end = bytes_find(bytes_from(allowed, parser->scanned), BYTES("\n"))) != NOT_FOUND;) {
        bool has_cr = end && bytes_peek(allowed, parser->scanned + end - 1) == '\r';
        if (!has_cr && !parser->reads_responses)
            return flawed(event, BARE_LF);
        parser->scanned += end + 1;
        if (end == has_cr) {
            *block = bytes_take(in, parser->scanned);
            parser->scanned = 0;
            return ends_as_it_began(*block) ? H1_HEAD : flawed(event, BARE_LF);
        }
    }
    return in->len >= parser->head_limit ? flawed(event, HEAD_TOO_LARGE) : H1_MORE;
}

static struct flaw parse_fields(const struct h1_parser *parser, struct bytes block,
                                struct h1_event *event, struct fields *out)
{
    if (parser->reads_responses)
        return h1_mend_fields(block, event, out);

    *out = (struct fields){event->storage, 0};
    for (struct bytes line; (line = h1_take_line(&block)).len;) {
        if (is_blank(bytes_peek(line, 0)))
            return MALFORMED("a field is folded over two lines");
        if (out->count == MOST_FIELDS)
            return HEAD_TOO_LARGE;

        struct bytes name = bytes_take(&line, bytes_find(line, BYTES(":")));
        if (!bytes_skip(&line, ":"))
            return MALFORMED("a field lacks its colon");
        out->items[out->count++] = (struct field){.name = name, h1_trim(line)};
    }
    return NO_FLAW;
}

static bool parse_version(struct bytes version, struct h1_event *event)
{
    event->is_legacy = bytes_is(version, "HTTP/1.0");
    return event->is_legacy || bytes_is(version, "HTTP/1.1");
}

/* RFC 9112 §3.2 */
static void parse_target(struct bytes target, struct head *head)
{
    if (bytes_is(head->method, "CONNECT")) {
        head->authority = bytes_take(&target, target.len);
    } else {
        head->scheme = bytes_skip_nocase(&target, "http://")    ? SCHEME_HTTP
                       : bytes_skip_nocase(&target, "https://") ? SCHEME_HTTPS
                                                                : SCHEME_UNSTATED;
        if (head->scheme)
            head->authority = bytes_take_until(&target, "/?");
    }
    head->target = target;
}

static struct flaw parse_request_line(struct bytes line, struct h1_event *event)
{
    event->head.method = bytes_cut(&line, ' ');
    parse_target(bytes_cut(&line, ' '), &event->head);
    if (!parse_version(line, event))
        return MALFORMED("its first line is not `METHOD target HTTP/1.1`");
    if (event->head.scheme && event->head.authority.len == 0)
        return MALFORMED("its URL has no host");
    return NO_FLAW;
}

/* A later minor version is read as 1.1 (RFC 9110 §2.5). Nothing depends on the reason. */
static struct flaw parse_status_line(struct bytes line, struct h1_event *event)
{
    struct bytes version = bytes_take_until(&line, " \t");
    bytes_take_while(&line, is_blank);
    struct bytes digits = bytes_take_until(&line, " \t");
    bytes_take(&line, 1); /* further blanks belong to the reason */

    uint64_t minor, status;
    if (!bytes_skip_nocase(&version, "HTTP/1.") || !bytes_to_number(version, 10, 9, &minor) ||
        digits.len != 3 || !bytes_to_number(digits, 10, 999, &status) || bytes_has(line, "\r"))
        return MALFORMED("its first line is not an HTTP/1.1 status line");
    event->is_legacy = minor == 0;
    event->head.status = (unsigned)status;
    event->head.reason = bytes_all(line, is_value_byte) ? line : NO_BYTES;
    return NO_FLAW;
}

static struct flaw parse_first_line(const struct h1_parser *parser, struct bytes line,
                                    struct h1_event *event)
{
    event->head = (struct head){0};
    return (parser->reads_responses ? parse_status_line : parse_request_line)(line, event);
}

/* Another protocol shows in its first bytes, and is refused without waiting for an empty line. */
static struct flaw check_beginning(const struct h1_parser *parser, struct bytes in,
                                   struct h1_event *event)
{
    size_t line_end = bytes_find(in, BYTES("\n"));
    if (!parser->reads_responses &&
        size_min(line_end, in.len) > size_min(LONGEST_TARGET + KIB, parser->head_limit - 1))
        return (struct flaw){FLAW_TARGET_TOO_LONG, "the target is too long"};
    if (line_end != NOT_FOUND)
        return parse_first_line(parser, h1_take_line(&in), event);
    return in.len == 0 || is_token_byte(bytes_peek(in, 0)) || bytes_is(in, "\r")
               ? NO_FLAW
               : MALFORMED("it is not HTTP");
}

static struct flaw choose_framing(struct h1_parser *parser, struct h1_event *event)
{
    struct head *head = &event->head;
    bool chunked = fields_find(&head->fields, FIELD_TRANSFER_ENCODING);
    if (chunked && event->is_legacy)
        return MALFORMED("HTTP/1.0 has no Transfer-Encoding");

    event->is_last =
        fields_list(&head->fields, FIELD_CONNECTION, BYTES("close")) ||
        (event->is_legacy && !fields_list(&head->fields, FIELD_CONNECTION, BYTES("keep-alive")));
    parser->state = H1_IN_SIZED;
    parser->remaining = 0;

    if (parser->reads_responses && !response_allows_body(head->status, parser->answers_head)) {
        parser->state = head->status < 200 ? H1_AT_HEAD : H1_IN_SIZED;
    } else if (chunked) {
        head->body = BODY_STREAMED;
        parser->state = H1_AT_CHUNK;
    } else if (head->has_length) {
        head->body = BODY_SIZED;
        parser->remaining = head->length;
    } else if (parser->reads_responses) {
        head->body = BODY_STREAMED;
        parser->state = H1_UNTIL_CLOSE;
        event->is_last = true;
    }
    head->is_whole = parser->state == H1_IN_SIZED && parser->remaining == 0;
    return NO_FLAW;
}

/* RFC 6455 §4.1 and §4.2.2 */
static bool upgrades_to_websocket(const struct h1_event *event)
{
    const struct head *head = &event->head;
    return (head->status == 101 || (bytes_is(head->method, "GET") && head->is_whole)) &&
           !event->is_legacy && fields_list(&head->fields, FIELD_UPGRADE, BYTES("websocket")) &&
           fields_list(&head->fields, FIELD_CONNECTION, BYTES("upgrade"));
}

static struct flaw parse_block(struct h1_parser *parser, struct bytes block, struct h1_event *event)
{
    struct head *head = &event->head;
    struct flaw flaw = parse_first_line(parser, h1_take_line(&block), event);
    if (!flaw.kind)
        flaw = parse_fields(parser, block, event, &head->fields);
    if (!flaw.kind && parser->reads_responses)
        h1_mend_framing(head, response_allows_body(head->status, parser->answers_head));
    if (!flaw.kind)
        flaw = parser->reads_responses ? response_validate(head) : request_validate(head);
    if (flaw.kind)
        return flaw;

    bool needs_host = !parser->reads_responses && !event->is_legacy && head->target.len;
    if (needs_host && !fields_find(&head->fields, FIELD_HOST))
        return MALFORMED("it has no Host");
    flaw = choose_framing(parser, event);
    head->upgrades = upgrades_to_websocket(event);
    return flaw;
}

static enum h1_step parse_head(struct h1_parser *parser, struct bytes *in, struct h1_event *event)
{
    /* RFC 9112 §2.2 */
    while (parser->scanned == 0 &&
           (bytes_skip(in, "\r\n") || (parser->reads_responses && bytes_skip(in, "\n"))))
        ;

    struct bytes block;
    enum h1_step step = take_block(parser, in, &block, event);
    if (step == H1_HEAD)
        return (event->flaw = parse_block(parser, block, event)).kind ? H1_FLAW : H1_HEAD;
    if (step == H1_FLAW && event->flaw.kind == FLAW_MALFORMED)
        return step;

    struct flaw flaw = check_beginning(parser, *in, event);
    return flaw.kind ? flawed(event, flaw) : step;
}

static bool is_extension_byte(int c)
{
    return is_visible(c) || is_blank(c);
}

/* RFC 9112 §7.1. Extensions are not passed on. */
static enum h1_step parse_chunk_size(struct h1_parser *parser, struct bytes *in,
                                     struct h1_event *event)
{
    size_t end = bytes_find(bytes_first(*in, LONGEST_CHUNK_LINE), BYTES("\n"));
    if (end == NOT_FOUND)
        return in->len < LONGEST_CHUNK_LINE
                   ? H1_MORE
                   : flawed(event, MALFORMED("a chunk's size is too long"));
    parser->chunk_has_bare_lf = end == 0 || bytes_peek(*in, end - 1) != '\r';
    if (parser->chunk_has_bare_lf && !parser->reads_responses)
        return flawed(event, BARE_LF);

    struct bytes line = h1_take_line(in);
    struct bytes digits = bytes_take_while(&line, is_hex);
    bytes_take_while(&line, is_blank);
    if (!bytes_to_number(digits, 16, INT64_MAX, &parser->remaining) ||
        (line.len &&
         !(bytes_starts(line, ";") &&
           bytes_all(line, parser->reads_responses ? is_value_byte : is_extension_byte))))
        return flawed(event, MALFORMED("a chunk's size is not a hexadecimal number"));

    parser->state = parser->remaining ? H1_IN_CHUNK : H1_AT_TRAILERS;
    return h1_parse(parser, in, event);
}

static enum h1_step parse_chunk_end(struct h1_parser *parser, struct bytes *in,
                                    struct h1_event *event)
{
    if (in->len == 0 || bytes_is(*in, "\r"))
        return H1_MORE;
    if (!bytes_skip(in, parser->chunk_has_bare_lf ? "\n" : "\r\n"))
        return flawed(event, MALFORMED("a chunk is longer than its size says"));
    parser->state = H1_AT_CHUNK;
    return parse_chunk_size(parser, in, event);
}

static enum h1_step parse_trailers(struct h1_parser *parser, struct bytes *in,
                                   struct h1_event *event)
{
    struct bytes block;
    enum h1_step step = take_block(parser, in, &block, event);
    if (step != H1_HEAD)
        return step;

    event->flaw = parse_fields(parser, block, event, &event->trailers);
    if (!event->flaw.kind)
        event->flaw = trailers_validate(&event->trailers);
    parser->state = H1_AT_HEAD;
    return event->flaw.kind ? H1_FLAW : H1_END;
}

static enum h1_step take_data(struct bytes *in, uint64_t *remaining, struct h1_event *event)
{
    event->data = bytes_take(in, *remaining < in->len ? (size_t)*remaining : in->len);
    *remaining -= event->data.len;
    return event->data.len ? H1_DATA : H1_MORE;
}

enum h1_step h1_parse(struct h1_parser *parser, struct bytes *in, struct h1_event *event)
{
    switch (parser->state) {
    case H1_AT_HEAD:
        return parse_head(parser, in, event);
    case H1_IN_SIZED:
        if (parser->remaining)
            return take_data(in, &parser->remaining, event);
        parser->state = H1_AT_HEAD;
        event->trailers = (struct fields){0};
        return H1_END;
    case H1_AT_CHUNK:
        return parse_chunk_size(parser, in, event);
    case H1_IN_CHUNK:
        if (parser->remaining)
            return take_data(in, &parser->remaining, event);
        parser->state = H1_AFTER_CHUNK;
        return parse_chunk_end(parser, in, event);
    case H1_AFTER_CHUNK:
        return parse_chunk_end(parser, in, event);
    case H1_AT_TRAILERS:
        return parse_trailers(parser, in, event);
    default:
        return take_data(in, &(uint64_t){UINT64_MAX}, event);
    }
}
