#include "sandbox-glue/copy/branch.h"

#include "sandbox-glue/copy/manifest.h"

#define TIP "refs/project/branch"

enum { MODE_SUBMODULE = 0160000 };

static bool check_branch(const struct copy *copy, const char *branch, const char *ref,
                         struct error *error)
{
    struct git project = {.folder = copy->project};
    if (!git_is_top(copy->project))
        return fail_usage(error, "%s is not the top of a git repository, so leave --branch out",
                          copy->project);
    if (!git_run(project, STRV("check-ref-format", ref), NULL, error) || *branch == '-')
        return fail_usage(error, "git does not take `%s` as the name of a branch", branch);

    project.may_say_no = true;
    AUTO_STRING *present = git_line(project, STRV("rev-parse", "-q", "--verify", ref), error);
    AUTO_STRING *entry = present ? string_format("%s=%s", branch, present) : NULL;
    return present && (!*present || strv_has(strvec_items(&copy->branches), bytes_of(entry)) ||
                       fail(error,
                            "the branch %s exists, and has work that is not from this copy; "
                            "choose another name",
                            branch));
}

/* Fails, with the reason, where the sandbox's commits cannot be used as they are. */
static bool check_commits(const struct copy *copy, const struct commits *commits,
                          const struct path_set *withheld, struct error *why)
{
    AUTO_BUF paths = {0};
    if (commits->why_unread)
        return fail(why, "the copy's .git cannot be read (%s)", commits->why_unread);
    if (!commits->head || (copy->work_start && !string_is(copy->work_start, copy->start)))
        return fail(why, "the copy does not have the project's history");
    if (!git_run(copy_git(copy, NO_BYTES),
                 STRV("log", "--format=", "--name-only", "-z", "-m", "--no-renames", commits->head,
                      NOT_IN_PROJECT, copy->start),
                 &paths, why))
        return false;
    for (struct bytes rest = buf_view(&paths); rest.len;) {
        const char *path = bytes_cut(&rest, '\0').ptr;
        if (scan_withholds(withheld, path))
            return fail(why, "a commit changes %s, which never comes back", path);
    }
    return true;
}

/* A file that a commit changed, but that is as it was in the working tree, is put back. So the
 * branch ends with what `diff` shows, and no more. */
static bool undo_hidden_changes(const struct copy *copy, const char *head,
                                const struct path_set *withheld, struct buf *edits,
                                struct error *error)
{
    AUTO_MANIFEST manifest = {0};
    AUTO_DIFFERENCES committed = {0};
    AUTO_STRING *start =
        copy->start ? string_copy(copy->start) : store_make_tree(copy, NULL, NO_BYTES, error);
    if (!start || !manifest_load(copy, &manifest, error) ||
        !store_compare(copy, start, head, &committed, error))
        return false;
    for (size_t i = 0; i < committed.count; i++) {
        const struct difference *each = &committed.items[i];
        const struct manifest_entry *entry = table_get(&manifest.by_path, bytes_of(each->path));
        bool is_outside_checkout = !entry && each->new.mode;
        bool was_not_copied = each->old.mode == MODE_SUBMODULE || is_outside_checkout ||
                              scan_withholds(withheld, each->path) ||
                              (entry && !entry->version.mode);
        store_add_edit(edits, copy, each->path,
                       was_not_copied ? &each->old
                       : entry        ? &entry->version
                                      : &(struct version){0});
    }
    return true;
}

static bool add_changed_files(const struct copy *copy, const char *tree, struct buf *edits,
                              struct strvec *notices, struct error *error)
{
    AUTO_DIFFERENCES changed = {0};
    AUTO_PATH_SET nested = {0};
    path_set_add_all(&nested, strvec_items(&copy->repositories));
    if (tree && !store_compare(copy, copy->origin, tree, &changed, error))
        return false;
    for (size_t i = 0; i < changed.count; i++) {
        const struct difference *each = &changed.items[i];
        if (path_set_covers(&nested, bytes_of(each->path)))
            strvec_printf(notices,
                          "%s is in a submodule, so it is not on the branch; `apply` without "
                          "--branch brings it",
                          each->path);
        else
            store_add_edit(edits, copy, each->path, &each->new);
    }
    return true;
}

static bool read_blob(const struct copy *copy, const struct version *version, struct buf *out,
                      struct error *error)
{
    return !version->mode ||
           git_run(copy_git(copy, NO_BYTES), STRV("cat-file", "blob", version->id.hex), out, error);
}

/* As in git, a file that was committed with CRLF keeps it. The attributes are the project's, and
 * the store knows no filter that they could name. */
static bool convert_line_ends(const struct copy *copy, const struct difference *file,
                              struct bytes data, const char *setting, struct buf *edits,
                              struct error *error)
{
    AUTO_BUF old = {0};
    if (file->old.mode != MODE_SUBMODULE && !read_blob(copy, &file->old, &old, error))
        return false;
    if (bytes_has(buf_view(&old), "\r\n"))
        return true;
    AUTO_STRING *id =
        git_line((struct git){.own = copy->store, .work_tree = copy->project, .input = data},
                 STRV("-c", setting, "hash-object", "-w", "--stdin", "--path", file->path), error);
    if (id)
        store_add_edit(edits, copy, file->path,
                       &(struct version){file->new.mode, object_id_of(bytes_of(id))});
    return id;
}

/* The store has files as they are on disk. Gives `tree` as `git add` would have made it. */
static char *as_committed(const struct copy *copy, const char *parent, const char *tree,
                          struct error *error)
{
    AUTO_DIFFERENCES files = {0};
    AUTO_BUF ids = {0};
    AUTO_BUF data = {0};
    AUTO_BUF edits = {0};
    AUTO_GIT_PIPE reader = {0};
    AUTO_STRING *from = parent ? string_copy(parent) : store_make_tree(copy, NULL, NO_BYTES, error);
    AUTO_STRING *value = git_line((struct git){.folder = copy->project},
                                  STRV("config", "--default=false", "core.autocrlf"), error);
    if (!from || !value || !store_compare(copy, from, tree, &files, error))
        return NULL;
    for (size_t i = 0; i < files.count; i++)
        if (S_ISREG(files.items[i].new.mode))
            buf_printf(&ids, "%s\n", files.items[i].new.id.hex);
    if (!store_open_reader(copy, buf_view(&ids), &reader, error))
        return NULL;

    AUTO_STRING *setting = string_format("core.autocrlf=%s", value);
    for (const struct difference *each = files.items; each < files.items + files.count; each++) {
        if (!S_ISREG(each->new.mode))
            continue;
        if (!store_read_next(&reader, LARGEST_STORED_FILE, &data))
            break; /* the reader has lost its place, so the rest stay as they are */
        if (bytes_has(buf_view(&data), "\r\n") &&
            !convert_line_ends(copy, each, buf_view(&data), setting, &edits, error))
            return NULL;
    }
    return store_make_tree(copy, tree, buf_view(&edits), error);
}

static char *make_tip(const struct copy *copy, const struct changes *changes,
                      struct strvec *notices, struct error *error)
{
    const struct commits *commits = &changes->commits;
    AUTO_PATH_SET withheld = {0};
    AUTO_BUF edits = {0};
    struct error why;
    path_set_add_all(&withheld, strvec_items(&copy->withheld));
    bool keeps_commits = check_commits(copy, commits, &withheld, &why);
    if (!keeps_commits && (commits->count || commits->why_unread))
        strvec_printf(notices, "the branch has all changes in one commit, because %s", why.text);

    const char *parent = keeps_commits ? commits->head : copy->start;
    if ((keeps_commits && !undo_hidden_changes(copy, parent, &withheld, &edits, error)) ||
        !add_changed_files(copy, changes->scan.tree, &edits, notices, error))
        return NULL;
    AUTO_STRING *on_disk = store_make_tree(copy, parent, buf_view(&edits), error);
    AUTO_STRING *tree = on_disk ? as_committed(copy, parent, on_disk, error) : NULL;
    AUTO_DIFFERENCES uncommitted = {0};
    if (!tree || (parent && !store_compare(copy, parent, tree, &uncommitted, error)))
        return NULL;
    return parent && !uncommitted.count
               ? string_copy(parent)
               : store_make_commit(copy, tree, parent, "Changes from the sandbox\n", error);
}

bool branch_apply(struct copy *copy, struct changes *changes, const char *branch,
                  struct strvec *notices, struct error *error)
{
    AUTO_STRING *ref = string_format("refs/heads/%s", branch);
    AUTO_STRING *refspec = string_format("+" TIP ":%s", ref);
    if (!check_branch(copy, branch, ref, error))
        return false;
    if (!changes->commits.head && !changes->commits.why_unread)
        commits_fetch(copy, true, &changes->commits);

    AUTO_STRING *tip = make_tip(copy, changes, notices, error);
    if (!tip)
        return false;
    strvec_printf(&copy->branches, "%s=%s", branch, tip);
    return copy_save(copy, error) &&
           git_run(copy_git(copy, NO_BYTES), STRV("update-ref", TIP, tip), NULL, error) &&
           git_run((struct git){.folder = copy->project},
                   STRV("-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always", "fetch",
                        "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
                        copy->store, refspec),
                   NULL, error);
}
