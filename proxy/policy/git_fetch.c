#include "proxy/policy/git_fetch.h"

#include "base/strvec.h"
#include "proxy/http/inflater.h"
#include "proxy/policy/scope.h"

#define LARGEST_BODY (4 * MIB)

enum { LONGEST_LINE = 1024, LAST_SPECIAL_LENGTH = 2 };

static bool has_only(const struct head *request, enum field_kind kind, const char *value)
{
    return fields_count(&request->fields, kind) == 1 &&
           bytes_is(fields_find(&request->fields, kind)->value, value);
}

bool git_fetch_has_head(const struct head *request)
{
    const struct fields *fields = &request->fields;
    return bytes_is(request->method, "POST") && !request->upgrades && request_has_body(request) &&
           bytes_ends(request->target, "/git-upload-pack") && !bytes_has(request->target, "?") &&
           path_is_plain(request->target) && !fields_find(fields, FIELD_METHOD_OVERRIDE) &&
           has_only(request, FIELD_CONTENT_TYPE, "application/x-git-upload-pack-request") &&
           (!fields_find(fields, FIELD_CONTENT_ENCODING) ||
            has_only(request, FIELD_CONTENT_ENCODING, "gzip"));
}

static bool is_line_byte(int c)
{
    return c >= ' ' && c != 0x7f;
}

static bool is_fetch_line(struct bytes line)
{
    strv words =
        STRV("want", "have", "done", "shallow", "deepen", "deepen-relative", "deepen-since",
             "deepen-not", "filter", "want-ref", "ref-prefix", "peel", "symrefs", "unborn",
             "thin-pack", "no-progress", "include-tag", "ofs-delta", "sideband-all",
             "packfile-uris", "wait-for-done", "agent", "object-format", "session-id");
    line = bytes_first(line, line.len - bytes_ends(line, "\n"));
    if (!bytes_all(line, is_line_byte))
        return false;
    if (bytes_skip(&line, "command="))
        return strv_has(STRV("ls-refs", "fetch", "bundle-uri"), line);
    return strv_has(words, bytes_take_until(&line, " ="));
}

static bool are_fetch_lines(struct bytes body)
{
    for (struct bytes digits, line; body.len;) {
        uint64_t length;
        if (!bytes_read(&body, 4, &digits) || !bytes_to_number(digits, 16, LONGEST_LINE, &length))
            return false;
        if (length > LAST_SPECIAL_LENGTH &&
            (length <= 4 || !bytes_read(&body, length - 4, &line) || !is_fetch_line(line)))
            return false;
    }
    return true;
}

static bool inflate_whole(struct bytes body, struct buf *out)
{
    struct inflater *inflater = inflater_new(bytes_peek(body, 0));
    bool is_sound = true;
    while (is_sound && (body.len || inflater_owes_output(inflater))) {
        struct bytes piece = NO_BYTES;
        size_t before = body.len;
        is_sound = inflater_step(inflater, &body, 64 * KIB, &piece) && buf_len(out) <= LARGEST_BODY;
        buf_add(out, piece);
        if (!piece.len && body.len == before && inflater_is_at_end(inflater))
            break;
    }
    is_sound = is_sound && !body.len && inflater_is_at_end(inflater);
    inflater_free(inflater);
    return is_sound;
}

bool git_fetch_has_body(const struct head *request, struct bytes body)
{
    AUTO_BUF plain = {0};
    if (!fields_find(&request->fields, FIELD_CONTENT_ENCODING))
        return body.len <= LARGEST_BODY && are_fetch_lines(body);
    return inflate_whole(body, &plain) && are_fetch_lines(buf_view(&plain));
}
