#include "sandbox-glue/copy/create.h"

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/copy/dotenv_files.h"
#include "sandbox-glue/copy/repository.h"
#include "sandbox-glue/copy/transfer.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/sensitive.h"
#include "state/folder.h"

enum { MOST_NAMED = 3 };

bool copy_judge_project(const char *project, const struct config *config, struct error *error)
{
    AUTO_STRING *home = path_resolve("~", NULL);
    AUTO_STRVEC secrets = {0};
    sensitive_list_secrets(config, &secrets);
    if (path_is_within(home, project) || path_is_within(state_path(STATE_FOLDER), project))
        return fail_usage(error, "%s is not copied, as it holds %s; go to a project's folder",
                          project, path_is_within(home, project) ? "your home" : "our state");
    for (strv secret = strvec_items(&secrets); *secret; secret += 2)
        if (path_is_within(project, secret[0]))
            return fail_usage(error, "%s is not copied, as it lies in %s (%s)", project, secret[0],
                              secret[1]);
    return true;
}

/* A template with no secret in it is copied as any file is. */
static bool sort_dotenvs(struct copy *copy, struct listing *listing, struct error *error)
{
    AUTO_BENEATH project = NO_BENEATH;
    AUTO_BUF file = GUARDED_BUF;
    if (!beneath_open(&project, copy->project, error))
        return false;
    for (size_t i = 0; i < listing->count; i++) {
        struct item *item = &listing->items[i];
        bool has_secret = true;
        if (item->kind != ITEM_DOTENV)
            continue;
        if (dotenv_is_template(item->path) && beneath_read(&project, item->path, MIB, &file) &&
            !path_set_covers(&listing->dependencies, bytes_of(item->path)) &&
            !dotenv_has_secret(buf_view(&file), &has_secret, error))
            return false;
        if (has_secret)
            STRVEC_ADD(&copy->dotenvs, item->path);
        else
            item->kind = ITEM_PROJECT;
    }
    strvec_add_all(&copy->withheld, strvec_items(&copy->dotenvs));
    return true;
}

static void report_ignored(const struct strvec *ignored, struct strvec *notices)
{
    AUTO_BUF examples = {0};
    for (size_t i = 0; i < size_min(ignored->count, MOST_NAMED); i++)
        buf_printf(&examples, "%s%s", i ? ", " : "", ignored->items[i]);
    if (ignored->count)
        strvec_printf(notices, "left out %zu ignored path%s (%s%s); --include PATH brings one in",
                      ignored->count, ignored->count == 1 ? "" : "s", buf_string(&examples),
                      ignored->count > MOST_NAMED ? ", ..." : "");
}

static void note_left_out(struct copy *copy, struct listing *listing,
                          const struct path_set *with_keys, struct strvec *notices)
{
    report_ignored(&listing->ignored, notices);
    for (strv secret = strvec_items(&listing->secrets); *secret; secret += 2) {
        strvec_printf(notices, "left out %s (%s)", secret[0], secret[1]);
        STRVEC_ADD(&copy->withheld, secret[0]);
    }
    for (strv path = strvec_items(&with_keys->paths); *path; path++) {
        strvec_printf(notices, "left out %s, which holds a protected key", *path);
        STRVEC_ADD(&copy->withheld, *path);
    }
    for (size_t i = 0; i < listing->count; i++)
        if (path_set_has(with_keys, bytes_of(listing->items[i].path)))
            listing->items[i].copied.path = NULL;

    for (strv path = strvec_items(&listing->dependencies.paths); *path; path++)
        if (!strv_has(strvec_items(&copy->dotenvs), bytes_of(*path)))
            STRVEC_ADD(&copy->dependencies, *path);
    for (size_t i = 0; i < listing->repository_count; i++)
        if (*listing->repositories[i].path)
            STRVEC_ADD(&copy->repositories, listing->repositories[i].path);
}

static bool add_history(struct copy *copy, const struct listing *listing, struct strvec *notices,
                        struct error *error)
{
    bool has_key = false;
    if (listing->repository_count && !repository_history_has_key(copy, listing, &has_key, error))
        return false;
    if (!has_key)
        return repository_copy_all(copy, listing, notices, error);
    STRVEC_ADD(notices, "git's history holds a protected key, so the copy starts without the "
                        "history. Replace that key: whoever has the repository has it too");
    return repository_start_afresh(copy, listing, error);
}

static bool write_manifest(const struct copy *copy, const struct listing *listing,
                           struct error *error)
{
    AUTO_BUF text = {0};
    for (const struct item *item = listing->items; item < listing->items + listing->count; item++)
        if (item->kind == ITEM_PROJECT && item->copied.path)
            manifest_add(&text, &item->copied);
    return manifest_save(copy, buf_view(&text), error);
}

bool copy_create(struct copy *copy, const struct config *config, strv included,
                 struct strvec *notices, struct error *error)
{
    AUTO_STRVEC secrets = {0};
    AUTO_LISTING listing = {0};
    AUTO_PATH_SET with_keys = {0};
    sensitive_list_secrets(config, &secrets);
    folder_remove(copy->work);
    folder_remove(copy->store);
    if (!listing_make(copy->project, included, strvec_items(&secrets), &listing, error) ||
        !sort_dotenvs(copy, &listing, error) || !folder_make(copy->work, 0755, error) ||
        !repository_make_store(copy, &listing, error) ||
        !transfer_files(copy, &listing, &with_keys, error))
        return false;
    note_left_out(copy, &listing, &with_keys, notices);
    return add_history(copy, &listing, notices, error) && write_manifest(copy, &listing, error) &&
           copy_save(copy, error);
}
