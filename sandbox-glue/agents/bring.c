#include "sandbox-glue/agents/bring.h"

#include <errno.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path_set.h"
#include "proxy/ipc/tokenize.h"
#include "sandbox-glue/agents/settings_text.h"
#include "sandbox-glue/workspace/key_search.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "sandbox-glue/workspace/sensitive.h"

#define LARGEST_FILE MIB

enum { MOST_FILES = 20000, MOST_DEPTH = 12 };

struct bringing {
    struct beneath *home;
    struct dotenv_grant grant;
    struct strvec *notices;
    struct strvec secrets;
    struct strvec files; /* a path of the host's, and then its path in the home */
    bool is_top;         /* the preset names the present file itself, and not its folder */
};

static bool is_settings(const char *path)
{
    struct bytes name = bytes_of(path);
    for (strv end = STRV(".json", ".jsonc", ".toml", ".yaml", ".yml", ".ini", ".conf", "rc"); *end;
         end++)
        if (bytes_ends(name, *end))
            return true;
    return false;
}

static bool is_kept_out(struct bringing *job, const char *source)
{
    AUTO_STRING *real = realpath(source, NULL);
    for (strv secret = strvec_items(&job->secrets); real && *secret; secret += 2)
        if (path_beneath(real, secret[0]) && !dotenv_is_named_so(real)) {
            strvec_printf(job->notices, "left out %s (%s)", source, secret[1]);
            return true;
        }
    return !real;
}

/* What the agent has changed in a folder of its own stays, until the user changes it too. */
static bool is_up_to_date(struct bringing *job, const struct stat *source, const char *path)
{
    struct stat status;
    return beneath_stat(job->home, path, &status) && status.st_mtime > source->st_ctime;
}

/* Links are followed, since people keep such files in a folder of dotfiles. */
static void collect(struct bringing *job, const char *source, const char *path, int depth)
{
    struct stat status;
    AUTO_STRVEC entries = {0};
    if (stat(source, &status) != 0 || depth > MOST_DEPTH ||
        job->files.count > 2 * (size_t)MOST_FILES || string_is(path_name(path), "node_modules") ||
        (S_ISREG(status.st_mode) && depth && !is_settings(path) &&
         is_up_to_date(job, &status, path)) ||
        is_kept_out(job, source))
        return;
    if (S_ISREG(status.st_mode))
        STRVEC_ADD(&job->files, source, path);

    folder_list(source, &entries);
    for (strv entry = strvec_items(&entries); *entry; entry++) {
        AUTO_STRING *inner = path_join(path, path_name(*entry));
        collect(job, *entry, inner, depth + 1);
    }
}

static bool find_keys(strv files, struct path_set *with_keys, struct error *error)
{
    AUTO_KEY_SEARCH search = {0};
    AUTO_STRVEC found = {0};
    for (; *files; files += 2) {
        AUTO_BUF file = {.care = BUF_WIPED};
        if (regular_file_read(*files, LARGEST_FILE, &file))
            key_search_add_data(&search, *files, buf_view(&file));
        if (files[2] && !key_search_is_full(&search))
            continue;
        if (!key_search_run(&search, &found, error))
            return false;
        key_search_free(&search);
    }
    path_set_add_all(with_keys, strvec_items(&found));
    return true;
}

static bool clean_text(struct bringing *job, const char *source, struct buf *text, bool has_key,
                       struct buf *out, struct error *error)
{
    AUTO_TOKENIZED tokenized = {0};
    AUTO_STRVEC emptied = {0};
    if (dotenv_is_named_so(source))
        return dotenv_rewrite(buf_view(text), job->grant, out, &emptied, error);
    if (has_key && !tokenize_request(job->grant.sandbox, STRV(buf_string(text)), &tokenized, error))
        return false;
    if (settings_text_clean(has_key ? bytes_of(tokenized.texts.items[0]) : buf_view(text),
                            is_settings(source), out) &&
        job->is_top)
        strvec_printf(job->notices,
                      "%s came without what looks like a secret; `hermes-egress protect` and "
                      "--only would bring a token for it",
                      source);
    return true;
}

static bool bring_file(struct bringing *job, const char *source, const char *path, bool has_key,
                       struct error *error)
{
    AUTO_BUF file = {.care = BUF_WIPED};
    AUTO_BUF text = {.care = BUF_WIPED};
    AUTO_BUF clean = {0};
    struct stat status;
    if (stat(source, &status) != 0 || !regular_file_read(source, LARGEST_FILE, &file)) {
        strvec_printf(job->notices, "left out %s, which is unreadable or over 1 MiB", source);
        return true;
    }

    text_normalize(buf_view(&file), &text);
    bool is_binary = bytes_find(buf_view(&text), bytes_at("", 1)) != NOT_FOUND;
    if (is_binary && (has_key || dotenv_is_named_so(source))) {
        strvec_printf(job->notices, "left out %s, which may hold a key", source);
        return true;
    }
    if (!is_binary && !clean_text(job, source, &text, has_key || job->is_top, &clean, error))
        return false;
    if (!beneath_force_parents(job->home, path) ||
        !beneath_write(job->home, path, buf_view(is_binary ? &file : &clean),
                       status.st_mode & 0755))
        strvec_printf(job->notices, "left out %s: %s", source, strerror(errno));
    return true;
}

static char *host_path(const struct preset *preset, const char *path)
{
    const char *moved = preset->folder ? getenv(preset->folder_variable) : NULL;
    const char *inner = moved && *moved ? path_beneath(path, preset->folder) : NULL;
    AUTO_STRING *written = path_join(inner ? moved : "~", inner ? inner : path);
    return path_resolve(written, NULL);
}

static bool bring_all(struct bringing *job, const struct preset *preset, struct error *error)
{
    AUTO_PATH_SET with_keys = {0};
    for (strv path = preset->settings.bring; path && *path; path++) {
        AUTO_STRING *source = host_path(preset, *path);
        collect(job, source, *path, 0);
    }
    if (job->files.count > 2 * (size_t)MOST_FILES)
        return fail(
            error, "the agent's settings have over %d files; narrow agents.%s.bring in egress.yaml",
            MOST_FILES, preset->settings.name);
    if (!find_keys(strvec_items(&job->files), &with_keys, error))
        return false;

    for (strv file = strvec_items(&job->files); *file; file += 2) {
        job->is_top = strv_has(preset->settings.bring, bytes_of(file[1]));
        if (!bring_file(job, file[0], file[1], path_set_has(&with_keys, bytes_of(*file)), error))
            return false;
    }
    return true;
}

bool bring_settings(const struct preset *preset, const struct config *config, struct beneath *home,
                    struct dotenv_grant grant, struct strvec *notices, struct error *error)
{
    struct bringing job = {home, grant, .notices = notices};
    sensitive_list_secrets(config, &job.secrets);
    bool is_done = bring_all(&job, preset, error);
    strvec_free(&job.secrets);
    strvec_free(&job.files);
    return is_done;
}
