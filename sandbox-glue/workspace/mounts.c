#include "sandbox-glue/workspace/mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/workspace/beneath.h"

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

static struct mount *add_copy(struct mounts *mounts, const struct mount *mount, const char *target)
{
    struct mount *copy = mounts_add(mounts, mount->source, target, mount->is_read_only);
    string_assign(&copy->options, mount->options);
    copy->kind = mount->kind;
    copy->is_implied = mount->is_implied;
    copy->is_own = mount->is_own;
    copy->is_vetted = mount->is_vetted;
    return copy;
}

void mounts_add_all(struct mounts *mounts, const struct mounts *more)
{
    LIST_EACH (struct mount, mount, &more->all, node)
        add_copy(mounts, mount, mount->target);
}

void mounts_mirror(struct mounts *mounts, const char *from, const char *to)
{
    size_t left = mounts->all.count;
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        const char *rest = path_beneath(mount->target, from);
        if (left-- == 0)
            break; /* the new ones follow */
        AUTO_STRING *target = rest ? path_join(to, rest) : NULL;
        if (target)
            add_copy(mounts, mount, target)->is_implied = true;
    }
}

static const struct mount *innermost_around(const struct mounts *mounts, const struct mount *inner)
{
    const struct mount *found = NULL;
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        const char *rest = path_beneath(inner->target, mount->target);
        if (rest && *rest && (!found || strlen(mount->target) >= strlen(found->target)))
            found = mount;
    }
    return found;
}

static bool make_point(const struct mount *mount, struct beneath *own, const char *path)
{
    struct stat status;
    if (mount->kind == MOUNT_EMPTY ||
        (mount->kind == MOUNT_BIND && (*mount->source != '/' || folder_exists(mount->source))))
        return beneath_force_folder(own, path);
    if (!beneath_force_parents(own, path))
        return false;
    if (mount->kind == MOUNT_LINK)
        return beneath_remove(own, path) || errno == ENOENT;
    return (beneath_stat(own, path, &status) && S_ISREG(status.st_mode)) ||
           beneath_write(own, path, NO_BYTES, 0644);
}

bool mounts_make_points(const struct mounts *mounts, struct error *error)
{
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        AUTO_BENEATH own = NO_BENEATH;
        const struct mount *around = innermost_around(mounts, mount);
        if (!around || !around->is_own)
            continue;
        const char *path = path_beneath(mount->target, around->target);
        if (!beneath_open(&own, around->source, error))
            return false;
        if (!make_point(mount, &own, path))
            return fail_errno(error, "cannot mount anything at %s/%s", around->source, path);
    }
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
