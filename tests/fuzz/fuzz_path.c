/* A pattern, then a path. Matching agrees with a plain recursive matcher; and a path that a rule
 * admits stays in that rule's folder, however often a server decodes it. */
#include "base/encoding.h"
#include "fuzz.h"
#include "proxy/policy/scope.h"

static bool matches_slowly(struct bytes pattern, struct bytes path)
{
    if (bytes_is(pattern, "*"))
        return true;
    if (bytes_starts(pattern, "*"))
        return matches_slowly(bytes_from(pattern, 1), path) ||
               (path.len && !bytes_starts(path, "/") &&
                matches_slowly(pattern, bytes_from(path, 1)));
    return bytes_peek(pattern, 0) == bytes_peek(path, 0) &&
           (path.len == 0 || matches_slowly(bytes_from(pattern, 1), bytes_from(path, 1)));
}

static void require_confined(struct bytes path)
{
    AUTO_BUF decoded = {0};
    require(bytes_starts(path, "/v1/") && !bytes_has(path, "\\"));
    for (struct bytes rest = path; rest.len;) {
        struct bytes segment = bytes_cut(&rest, '/');
        require(!bytes_is(bytes_trim(bytes_cut(&segment, ';')), ".."));
    }
    percent_decode(path, &decoded);
    if (buf_len(&decoded) < path.len)
        require_confined(buf_view(&decoded));
}

void fuzz(struct bytes input)
{
    struct bytes pattern = take_part(&input);
    size_t stars = 0;
    for (size_t i = 0; i < pattern.len; i++)
        stars += bytes_peek(pattern, i) == '*';

    bool matches = path_matches(pattern, input);
    if (stars <= 4 && input.len <= 48)
        require(matches == matches_slowly(pattern, input));

    struct head request = {.method = BYTES("GET"), .target = input};
    if (!scope_objection(&(struct scope){.paths = STRV("/v1/*")}, &request)) {
        require(path_is_plain(request_path(&request)));
        require_confined(request_path(&request));
    }
}
