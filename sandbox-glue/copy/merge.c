#include "sandbox-glue/copy/merge.h"

#include "base/path_set.h"

/* A folder counts as nothing here; find_obstacles() looks into it. False if it cannot be read. */
static bool read_present(const struct copy *copy, struct beneath *project, const char *path,
                         struct buf *data, struct version *version)
{
    struct stat status;
    *version = (struct version){0};
    if (!beneath_stat(project, path, &status))
        return beneath_is_absent();
    if (S_ISDIR(status.st_mode))
        return true;
    if (!(S_ISLNK(status.st_mode)
              ? beneath_read_link(project, path, data)
              : S_ISREG(status.st_mode) && beneath_read(project, path, LARGEST_STORED_FILE, data)))
        return false;
    *version = (struct version){version_mode(&status), store_blob_id(copy, buf_view(data))};
    return true;
}

static bool find_present(const struct copy *copy, struct beneath *project, const char *from,
                         const struct differences *wanted, struct merge *out, bool *has_own_edits,
                         struct error *error)
{
    AUTO_GIT_PIPE blobs = {0};
    AUTO_BUF data = {0};
    AUTO_BUF edits = {0};
    for (const struct difference *each = wanted->items; each < wanted->items + wanted->count;
         each++) {
        struct version present;
        if (!read_present(copy, project, each->path, &data, &present)) {
            STRVEC_ADD(&out->conflicts, each->path);
        } else if (!version_equal(&present, &each->old)) {
            *has_own_edits |= !version_equal(&present, &each->new);
            store_add_edit(&edits, copy, each->path, &present);
            if (present.mode && !store_add_blob(copy, &blobs, buf_view(&data), error))
                return false;
        }
    }
    return git_pipe_close(&blobs, error) &&
           (out->present = buf_len(&edits) ? store_make_tree(copy, from, buf_view(&edits), error)
                                           : string_copy(from));
}

/* The answer is the merged tree, and then the paths in conflict. */
static bool merge_three_ways(const struct copy *copy, const char *from, const char *to,
                             struct merge *out, struct error *error)
{
    AUTO_STRING *base = store_make_commit(copy, from, NULL, "base", error);
    AUTO_STRING *ours = base ? store_make_commit(copy, out->present, base, "project", error) : NULL;
    AUTO_STRING *theirs = ours ? store_make_commit(copy, to, base, "copy", error) : NULL;
    AUTO_BUF answer = {0};
    if (!theirs || !git_run((struct git){.own = copy->store, .may_say_no = true},
                            STRV("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree",
                                 "-z", "--name-only", "--no-messages", ours, theirs),
                            &answer, error))
        return fail_in(error, "cannot merge with your edits, for which git 2.38 is needed");

    struct bytes rest = buf_view(&answer);
    out->merged = bytes_copy(bytes_cut(&rest, '\0'));
    while (rest.len)
        strvec_add(&out->conflicts, bytes_cut(&rest, '\0'));
    return true;
}

static bool holds_other_files(struct beneath *project, const char *path,
                              const struct path_set *deleted)
{
    AUTO_STRVEC inner = {0};
    if (!beneath_list(project, path, &inner))
        return !path_set_has(deleted, bytes_of(path));
    for (strv each = strvec_items(&inner); *each; each++)
        if (holds_other_files(project, *each, deleted))
            return true;
    return false;
}

/* A file or a link where a folder is needed, and a folder with files where a file is. */
static void find_obstacles(struct beneath *project, struct merge *merge)
{
    const struct differences *writes = &merge->writes;
    AUTO_PATH_SET deleted = {0};
    AUTO_PATH_SET folders = {0};
    struct stat status;
    for (size_t i = 0; i < writes->count; i++)
        if (writes->items[i].new.mode)
            path_set_add_parents(&folders, bytes_of(writes->items[i].path));
        else
            path_set_add(&deleted, bytes_of(writes->items[i].path));

    for (strv path = strvec_items(&folders.paths); *path; path++)
        if (beneath_stat(project, *path, &status) && !S_ISDIR(status.st_mode) &&
            !path_set_has(&deleted, bytes_of(*path)))
            STRVEC_ADD(&merge->conflicts, *path);
    for (const struct difference *each = writes->items; each < writes->items + writes->count;
         each++)
        if (!each->old.mode && beneath_stat(project, each->path, &status) &&
            holds_other_files(project, each->path, &deleted))
            STRVEC_ADD(&merge->conflicts, each->path);
}

bool merge_plan(const struct copy *copy, const char *from, const char *to, struct merge *out,
                struct error *error)
{
    AUTO_BENEATH project = NO_BENEATH;
    AUTO_DIFFERENCES wanted = {0};
    bool has_own_edits = false;
    if (!beneath_open(&project, copy->project, error) ||
        !store_compare(copy, from, to, &wanted, error) ||
        !find_present(copy, &project, from, &wanted, out, &has_own_edits, error))
        return false;
    if (!has_own_edits)
        out->merged = string_copy(to);
    else if (!merge_three_ways(copy, from, to, out, error))
        return false;

    if (out->conflicts.count)
        return true;
    if (!store_compare(copy, out->present, out->merged, &out->writes, error))
        return false;
    find_obstacles(&project, out);
    return true;
}

bool merge_check_present(const struct copy *copy, struct beneath *project,
                         const struct merge *merge, struct error *error)
{
    const struct differences *writes = &merge->writes;
    AUTO_BUF data = {0};
    for (const struct difference *each = writes->items; each < writes->items + writes->count;
         each++) {
        struct version present;
        if (!read_present(copy, project, each->path, &data, &present) ||
            !version_equal(&present, &each->old))
            return fail(error, "%s changed just now; run `apply` again", each->path);
    }
    return true;
}

void merge_free(struct merge *merge)
{
    release_string(&merge->present);
    release_string(&merge->merged);
    differences_free(&merge->writes);
    strvec_free(&merge->conflicts);
}
