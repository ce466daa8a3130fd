#include "sandbox-glue/docker_wrapper/hermes_script.h"

#include "config/catalogue.h"
#include "tokens/token.h"

#define SNAPSHOT "/hermes-snap-"

/* Takes the line that sources the snapshot, and what precedes it. The lines from `builtin cd` on
 * hold the command, which may say anything. */
static bool take_source_line(struct bytes *script, struct bytes *before, struct bytes *line)
{
    for (struct bytes rest = *script; rest.len && !bytes_starts(rest, "builtin cd ");
         bytes_take(&rest, 1)) {
        *before = bytes_first(*script, script->len - rest.len);
        *line = bytes_take_until(&rest, "\n");
        if (bytes_starts(*line, "source ") && bytes_has(*line, SNAPSHOT)) {
            *script = rest;
            return true;
        }
    }
    return false;
}

/* The step is on the same line, so that bash's messages keep their line numbers. It leaves alone a
 * variable that the agent has set to something other than a token. */
void hermes_script_renew_tokens(struct bytes script, strv tokens, struct buf *out)
{
    struct bytes before, line;
    if (!take_source_line(&script, &before, &line)) {
        buf_add(out, script);
        return;
    }

    AUTO_BUF after = {0};
    buf_add(out, before);
    for (size_t i = 0; tokens[i]; i++) {
        struct bytes entry = bytes_of(tokens[i]);
        AUTO_STRING *name = bytes_copy(bytes_cut(&entry, '='));
        if (!name_is_variable(bytes_of(name)))
            continue;
        buf_printf(out, "__egress_token_%zu=${%s-}; ", i, name);
        buf_printf(&after, "; [[ ${%s-} != *" TOKEN_MARK "* ]] || %s=$__egress_token_%zu", name,
                   name, i);
    }
    buf_add(out, line);
    buf_add(out, buf_view(&after));
    buf_add(out, script);
}

bool hermes_script_is_internal(struct bytes script)
{
    strv file_tools = STRV("cat ", "head ", "sed -n ", "wc ", "base64 ", "command -v ", "test -e ",
                           "echo $HOME'", "echo ~");
    size_t at = bytes_find(script, BYTES("\neval '"));
    if (at == NOT_FOUND)
        return bytes_has(script, SNAPSHOT);

    struct bytes command = bytes_from(script, at + strlen("\neval '"));
    for (; *file_tools; file_tools++)
        if (bytes_starts(command, *file_tools))
            return true;
    return false;
}
