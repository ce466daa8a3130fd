#include "proxy/policy/scope.h"

#include "base/encoding.h"

enum { MOST_DECODINGS = 4 };

/* Decodes until nothing changes. False if that takes unreasonably long. */
static bool decode_fully(struct bytes text, struct buf *out)
{
    buf_add(out, text);
    for (int i = 0; i < MOST_DECODINGS; i++) {
        AUTO_BUF before = buf_take(out);
        percent_decode(buf_view(&before), out);
        if (buf_len(out) == buf_len(&before))
            return true;
    }
    return false;
}

static bool is_plain_byte(int c)
{
    return c >= ' ' && c != 0x7f && c != '\\' && c != 0xc0 && c != 0xc1; /* overlong UTF-8 */
}

static bool is_dot_or_blank(int c)
{
    return c == '.' || c == ' ';
}

static bool is_plain_decoded(struct bytes path)
{
    if (!bytes_all(path, is_plain_byte) || bytes_has(path, "%u") || bytes_has(path, "%U"))
        return false;
    while (path.len) {
        struct bytes segment = bytes_cut(&path, '/');
        segment = bytes_take_until(&segment, ";?#"); /* some servers end a segment at these */
        if (bytes_has(segment, ".") && bytes_all(segment, is_dot_or_blank))
            return false;
    }
    return true;
}

bool path_decode(struct bytes path, struct buf *out)
{
    return decode_fully(path, out) && is_plain_decoded(buf_view(out));
}

bool path_is_plain(struct bytes path)
{
    AUTO_BUF decoded = {0};
    return path_decode(path, &decoded);
}

/* With one place to go back to, the time is at worst the product of the lengths. */
bool glob_matches(struct bytes pattern, struct bytes segment)
{
    size_t p = 0, s = 0, star = NOT_FOUND, covered = 0;
    while (s < segment.len) {
        if (bytes_peek(pattern, p) == '*') {
            star = ++p;
            covered = s;
        } else if (bytes_peek(pattern, p) == bytes_peek(segment, s)) {
            p++;
            s++;
        } else if (star != NOT_FOUND) {
            p = star;
            s = ++covered;
        } else {
            return false;
        }
    }
    while (bytes_peek(pattern, p) == '*')
        p++;
    return p == pattern.len;
}

bool path_matches(struct bytes pattern, struct bytes path)
{
    for (;;) {
        struct bytes wanted = bytes_take_until(&pattern, "/");
        if (!glob_matches(wanted, bytes_take_until(&path, "/")))
            return false;
        if (!bytes_skip(&pattern, "/"))
            return path.len == 0 || bytes_ends(wanted, "*");
        if (!bytes_skip(&path, "/"))
            return false;
    }
}

/* Servers differ in when they decode, so the path has to match both before and after. */
static bool paths_admit(strv patterns, struct bytes path)
{
    AUTO_BUF decoded = {0};
    if (!path_decode(path, &decoded))
        return false;

    for (; *patterns; patterns++) {
        AUTO_BUF pattern = {0};
        if (path_matches(bytes_of(*patterns), path) &&
            decode_fully(bytes_of(*patterns), &pattern) &&
            path_matches(buf_view(&pattern), buf_view(&decoded)))
            return true;
    }
    return false;
}

static bool is_read_only(strv methods)
{
    for (; *methods; methods++)
        if (!strv_has(STRV("GET", "HEAD", "OPTIONS"), bytes_of(*methods)))
            return false;
    return true;
}

static const char *methods_objection(strv methods, const struct head *request)
{
    if (!strv_has(methods, request->method))
        return "this method";
    for (size_t i = 0; i < request->fields.count; i++) {
        const struct field *field = &request->fields.items[i];
        if (field->kind == FIELD_METHOD_OVERRIDE && !strv_has(methods, field->value))
            return "the method in the override header";
    }
    if (request->upgrades && !strv_has(methods, BYTES("POST")))
        return "a WebSocket, which can write just as POST does";
    return is_read_only(methods) && request_has_body(request) ? "a body, being read-only" : NULL;
}

const char *scope_objection(const struct scope *scope, const struct head *request)
{
    if (scope->paths && !paths_admit(scope->paths, request_path(request)))
        return "this path";
    return scope->methods ? methods_objection(scope->methods, request) : NULL;
}

/* As the most lenient server would read it: in lower case, and with no empty segment or parameter.
 */
static void add_loosely(struct bytes path, struct buf *out)
{
    while (path.len) {
        struct bytes segment = bytes_cut(&path, '/');
        segment = bytes_take_until(&segment, ";?#");
        buf_add_text(out, segment.len ? "/" : "");
        for (size_t i = 0; i < segment.len; i++)
            buf_add_byte(out, to_lower(bytes_peek(segment, i)));
    }
}

static bool paths_may_cover(strv patterns, struct bytes path)
{
    AUTO_BUF decoded = {0};
    AUTO_BUF loose = {0};
    if (!path_decode(path, &decoded))
        return true;
    add_loosely(buf_view(&decoded), &loose);
    buf_add_byte(&loose, '/');

    for (struct bytes folder = buf_view(&loose); *patterns; patterns++) {
        AUTO_BUF written = {0};
        AUTO_BUF pattern = {0};
        decode_fully(bytes_of(*patterns), &written);
        add_loosely(buf_view(&written), &pattern);
        if (path_matches(buf_view(&pattern), folder) ||
            path_matches(buf_view(&pattern), bytes_first(folder, folder.len - 1)))
            return true;
    }
    return false;
}

static bool methods_may_cover(strv methods, const struct head *request)
{
    for (; *methods; methods++)
        if (bytes_is_nocase(request->method, *methods) ||
            (request->upgrades && string_is(*methods, "POST")))
            return true;
    return fields_find(&request->fields, FIELD_METHOD_OVERRIDE);
}

bool scope_may_cover(const struct scope *scope, const struct head *request)
{
    return (!scope->paths || paths_may_cover(scope->paths, request_path(request))) &&
           (!scope->methods || methods_may_cover(scope->methods, request));
}
