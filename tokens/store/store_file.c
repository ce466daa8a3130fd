/* The token store on disk.
 *
 * tokens.json has every holder, so that a rotation is one rename. Once it is large, the daemon adds
 * each set of edits to tokens.journal instead, as one line, and writes the whole anew only when the
 * journal has outgrown it. Each tokens.json has a random `journal`, which the journal's first line
 * repeats. A journal with another is left over from an earlier tokens.json, and is ignored. */
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "tokens/store/store.h"
#include "tokens/token.h"

#define LARGEST_STORE     (256 * MIB) /* both files together */
#define LARGEST_REWRITTEN MIB         /* a tokens.json up to this size has no journal */

enum { FORMAT_VERSION = 1 };

static bool read_token(struct holder *holder, const char *credential, const char *token,
                       millis retires)
{
    if (!credential || !token_appears_in(bytes_of(token)) ||
        !bytes_all(bytes_of(token), is_visible))
        return false;
    holder_issue(holder, credential, string_copy(token))->retires = retires;
    return true;
}

static bool read_holder(struct token_store *store, const cJSON *json, bool is_edit)
{
    const char *name = json_text(json, "name");
    const cJSON *tokens = json_get(json, "tokens");
    if (!holder_name_is_valid(bytes_of(name)) || token_store_find(store, name) ||
        !cJSON_IsObject(tokens))
        return false;

    struct holder *holder = token_store_add(store, name, json_text(json, "backend"));
    holder->is_removed = is_edit && json_flag(json, "removed");
    holder->is_limited = json_get(json, "only");
    holder->expires = json_number(json, "expires");
    holder->budget = string_copy(json_text(json, "budget"));
    holder->created = json_number(json, "created");
    json_strvec(json, "only", &holder->only);
    JSON_EACH (item, tokens)
        if (!read_token(holder, item->string, cJSON_GetStringValue(item), 0))
            return false;
    JSON_EACH (item, json_get(json, "retiring"))
        if (json_number(item, "until") <= 0 ||
            !read_token(holder, json_text(item, "credential"), json_text(item, "token"),
                        json_number(item, "until")))
            return false;
    return (!json_get(json, "expires") || holder->expires > 0) &&
           (!json_get(json, "budget") || money_of(holder->budget) >= 0);
}

static bool read_holders(struct token_store *store, const cJSON *holders, bool are_edits)
{
    JSON_EACH (holder, holders)
        if (!read_holder(store, holder, are_edits))
            return false;
    return cJSON_IsArray(holders);
}

bool token_edits_parse(struct bytes line, struct token_store *edits)
{
    AUTO_JSON *json = json_parse(line);
    return read_holders(edits, json, true);
}

static bool fail_damaged(enum state_file file, struct error *error)
{
    return fail(error,
                "%s is damaged; restore it, or delete %s and run `hermes-egress setup` to "
                "get new tokens",
                state_path(file), file == STATE_TOKENS ? "it" : "tokens.json");
}

static bool read_whole(struct token_store *store, struct bytes text, struct error *error)
{
    struct token_files *files = &store->files;
    AUTO_JSON *json = json_parse(text);
    if (json_number(json, "version") > FORMAT_VERSION)
        return fail(error, "%s was written by a newer hermes-egress; upgrade this one",
                    state_path(STATE_TOKENS));

    files->whole_size = text.len;
    return (json_number(json, "version") == FORMAT_VERSION &&
            bytes_to_string(bytes_of(json_text(json, "journal")), files->journal_id,
                            sizeof files->journal_id) &&
            read_holders(store, json_get(json, "holders"), false)) ||
           fail_damaged(STATE_TOKENS, error);
}

/* A last line without its end is an edit that was never finished, nor reported as done. */
static bool read_journal(struct token_store *store, struct bytes text, struct error *error)
{
    while (text.len && !bytes_ends(text, "\n"))
        text.len--;
    struct bytes rest = text;
    if (!*store->files.journal_id || !bytes_is(bytes_cut(&rest, '\n'), store->files.journal_id))
        return true;

    store->files.journal_size = text.len;
    while (rest.len) {
        AUTO_TOKEN_EDITS edits = {0};
        if (!token_edits_parse(bytes_cut(&rest, '\n'), &edits))
            return fail_damaged(STATE_TOKEN_JOURNAL, error);
        token_store_apply(store, &edits);
    }
    return true;
}

uint64_t token_files_stamp(void)
{
    uint64_t whole = file_stamp(state_path(STATE_TOKENS));
    return whole ? whole + 3 * file_stamp(state_path(STATE_TOKEN_JOURNAL)) : 0;
}

/* The journal is read first. A reader without the lock then meets either its tokens.json, or a
 * later one that has all of it. */
struct token_store *token_store_load(struct error *error)
{
    const char *path = state_path(STATE_TOKENS);
    struct token_store *store = NEW(struct token_store);
    AUTO_BUF journal = {0};
    AUTO_BUF text = {0};
    store->files.stamp = token_files_stamp();
    if (!file_exists(path) ||
        (file_read_optional(state_path(STATE_TOKEN_JOURNAL), LARGEST_STORE, &journal, error) &&
         file_read(path, LARGEST_STORE, &text, error) &&
         read_whole(store, buf_view(&text), error) &&
         read_journal(store, buf_view(&journal), error))) {
        store->changed = false;
        return store;
    }
    token_store_free(store);
    return NULL;
}

static void print_holder(const struct holder *holder, struct buf *out)
{
    AUTO_JSON *json = must(cJSON_CreateObject());
    json_add_text(json, "name", holder->name);
    if (holder->is_removed)
        json_add_flag(json, "removed", true);
    if (holder->backend)
        json_add_text(json, "backend", holder->backend);
    if (holder->is_limited)
        json_add_strv(json, "only", strvec_items(&holder->only));
    if (holder->expires)
        json_add_number(json, "expires", holder->expires);
    if (holder->budget)
        json_add_text(json, "budget", holder->budget);
    if (holder->created)
        json_add_number(json, "created", holder->created);

    cJSON *tokens = must(cJSON_AddObjectToObject(json, "tokens"));
    cJSON *retiring = NULL;
    LIST_EACH (struct issued_token, issued, &holder->tokens, node) {
        if (!issued->retires) {
            must(cJSON_AddStringToObject(tokens, issued->credential, issued->token));
            continue;
        }
        retiring = retiring ? retiring : must(cJSON_AddArrayToObject(json, "retiring"));
        cJSON *entry = json_append_object(retiring);
        json_add_text(entry, "credential", issued->credential);
        json_add_text(entry, "token", issued->token);
        json_add_number(entry, "until", issued->retires);
    }
    AUTO_STRING *text = must(cJSON_PrintUnformatted(json));
    buf_add_text(out, text);
}

void token_edits_print(const struct token_store *edits, struct buf *out)
{
    buf_add_byte(out, '[');
    LIST_EACH (struct holder, holder, &edits->holders, node) {
        buf_add_text(out, holder->node.previous ? "," : "");
        print_holder(holder, out);
    }
    buf_add_text(out, "]\n");
}

static void print_row(const struct holder *holder, struct buf *out)
{
    if (holder->is_removed)
        return;
    buf_add_text(out, bytes_ends(buf_view(out), "[") ? "\n" : ",\n");
    print_holder(holder, out);
}

bool token_store_save_whole(const struct token_store *store, const struct token_store *edits,
                            struct token_files *files, struct error *error)
{
    struct token_files saved = {0};
    unsigned char random[sizeof saved.journal_id / 2];
    AUTO_BUF text = {0};
    if (state_is_read_only())
        return true;
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(saved.journal_id, sizeof saved.journal_id, random, sizeof random);

    buf_printf(&text, "{\"version\":%d,\"journal\":\"%s\",\"holders\":[", FORMAT_VERSION,
               saved.journal_id);
    LIST_EACH (struct holder, holder, &store->holders, node)
        if (!token_store_find(edits, holder->name))
            print_row(holder, &text);
    LIST_EACH (struct holder, holder, &edits->holders, node)
        print_row(holder, &text);
    buf_add_text(&text, "\n]}\n");

    if (buf_len(&text) > LARGEST_STORE)
        return fail(error, "%s would pass its limit of %zu MiB; revoke the tokens that nobody uses",
                    state_path(STATE_TOKENS), LARGEST_STORE / MIB);
    if (!file_replace(state_path(STATE_TOKENS), buf_view(&text), 0600, error))
        return false;
    unlink(state_path(STATE_TOKEN_JOURNAL));
    saved.whole_size = buf_len(&text);
    saved.stamp = token_files_stamp();
    *files = saved;
    return true;
}

bool token_store_save(struct token_store *store, struct error *error)
{
    store->changed = store->changed &&
                     !token_store_save_whole(store, &(struct token_store){0}, &store->files, error);
    return !store->changed;
}

/* What follows `size` is half a line that an earlier failure left. */
static bool append(size_t size, struct bytes line, struct error *error)
{
    const char *path = state_path(STATE_TOKEN_JOURNAL);
    AUTO_FD fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 && fd_write(fd, line) && fdatasync(fd) == 0)
        return true;
    error_set_errno(error, "cannot write %s", path);
    return fd >= 0 && ftruncate(fd, (off_t)size) != 0 && fail_in(error, "it may be saved or not");
}

bool token_store_save_edits(const struct token_store *store, const struct token_store *edits,
                            struct token_files *files, struct error *error)
{
    AUTO_BUF text = {0};
    if (files->journal_size == 0)
        buf_printf(&text, "%s\n", files->journal_id);
    token_edits_print(edits, &text);

    size_t size = files->journal_size + buf_len(&text);
    if (state_is_read_only() || !*files->journal_id || files->whole_size <= LARGEST_REWRITTEN ||
        size > files->whole_size || size + files->whole_size > LARGEST_STORE)
        return token_store_save_whole(store, edits, files, error);

    bool is_saved = files->journal_size ? append(files->journal_size, buf_view(&text), error)
                                        : file_replace(state_path(STATE_TOKEN_JOURNAL),
                                                       buf_view(&text), 0600, error);
    files->journal_size = is_saved ? size : files->journal_size;
    files->stamp = token_files_stamp();
    return is_saved;
}
