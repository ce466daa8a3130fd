/* HTTP/1.1 (RFC 9112), without I/O. The parser is strict: what two parsers could read in two ways
 * is refused, not repaired. In a response it mends what leaves the body certain (h1_mend.h). The
 * writer frames a message anew from what was parsed. */
#pragma once

#include "proxy/http/message.h"

enum h1_state {
    H1_AT_HEAD,
    H1_IN_SIZED,
    H1_AT_CHUNK,
    H1_IN_CHUNK,
    H1_AFTER_CHUNK,
    H1_AT_TRAILERS,
    H1_UNTIL_CLOSE
};

struct h1_parser {
    size_t head_limit;
    bool reads_responses;
    bool answers_head; /* set by the owner for each response */

    enum h1_state state;
    size_t scanned; /* how much of an unfinished head was already searched */
    uint64_t remaining;
    bool chunk_has_bare_lf; /* after its size, and so after its data too */
};

enum h1_step { H1_MORE, H1_HEAD, H1_DATA, H1_END, H1_FLAW };

/* Its views point into the input, or into itself. */
struct h1_event {
    struct head head;
    bool is_legacy; /* HTTP/1.0 */
    bool is_last;   /* the connection ends after this message */
    struct bytes data;
    struct fields trailers;
    struct flaw flaw;
    struct field storage[MOST_FIELDS];
    char unfolded[8 * KIB]; /* the values of a response's folded fields */
    size_t unfolded_length;
};

/* Consumes one step of a message from `in`. After H1_MORE, what is left has to be offered again
 * with more behind it. An interim response is a head with no end. */
MUST_CHECK enum h1_step h1_parse(struct h1_parser *parser, struct bytes *in,
                                 struct h1_event *event);

/* Consumes a line, and returns it without its LF or CRLF. */
static inline struct bytes h1_take_line(struct bytes *block)
{
    struct bytes line = bytes_cut(block, '\n');
    return bytes_first(line, line.len - bytes_ends(line, "\r"));
}

/* Without the spaces and tabs around it. */
static inline struct bytes h1_trim(struct bytes text)
{
    bytes_take_while(&text, is_blank);
    while (text.len && is_blank(bytes_peek(text, text.len - 1)))
        text.len--;
    return text;
}

/* How a message is framed on this connection. */
struct h1_framing {
    bool chunked;
    bool is_last;
    bool says_keep_alive; /* for an HTTP/1.0 peer */
};

/* Without a target, the first line is left out. */
void h1_write_request(const struct head *head, struct h1_framing framing, struct buf *out);
void h1_write_response(const struct head *head, struct h1_framing framing, struct buf *out);
void h1_write_data(struct bytes data, struct h1_framing framing, struct buf *out);

/* The framing alone, for a caller that writes the data between the two. */
void h1_begin_data(size_t length, struct h1_framing framing, struct buf *out);
void h1_end_data(size_t length, struct h1_framing framing, struct buf *out);

void h1_write_end(const struct fields *trailers, struct h1_framing framing, struct buf *out);
