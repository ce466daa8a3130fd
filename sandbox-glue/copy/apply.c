#include "sandbox-glue/copy/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/platform.h"
#include "sandbox-glue/copy/merge.h"
#include "sandbox-glue/workspace/beneath.h"

/* A staged file is named by its place among the writes. */
struct staged_name {
    char text[24];
};

static struct staged_name staged_name(size_t index)
{
    struct staged_name name;
    snprintf(name.text, sizeof name.text, "%zu", index);
    return name;
}

/* A file keeps its permissions and its owner; git knows only whether it can be run. */
static bool take_over_mode(int fd, struct beneath *project, const struct difference *write)
{
    struct stat old;
    if (!beneath_stat(project, write->path, &old) || !S_ISREG(old.st_mode))
        return true;
    mode_t mode = old.st_mode & 0777;
    if (write->new.mode != write->old.mode)
        mode = write->new.mode == MODE_PROGRAM ? mode | (mode & 0444) >> 2 : mode & 0666;
    return (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM || errno == EINVAL) &&
           fchmod(fd, mode) == 0;
}

static bool stage_file(struct beneath *staging, const char *name, struct beneath *project,
                       const struct difference *write, struct buf *data)
{
    if (write->new.mode == MODE_LINK)
        return symlinkat(buf_string(data), staging->root, name) == 0;
    AUTO_FD fd = beneath_create(staging, name, write->new.mode == MODE_PROGRAM ? 0777 : 0666);
    return fd >= 0 && take_over_mode(fd, project, write) && fd_write(fd, buf_view(data));
}

static bool stage(const struct copy *copy, const struct differences *writes,
                  struct beneath *staging, struct beneath *project, struct error *error)
{
    AUTO_BUF ids = {0};
    AUTO_BUF data = {0};
    AUTO_GIT_PIPE reader = {0};
    for (size_t i = 0; i < writes->count; i++)
        if (writes->items[i].new.mode)
            buf_printf(&ids, "%s\n", writes->items[i].new.id.hex);
    if (!beneath_write(staging, ".gitignore", BYTES("*\n"), 0644))
        return fail_errno(error, "cannot write in %s", copy->project);
    if (!store_open_reader(copy, buf_view(&ids), &reader, error))
        return false;

    for (size_t i = 0; i < writes->count; i++) {
        const struct difference *write = &writes->items[i];
        if (write->new.mode && !store_read_next(&reader, 2 * LARGEST_STORED_FILE, &data))
            return fail(error, "%s is missing from %s", write->path, copy->store);
        if (write->new.mode && !stage_file(staging, staged_name(i).text, project, write, &data))
            return fail_errno(error, "cannot write %s", write->path);
    }
    return platform_sync_disk(staging->root) || fail_errno(error, "cannot write %s", copy->project);
}

static void remove_empty_folders(struct beneath *project, const char *path)
{
    AUTO_STRVEC inner = {0};
    if (!beneath_list(project, path, &inner))
        return;
    for (strv each = strvec_items(&inner); *each; each++)
        remove_empty_folders(project, *each);
    beneath_remove_folder(project, path);
}

static bool move_into_place(struct beneath *staging, size_t index, struct beneath *project,
                            const char *path)
{
    int folder = beneath_parent(project, path, true);
    return folder >= 0 &&
           renameat(staging->root, staged_name(index).text, folder, path_name(path)) == 0;
}

static bool delete_file(struct beneath *project, const char *path)
{
    AUTO_STRING *folder = string_copy(path);
    if (!beneath_remove(project, path))
        return false;
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (!beneath_remove_folder(project, folder))
            break;
    }
    return true;
}

/* New files come first, so that a renamed one is never at neither path. Those that a file or a
 * folder is in the way of come last. */
static bool write_all(const struct differences *writes, struct beneath *staging,
                      struct beneath *project, struct error *error)
{
    const struct difference *items = writes->items;
    struct stat status;
    for (size_t i = 0; i < writes->count; i++)
        if (items[i].new.mode && !move_into_place(staging, i, project, items[i].path) &&
            errno != EISDIR && !beneath_is_absent())
            return fail_errno(error, "cannot write %s", items[i].path);
    for (size_t i = 0; i < writes->count; i++)
        if (!items[i].new.mode && !delete_file(project, items[i].path))
            return fail_errno(error, "cannot delete %s", items[i].path);
    for (size_t i = 0; i < writes->count; i++) {
        if (!beneath_stat(staging, staged_name(i).text, &status))
            continue;
        remove_empty_folders(project, items[i].path);
        if (!move_into_place(staging, i, project, items[i].path))
            return fail_errno(error, "cannot write %s", items[i].path);
    }
    return platform_sync_disk(project->root) || fail_errno(error, "cannot write the project");
}

static bool set_pending(struct copy *copy, const char *from, const char *to, const char *base,
                        struct error *error)
{
    string_assign(&copy->pending_from, from);
    string_assign(&copy->pending_to, to);
    string_assign(&copy->pending_base, base);
    return copy_save(copy, error);
}

static bool write_merge(struct copy *copy, const struct merge *merge, const char *base,
                        struct beneath *project, const char *staging_path, struct error *error)
{
    AUTO_BENEATH staging = NO_BENEATH;
    if (!folder_make(staging_path, 0700, error) || !beneath_open(&staging, staging_path, error) ||
        !stage(copy, &merge->writes, &staging, project, error) ||
        !merge_check_present(copy, project, merge, error) ||
        !set_pending(copy, merge->present, merge->merged, base, error))
        return fail_in(error, "nothing is applied");
    return write_all(&merge->writes, &staging, project, error) ||
           fail_in(error, "a part is applied; mend this and run `apply` again for the rest");
}

/* The project's folder is locked, since two copies may be applied to it at once. */
static bool apply_tree(struct copy *copy, const char *from, const char *to, const char *new_base,
                       struct strvec *conflicts, struct error *error)
{
    AUTO_STRING *base = string_copy(new_base);
    AUTO_STRING *staging = path_join(copy->project, STAGING_FOLDER);
    AUTO_BENEATH project = NO_BENEATH;
    AUTO_MERGE merge = {0};
    if (!beneath_open(&project, copy->project, error))
        return false;
    flock(project.root, LOCK_EX);
    folder_remove(staging);
    if (!merge_plan(copy, from, to, &merge, error))
        return false;
    strvec_add_all(conflicts, strvec_items(&merge.conflicts));
    if (conflicts->count)
        return true;

    bool is_written =
        !merge.writes.count || write_merge(copy, &merge, base, &project, staging, error);
    folder_remove(staging);
    if (is_written)
        string_assign(&copy->base, base);
    return is_written && set_pending(copy, NULL, NULL, NULL, error);
}

bool apply_finish_pending(struct copy *copy, struct strvec *conflicts, struct error *error)
{
    return !copy->pending_to || apply_tree(copy, copy->pending_from, copy->pending_to,
                                           copy->pending_base, conflicts, error);
}

bool apply_changes(struct copy *copy, const struct changes *changes, struct strvec *conflicts,
                   struct error *error)
{
    const char *tree = changes->scan.tree;
    if (changes->files.count && !apply_tree(copy, copy->base, tree, tree, conflicts, error))
        return false;
    if (conflicts->count)
        return true;
    string_assign(&copy->applied_commit, changes->commits.head);
    return copy_save(copy, error);
}
