#include "sandbox-glue/workspace/workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/workspace/regular_file.h"

char *workspace_find(const struct mounts *mounts, const char *folder, struct error *error)
{
    AUTO_STRING *path = path_resolve(folder, NULL);
    AUTO_STRING *project = realpath(path, NULL);
    if (!project || !folder_exists(project))
        error_set(error, true, "there is no folder %s to be the workspace", path);
    else if (mounts_have_target(mounts, WORKSPACE))
        error_set(error, true, WORKSPACE " is the target of another mount; leave one of them out");
    else
        return string_copy(project);
    return NULL;
}

/* A folder of the host's, and where the sandbox has it. */
struct place {
    const char *source, *target;
};

static bool add_part(struct mounts *mounts, struct place place, const char *part, bool is_read_only,
                     struct error *error)
{
    AUTO_STRING *source = path_join(place.source, part);
    AUTO_STRING *target = path_join(place.target, part);
    struct stat status = {0};
    if (lstat(source, &status) != 0 && errno != ENOENT)
        return fail_errno(error, "cannot protect %s", source);

    /* An earlier sandbox may have planted it, to have its target mounted for the next. */
    if (S_ISLNK(status.st_mode))
        return mounts_is_lifted(mounts, source) ||
               fail_usage(error,
                          "%s is a symbolic link, so it cannot be made read-only, and git on "
                          "the host would run what the sandbox puts there. Replace the link, or "
                          "accept that with --unsafe-mount %s",
                          source, source);
    mounts_add(mounts, source, target, is_read_only)->is_implied = true;
    return true;
}

/* Where the one line of a file leads, after `label`; or NULL. */
static char *follow(const char *folder, const char *name, const char *label)
{
    AUTO_STRING *file = path_join(folder, name);
    AUTO_BUF text = {0};
    struct bytes line = regular_file_read(file, 8 * KIB, &text) ? buf_view(&text) : NO_BYTES;
    if (!line.len || !bytes_skip(&line, label))
        return NULL;
    AUTO_STRING *written = bytes_copy(bytes_trim(line));
    AUTO_STRING *path = path_resolve(written, folder);
    return realpath(path, NULL);
}

/* An earlier sandbox may have written the pointer, so the repository has to point back. Of its
 * worktrees only this one is writable, and not the files that say where its settings are. */
static bool add_main_repository(struct mounts *mounts, const char *project, struct error *error)
{
    AUTO_STRING *pointer = path_join(project, ".git");
    AUTO_STRING *own = follow(project, ".git", "gitdir: ");
    AUTO_STRING *back = own ? follow(own, "gitdir", "") : NULL;
    AUTO_STRING *common = own ? follow(own, "commondir", "") : NULL;
    const char *inner = common ? path_beneath(own, common) : NULL;
    if (!string_is(back, pointer) || !bytes_starts(bytes_of(inner), "worktrees/") ||
        path_beneath(common, project))
        return true;

    /* Read-only as a whole, so that no file can be added which git would take settings from. */
    struct place main = {common, common}, worktree = {own, own};
    mounts_add(mounts, common, common, true);
    for (strv part = STRV("objects", "refs", "logs", "lfs", inner); *part; part++) {
        AUTO_STRING *path = path_join(common, *part);
        if (folder_exists(path) && !add_part(mounts, main, *part, false, error))
            return false;
    }
    return add_part(mounts, worktree, "gitdir", true, error) &&
           add_part(mounts, worktree, "commondir", true, error) &&
           add_part(mounts, worktree, "config.worktree", true, error);
}

/* .git is a mount of its own, or the sandbox could move it aside and make another. */
bool workspace_mount(struct mounts *mounts, const char *project, struct error *error)
{
    AUTO_STRING *git = path_join(project, ".git");
    struct place place = {project, WORKSPACE};
    struct stat status;
    mounts_add(mounts, project, WORKSPACE, false);
    if (lstat(git, &status) != 0)
        return true;
    if (!S_ISDIR(status.st_mode))
        return add_part(mounts, place, ".git", true, error) &&
               add_main_repository(mounts, project, error);

    return add_part(mounts, place, ".git", false, error) &&
           add_part(mounts, place, ".git/hooks", true, error) &&
           add_part(mounts, place, ".git/config", true, error);
}

bool workspace_complete(const struct mounts *mounts, struct error *error)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (mount->is_implied && !file_exists(mount->source) &&
            !(bytes_ends(bytes_of(mount->source), "/hooks")
                  ? folder_make(mount->source, 0755, error)
                  : file_create(mount->source, NO_BYTES, 0644, error)))
            return false;
    return true;
}
