#include "sandbox-glue/copy/repository.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/key_search.h"

/* A history can be gigabytes. The index comes first, and packs start with the newest objects. */
#define MOST_SEARCHED_BYTES (32 * MIB)
enum { MOST_SEARCHED_OBJECTS = 20000 };

#define COPIED_SETTINGS                                                                            \
    "^(remote\\..*\\.(url|pushurl|fetch|promisor|partialclonefilter)|branch\\..*\\.(remote|merge)" \
    "|submodule\\..*\\.(url|active)|core\\.(autocrlf|eol|filemode))$"

static bool append_to(const char *folder, const char *name, struct bytes more, struct error *error)
{
    AUTO_STRING *path = path_join(folder, name);
    FILE *file = more.len ? fopen(path, "ae") : NULL;
    bool is_written = file && fwrite(more.ptr, 1, more.len, file) == more.len;
    is_written &= file && fclose(file) == 0;
    return is_written || !more.len || fail_errno(error, "cannot write %s", path);
}

/* Appends the file's lines, if there is such a file. */
static bool read_lines(const char *name, const char *folder, struct buf *out, struct error *error)
{
    AUTO_STRING *path = path_resolve(name, folder);
    AUTO_BUF text = {0};
    if (!file_read_optional(path, 64 * MIB, &text, error))
        return false;
    buf_add(out, buf_view(&text));
    if (buf_len(&text) && !bytes_ends(buf_view(&text), "\n"))
        buf_add_byte(out, '\n');
    return true;
}

/* `repository` is NULL for a project that is only a folder of one. */
static bool read_ignore_rules(struct git project, const struct repository *repository,
                              struct buf *out, struct error *error)
{
    const char *settings = getenv("XDG_CONFIG_HOME");
    AUTO_STRING *usual = path_join(settings && *settings ? settings : "~/.config", "git/ignore");
    AUTO_STRING *own =
        repository ? path_join(repository->common_folder, "info/exclude")
                   : git_line(project, STRV("rev-parse", "--git-path", "info/exclude"), error);
    project.may_say_no = true;
    AUTO_STRING *named =
        own ? git_line(project, STRV("config", "--path", "core.excludesFile"), error) : NULL;
    return named && read_lines(*named ? named : usual, project.folder, out, error) &&
           read_lines(own, project.folder, out, error);
}

static bool copy_refs(const struct repository *repository, const char *git_folder,
                      struct error *error)
{
    AUTO_BUF shallow = {0};
    return read_lines("shallow", repository->common_folder, &shallow, error) &&
           append_to(git_folder, "packed-refs", buf_view(&repository->refs), error) &&
           append_to(git_folder, "shallow", buf_view(&shallow), error);
}

/* "" in a repository without a commit. */
static char *head_of(struct git git, struct error *error)
{
    git.may_say_no = true;
    return git_line(git, STRV("rev-parse", "-q", "--verify", "HEAD"), error);
}

static const struct repository *own_repository(const struct listing *listing)
{
    return listing->repository_count && !*listing->repositories[0].path ? listing->repositories
                                                                        : NULL;
}

bool repository_make_store(struct copy *copy, const struct listing *listing, struct error *error)
{
    const struct repository *own = own_repository(listing);
    struct git project = {.folder = copy->project};
    AUTO_BUF settings = {0};
    AUTO_BUF rules = {0};
    copy->object_format = string_copy(own ? own->object_format : "sha1");
    git_write_setting(BYTES("user.name"), BYTES("hermes-egress"), &settings);
    git_write_setting(BYTES("user.email"), BYTES("hermes-egress@localhost"), &settings);
    git_write_setting(BYTES("core.protectHFS"), BYTES("true"), &settings);
    git_write_identity(copy->project, &settings);
    if (!listing->has_ignore_rules)
        buf_add_text(&rules, "node_modules/\n.venv/\nvenv/\n__pycache__/\n");
    if (!store_init(copy, copy->store, true, error) ||
        !append_to(copy->store, "config", buf_view(&settings), error) ||
        (listing->has_ignore_rules && !read_ignore_rules(project, own, &rules, error)) ||
        !append_to(copy->store, "info/exclude", buf_view(&rules), error))
        return false;
    if (!own)
        return true;

    AUTO_STRING *head = head_of(project, error);
    copy->start = head && *head ? string_copy(head) : NULL;
    return head && copy_refs(own, copy->store, error);
}

static void want(struct path_set *known, struct bytes id, size_t *count, struct buf *ids)
{
    if (*count < MOST_SEARCHED_OBJECTS && path_set_add(known, id)) {
        buf_printf(ids, "%.*s\n", BYTES_ARG(id));
        ++*count;
    }
}

static bool list_unsearched(const struct copy *copy, const struct listing *listing, struct buf *ids,
                            struct error *error)
{
    AUTO_PATH_SET known = {0};
    AUTO_GIT_PIPE all = {0};
    size_t count = 0;
    for (const struct item *item = listing->items; item < listing->items + listing->count; item++)
        if (item->copied.path && item->copied.version.mode)
            path_set_add(&known, bytes_of(item->copied.version.id.hex));
    for (size_t i = 0; i < listing->repository_count; i++)
        for (struct bytes rest = buf_view(&listing->repositories[i].entries); rest.len;) {
            struct index_entry entry = index_entry_take(&rest);
            if (!entry.is_submodule && !entry.is_sparse)
                want(&known, entry.id, &count, ids);
        }

    if (!git_pipe_open(&all, copy_git(copy, NO_BYTES),
                       STRV("cat-file", "--batch-all-objects", "--unordered", "--buffer",
                            "--batch-check=%(objectname)"),
                       false, error))
        return false;
    for (char line[128]; count < MOST_SEARCHED_OBJECTS && fgets(line, sizeof line, all.file);)
        want(&known, bytes_trim(bytes_of(line)), &count, ids);
    return count == MOST_SEARCHED_OBJECTS || git_pipe_close(&all, error);
}

bool repository_history_has_key(const struct copy *copy, const struct listing *listing,
                                bool *has_key, struct error *error)
{
    AUTO_BUF ids = {0};
    AUTO_BUF object = {.care = BUF_WIPED};
    AUTO_GIT_PIPE reader = {0};
    AUTO_KEY_SEARCH search = {0};
    AUTO_STRVEC found = {0};
    if (!list_unsearched(copy, listing, &ids, error) ||
        !store_open_reader(copy, buf_view(&ids), &reader, error))
        return false;
    for (size_t size = 0;
         size < MOST_SEARCHED_BYTES && store_read_next(&reader, LARGEST_STORED_FILE, &object);
         size += buf_len(&object))
        key_search_add_data(&search, "the history", buf_view(&object));
    if (!key_search_run(&search, &found, error))
        return false;
    *has_key = found.count;
    return true;
}

/* In a URL for the web, a user's name may be a token too. */
static void write_without_password(struct bytes url, struct buf *out)
{
    size_t scheme = bytes_find(url, BYTES("://"));
    bool keeps_user = !bytes_starts(url, "http");
    if (scheme != NOT_FOUND) {
        buf_add(out, bytes_take(&url, scheme + strlen("://")));
        struct bytes rest = url, authority = bytes_take_until(&rest, "/");
        const char *at = bytes_last_of(authority, '@');
        struct bytes login = bytes_take(&url, at ? (size_t)(at + 1 - authority.ptr) : 0);
        if (login.len && keeps_user)
            buf_printf(out, "%.*s@", BYTES_ARG(bytes_first(login, strcspn(login.ptr, ":@"))));
    }
    buf_add(out, bytes_take_until(&url, "?"));
}

static bool copy_settings(struct git project, const char *git_folder, struct error *error)
{
    AUTO_BUF found = {.care = BUF_WIPED};
    AUTO_BUF settings = {0};
    project.may_say_no = true;
    if (!git_run(project, STRV("config", "-z", "--get-regexp", COPIED_SETTINGS), &found, error))
        return false;
    for (struct bytes rest = buf_view(&found); rest.len;) {
        struct bytes value = bytes_cut(&rest, '\0'), key = bytes_cut(&value, '\n');
        AUTO_BUF safe = {0};
        write_without_password(value, &safe);
        if (!bytes_has(key, "://"))
            git_write_setting(key, buf_view(&safe), &settings);
    }
    git_write_identity(project.folder, &settings);
    return append_to(git_folder, "config", buf_view(&settings), error);
}

static bool copy_head(struct git project, const char *git_folder, struct error *error)
{
    project.may_say_no = true;
    AUTO_STRING *branch = git_line(project, STRV("symbolic-ref", "-q", "HEAD"), error);
    AUTO_STRING *commit = branch && !*branch ? head_of(project, error) : NULL;
    if (!branch || (!*branch && !commit))
        return false;
    AUTO_STRING *head = commit ? string_format("%s\n", commit) : string_format("ref: %s\n", branch);
    AUTO_STRING *path = path_join(git_folder, "HEAD");
    unlink(path);
    return file_create(path, bytes_of(head), 0644, error);
}

/* Without these, the commit that ends a merge would lack its second parent. */
static bool copy_merge_state(struct git project, const char *git_folder, struct strvec *notices,
                             struct error *error)
{
    AUTO_STRING *source = git_line(project, STRV("rev-parse", "--absolute-git-dir"), error);
    if (!source)
        return false;
    for (strv name = STRV("rebase-merge", "rebase-apply"); *name; name++) {
        AUTO_STRING *path = path_join(source, *name);
        if (folder_exists(path))
            STRVEC_ADD(notices, "a rebase is in progress, and the copy has only its files; "
                                "continue it here after `apply`");
    }
    for (strv name = STRV("MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"); *name;
         name++) {
        AUTO_STRING *path = path_join(source, *name);
        AUTO_BUF text = {0};
        if (!file_read_optional(path, MIB, &text, error) ||
            !append_to(git_folder, *name, buf_view(&text), error))
            return false;
    }
    return true;
}

/* What we left out or wrote anew must not look like a change, or the agent would commit it. */
static bool copy_index(const struct copy *copy, const struct repository *repository, struct git own,
                       struct error *error)
{
    AUTO_PATH_SET withheld = {0};
    AUTO_BUF records = {0};
    AUTO_BUF skipped = {0};
    path_set_add_all(&withheld, strvec_items(&copy->withheld));
    for (struct bytes rest = buf_view(&repository->entries); rest.len;) {
        struct index_entry entry = index_entry_take(&rest);
        AUTO_STRING *name = bytes_copy(entry.path);
        AUTO_STRING *path = beneath_join(repository->path, name);
        buf_add(&records, bytes_at(entry.record.ptr, entry.record.len + 1));
        if (entry.is_sparse || path_set_covers(&withheld, bytes_of(path)))
            buf_add(&skipped, bytes_at(entry.path.ptr, entry.path.len + 1));
    }
    own.input = buf_view(&records);
    if (!git_run(own, STRV("update-index", "-z", "--index-info"), NULL, error))
        return false;
    own.input = buf_view(&skipped);
    return !own.input.len ||
           git_run(own, STRV("update-index", "--skip-worktree", "-z", "--stdin"), NULL, error);
}

static bool copy_ignore_rules(const struct copy *copy, struct git project,
                              const struct repository *repository, const char *git_folder,
                              struct error *error)
{
    AUTO_BUF rules = {0};
    if (!read_ignore_rules(project, repository, &rules, error))
        return false;
    for (strv path = strvec_items(&copy->dotenvs); *path; path++) {
        struct bytes rest = bytes_of(*path);
        if (!bytes_skip(&rest, repository->path) || (*repository->path && !bytes_skip(&rest, "/")))
            continue;
        buf_add_byte(&rules, '/');
        for (int c; (c = bytes_peek(bytes_take(&rest, 1), 0)) >= 0;)
            buf_printf(&rules, "%s%c", is_one_of(c, "\\*?[ ") ? "\\" : "", c == '\n' ? '?' : c);
        buf_add_byte(&rules, '\n');
    }
    return append_to(git_folder, "info/exclude", buf_view(&rules), error);
}

/* The stash is left behind, but its objects were copied with the others. An entry with a third
 * parent holds untracked files, which may be ignored ones. Only then is a repack worth its time. */
static bool drop_stashed_files(struct git project, struct git own, struct error *error)
{
    AUTO_STRING *found = git_line(project,
                                  STRV("rev-list", "--walk-reflogs", "--min-parents=3",
                                       "--ignore-missing", "refs/stash", "--"),
                                  error);
    return found && (!*found || (git_run(own, STRV("repack", "-adnq"), NULL, error) &&
                                 git_run(own, STRV("prune"), NULL, error)));
}

static bool init_like(const struct copy *copy, struct git project,
                      const struct repository *repository, const char *git_folder,
                      struct error *error)
{
    return store_init(copy, git_folder, false, error) &&
           copy_settings(project, git_folder, error) &&
           copy_ignore_rules(copy, project, repository, git_folder, error);
}

static char *git_folder_of(const struct copy *copy, const struct repository *repository)
{
    AUTO_STRING *path = beneath_join(repository->path, ".git");
    return path_join(copy->work, path);
}

bool repository_copy_all(struct copy *copy, const struct listing *listing, struct strvec *notices,
                         struct error *error)
{
    string_assign(&copy->work_start, copy->start);
    for (size_t i = 0; i < listing->repository_count; i++) {
        const struct repository *repository = &listing->repositories[i];
        AUTO_STRING *folder = path_join(copy->project, repository->path);
        AUTO_STRING *git_folder = git_folder_of(copy, repository);
        AUTO_STRING *work_tree = path_folder(git_folder);
        struct git project = {.folder = folder}, own = {.own = git_folder, .work_tree = work_tree};
        if (!init_like(copy, project, repository, git_folder, error) ||
            !copy_refs(repository, git_folder, error) || !copy_head(project, git_folder, error) ||
            !copy_index(copy, repository, own, error) || !drop_stashed_files(project, own, error) ||
            !copy_merge_state(project, git_folder, notices, error))
            return fail_in(error, "cannot copy the repository %s", folder);
    }
    return true;
}

bool repository_start_afresh(struct copy *copy, const struct listing *listing, struct error *error)
{
    for (size_t i = 0; i < listing->repository_count; i++) {
        AUTO_STRING *git_folder = git_folder_of(copy, &listing->repositories[i]);
        if (file_exists(git_folder) && !folder_remove(git_folder))
            return fail_errno(error, "cannot remove %s", git_folder);
    }
    if (!own_repository(listing))
        return true;

    AUTO_STRING *git_folder = path_join(copy->work, ".git");
    struct git own = {.own = git_folder, .work_tree = copy->work};
    return init_like(copy, (struct git){.folder = copy->project}, own_repository(listing),
                     git_folder, error) &&
           git_run(own, STRV("add", "-A"), NULL, error) &&
           git_run(own,
                   STRV("-c", "user.name=hermes-egress", "-c", "user.email=hermes-egress@localhost",
                        "commit", "-q", "--allow-empty", "-m", "The project as it was copied"),
                   NULL, error) &&
           (copy->work_start = head_of(own, error));
}
