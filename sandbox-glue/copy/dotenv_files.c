#include "sandbox-glue/copy/dotenv_files.h"

#include <errno.h>

#include "base/encoding.h"
#include "base/folder.h"
#include "config/catalogue.h"
#include "config/dotenv.h"
#include "proxy/ipc/tokenize.h"
#include "sandbox-glue/copy/store.h"
#include "sandbox-glue/launch/admission.h"
#include "sandbox-glue/workspace/beneath.h"
#include "tokens/token.h"

bool dotenv_is_named_so(const char *path)
{
    return bytes_starts(bytes_of(path_name(path)), ".env");
}

bool dotenv_is_template(const char *path)
{
    struct bytes name = bytes_of(path_name(path));
    return bytes_is(name, ".envrc") || bytes_ends(name, ".example") ||
           bytes_ends(name, ".sample") || bytes_ends(name, ".template") ||
           bytes_ends(name, ".dist");
}

/* A NUL would end the text that the daemon searches. */
static bool tokenize_file(struct bytes file, const char *sandbox, struct tokenized *out,
                          struct error *error)
{
    AUTO_BUF text = GUARDED_BUF;
    text_normalize(file, &text);
    for (size_t i = 0; i < buf_len(&text); i++)
        if (text.data[i] == '\0')
            text.data[i] = ' ';
    return tokenize_request(sandbox, STRV(buf_string(&text)), out, error);
}

bool dotenv_has_secret(struct bytes file, bool *has_secret, struct error *error)
{
    AUTO_TOKENIZED tokenized = {0};
    if (!tokenize_file(file, NULL, &tokenized, error))
        return false;
    *has_secret = tokenized.replaced.count || text_has_key(bytes_of(tokenized.texts.items[0]));
    return true;
}

static bool is_reference(struct bytes value)
{
    return bytes_skip(&value, "${") && bytes_find(value, BYTES("}")) == value.len - 1 &&
           !bytes_has(value, ":");
}

static bool looks_secret(struct bytes name, struct bytes value)
{
    return text_has_key(value) || (value.len && !token_appears_in(value) && !is_reference(value) &&
                                   (name_looks_secret(name) || text_may_hold_secret(value)));
}

/* People keep old keys in comments, and a line that the grammar refuses may hold one too. */
static bool other_line_looks_secret(struct bytes line)
{
    struct bytes rest = line, name, value;
    AUTO_BUF parsed = GUARDED_BUF;
    bytes_take_while(&rest, is_blank);
    while (bytes_skip(&rest, "#"))
        ;
    value = dotenv_next_binding(&rest, &name, &parsed) ? buf_view(&parsed) : NO_BYTES;
    if (!value.len && bytes_has(line, "=")) {
        value = line;
        name = bytes_trim(bytes_cut(&value, '='));
        value = bytes_trim(value);
    }
    return text_has_key(line) || (value.len && looks_secret(name, value));
}

/* A variable of a credential gets its token whatever the file has, as it does in the environment.
 */
bool dotenv_rewrite(struct bytes file, struct dotenv_grant grant, struct buf *out,
                    struct strvec *emptied, struct error *error)
{
    AUTO_TOKENIZED tokenized = {0};
    AUTO_BUF value = GUARDED_BUF;
    if (!tokenize_file(file, grant.sandbox, &tokenized, error))
        return false;
    for (struct bytes rest = bytes_of(tokenized.texts.items[0]), name; rest.len;) {
        struct bytes before = rest;
        bool is_binding = dotenv_next_binding(&rest, &name, &value);
        struct bytes line = bytes_first(before, before.len - rest.len);
        if (!is_binding) {
            buf_add(out, other_line_looks_secret(line) ? BYTES("# (a secret was here)\n") : line);
            continue;
        }

        AUTO_STRING *variable = bytes_copy(name);
        const char *token = strv_value(strvec_items(&tokenized.tokens), variable);
        bool is_withheld = strv_has(strvec_items(&tokenized.withheld), name) ||
                           bytes_has(buf_view(&value), TOKENIZE_WITHHELD);
        bool is_secret = !token && !is_withheld && !admission_is_exposed(grant.exposed, name) &&
                         (looks_secret(name, buf_view(&value)) || text_has_key(line));
        if (is_secret)
            strvec_add_once(emptied, name);
        if (token || is_withheld || is_secret)
            buf_printf(out, "%.*s=%s\n", BYTES_ARG(bytes_first(line, bytes_find(line, BYTES("=")))),
                       token ? token : "");
        else
            buf_add(out, line);
    }
    return true;
}

static void report_emptied(const char *path, strv names, struct strvec *notices)
{
    AUTO_BUF list = {0};
    strv_join(names, ", ", &list);
    if (*names)
        strvec_printf(notices,
                      "%s: emptied %s. For a token, run `hermes-egress protect %s%s`; for the "
                      "secret itself, add --expose %s",
                      path, buf_string(&list), *names,
                      catalogue_find(bytes_of(*names)) ? "" : " HOST", *names);
}

static void forget_acknowledged(struct copy *copy, const char *path)
{
    AUTO_STRVEC others = {0};
    for (strv entry = strvec_items(&copy->acknowledged); *entry; entry++)
        if (!string_is(strchr(*entry, ' ') + 1, path))
            STRVEC_ADD(&others, *entry);
    strvec_assign(&copy->acknowledged, strvec_items(&others));
}

/* The sandbox may have put anything in the way, and then does without the file. */
bool dotenv_files_write(struct copy *copy, struct dotenv_grant grant, struct strvec *notices,
                        struct error *error)
{
    AUTO_BENEATH project = NO_BENEATH;
    AUTO_BENEATH work = NO_BENEATH;
    if (!copy->dotenvs.count)
        return true;
    if (!beneath_open(&project, copy->project, error) || !beneath_open(&work, copy->work, error))
        return false;

    for (strv path = strvec_items(&copy->dotenvs); *path; path++) {
        AUTO_BUF file = GUARDED_BUF;
        AUTO_BUF safe = {.care = BUF_WIPED};
        AUTO_STRVEC emptied = {0};
        bool is_read = beneath_read(&project, *path, MIB, &file);
        if (is_read && !dotenv_rewrite(buf_view(&file), grant, &safe, &emptied, error))
            return false;
        if (!is_read || !beneath_write(&work, *path, buf_view(&safe), 0600)) {
            if (errno != ENOENT)
                strvec_printf(notices, "%s is left out: %s", *path, strerror(errno));
            continue;
        }
        report_emptied(*path, strvec_items(&emptied), notices);
        forget_acknowledged(copy, *path);
        strvec_printf(&copy->acknowledged, "%s %s", store_blob_id(copy, buf_view(&safe)).hex,
                      *path);
    }
    return copy_save(copy, error);
}
