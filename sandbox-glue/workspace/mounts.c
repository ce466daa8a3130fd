#include "sandbox-glue/workspace/mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "sandbox-glue/link/inside.h"

struct mount *mounts_add(struct mounts *mounts, const char *source, const char *target,
                         bool is_read_only)
{
    struct mount *mount = NEW(struct mount);
    *mount = (struct mount){.source = string_copy(source),
                            path_resolve(target, "/"),
                            string_copy(is_read_only ? "ro" : ""),
                            is_read_only};
    list_append(&mounts->all, &mount->node);
    return mount;
}

static bool is_volume_name(struct bytes source)
{
    return is_alnum(bytes_peek(source, 0)) && !bytes_has(source, "/");
}

/* Shared propagation would let mounts made later, on either side, cross over. */
static bool read_options(struct bytes options, bool *is_read_only, struct error *error)
{
    strv known = STRV("ro", "rw", "z", "Z", "nocopy", "private", "rprivate", "cached", "delegated",
                      "consistent");
    while (options.len) {
        struct bytes option = bytes_cut(&options, ',');
        *is_read_only |= bytes_is(option, "ro");
        if (!strv_has(known, option))
            return fail_usage(error, "the option `%.*s` is not accepted; use ro or rw",
                              BYTES_ARG(option));
    }
    return true;
}

static bool check_target(struct bytes target, struct error *error)
{
    if (!bytes_starts(target, "/"))
        return fail_usage(error,
                          "write SOURCE:TARGET or SOURCE:TARGET:ro, with an absolute TARGET");
    while (bytes_skip(&target, "/") || bytes_skip(&target, "./"))
        ;
    if (target.len == 0 || bytes_starts(target, &INSIDE_FOLDER[1]) || bytes_has(target, "..") ||
        bytes_is(target, "etc/resolv.conf"))
        return fail_usage(error,
                          "it would cover what the sandbox's link needs; choose another target");
    return true;
}

bool mounts_add_spec(struct mounts *mounts, const char *spec, const char *base, struct error *error)
{
    struct bytes options = bytes_of(spec), written = bytes_cut(&options, ':');
    AUTO_STRING *target = bytes_copy(bytes_cut(&options, ':'));
    AUTO_STRING *source = bytes_copy(written);
    bool is_read_only = false;
    if (!check_target(written.len ? bytes_of(target) : NO_BYTES, error) ||
        !read_options(options, &is_read_only, error))
        return fail_in(error, "cannot mount %s", spec);

    if (!is_volume_name(written)) {
        AUTO_STRING *path = path_resolve(source, base);
        free(source);
        if (!(source = realpath(path, NULL)))
            return fail_errno(error, "cannot mount %s", path);
    }
    struct mount *mount = mounts_add(mounts, source, target, is_read_only);
    free(mount->options);
    mount->options = bytes_copy(options);
    return true;
}

static bool add_git_part(struct mounts *mounts, const char *project, const char *part,
                         bool is_read_only, struct error *error)
{
    AUTO_STRING *source = path_join(project, part);
    AUTO_STRING *target = path_join("/workspace", part);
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

/* .git is a mount of its own, or the sandbox could move it aside and make another. */
static bool protect_git(struct mounts *mounts, const char *project, struct error *error)
{
    AUTO_STRING *git = path_join(project, ".git");
    struct stat status;
    if (lstat(git, &status) != 0)
        return true;
    if (!S_ISDIR(status.st_mode))
        return add_git_part(mounts, project, ".git", true, error); /* a worktree's pointer */

    return add_git_part(mounts, project, ".git", false, error) &&
           add_git_part(mounts, project, ".git/hooks", true, error) &&
           add_git_part(mounts, project, ".git/config", true, error);
}

bool mounts_add_workspace(struct mounts *mounts, const char *folder, struct error *error)
{
    AUTO_STRING *path = path_resolve(folder, NULL);
    AUTO_STRING *project = realpath(path, NULL);
    if (!project || !folder_exists(project))
        return fail_usage(error, "there is no folder %s to be the workspace", path);
    if (mounts_have_target(mounts, "/workspace"))
        return fail_usage(error,
                          "/workspace is the target of another mount; leave one of them out");
    mounts_add(mounts, project, "/workspace", false);
    return protect_git(mounts, project, error);
}

bool mounts_complete(const struct mounts *mounts, struct error *error)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (mount->is_implied && !file_exists(mount->source) &&
            !(bytes_ends(bytes_of(mount->source), "/hooks")
                  ? folder_make(mount->source, 0755, error)
                  : file_create(mount->source, NO_BYTES, 0644, error)))
            return false;
    return true;
}

/* Both as it is and as it resolves, since a link can itself be what is objected to. */
void mounts_lift(struct mounts *mounts, strv paths, const char *base)
{
    for (; paths && *paths; paths++) {
        AUTO_STRING *path = path_resolve(*paths, base);
        AUTO_STRING *real = realpath(path, NULL);
        STRVEC_ADD(&mounts->lifted, path, real ? real : path);
    }
}

bool mounts_is_lifted(const struct mounts *mounts, const char *path)
{
    return strv_has(strvec_items(&mounts->lifted), bytes_of(path));
}

bool mounts_have_target(const struct mounts *mounts, const char *target)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (string_is(mount->target, target))
            return true;
    return false;
}

static void describe(const struct mount *mount, struct strvec *out)
{
    strvec_printf(out, "%s:%s%s%s", mount->source, mount->target, *mount->options ? ":" : "",
                  mount->options);
}

void mounts_describe(const struct mounts *mounts, struct strvec *out)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (!mount->is_implied)
            describe(mount, out);
}

void mounts_guarded(const struct mounts *mounts, struct strvec *out)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (mount->is_implied && mount->is_read_only)
            STRVEC_ADD(out, mount->target);
}

static void add_csv_field(const char *name, const char *value, struct buf *out)
{
    buf_printf(out, ",\"%s=", name);
    for (; *value; value++)
        buf_add(out, *value == '"' ? BYTES("\"\"") : bytes_at(value, 1));
    buf_add_byte(out, '"');
}

void mount_add_long_flags(const struct mount *mount, struct strvec *argv)
{
    AUTO_BUF fields = {0};
    add_csv_field("source", mount->source, &fields);
    add_csv_field("destination", mount->target, &fields);
    STRVEC_ADD(argv, "--mount");
    strvec_printf(argv, "type=bind%s%s", buf_string(&fields),
                  mount->is_read_only ? ",readonly" : "");
}

/* Only -v can relabel for SELinux, and only --mount can take a path with a colon. */
void mount_add_flags(const struct mount *mount, struct strvec *argv)
{
    if (strchr(mount->source, ':')) {
        mount_add_long_flags(mount, argv);
    } else {
        STRVEC_ADD(argv, "-v");
        describe(mount, argv);
    }
}

void mounts_free(struct mounts *mounts)
{
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        list_remove(&mount->node);
        free(mount->source);
        free(mount->target);
        free(mount->options);
        free(mount->shown);
        free(mount);
    }
    strvec_free(&mounts->lifted);
}
