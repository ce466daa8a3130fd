#include "sandbox-glue/workspace/beneath.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

bool beneath_open(struct beneath *tree, const char *root, struct error *error)
{
    *tree = NO_BENEATH;
    tree->root = open(root, FOLDER_FLAGS);
    return tree->root >= 0 || fail_errno(error, "cannot open %s", root);
}

void beneath_close(struct beneath *tree)
{
    release_fd(&tree->root);
    release_fd(&tree->last);
    release_string(&tree->last_path);
}

enum missing { IS_AN_ERROR, IS_MADE, IS_MADE_OVER_ANYTHING };

static int open_inner(int folder, struct bytes part, enum missing missing)
{
    char name[NAME_MAX + 1];
    if (!bytes_to_string(part, name, sizeof name) || string_is(name, "..")) {
        errno = EINVAL;
        return -1;
    }
    int inner = openat(folder, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (inner >= 0 || missing == IS_AN_ERROR || !beneath_is_absent())
        return inner;
    if (missing == IS_MADE_OVER_ANYTHING)
        unlinkat(folder, name, 0);
    if (mkdirat(folder, name, 0777) != 0 && errno != EEXIST)
        return -1;
    return openat(folder, name, FOLDER_FLAGS | O_NOFOLLOW);
}

static int open_folder(const struct beneath *tree, struct bytes path, enum missing missing)
{
    int folder = openat(tree->root, ".", FOLDER_FLAGS);
    while (folder >= 0 && path.len) {
        int inner = open_inner(folder, bytes_cut(&path, '/'), missing), reason = errno;
        close(folder);
        folder = inner;
        errno = reason;
    }
    return folder;
}

int beneath_parent(struct beneath *tree, const char *path, bool makes_folders)
{
    struct bytes folder = bytes_at(path, (size_t)(path_name(path) - path));
    if (folder.len == 0)
        return tree->root;
    if (tree->last < 0 || !bytes_is(folder, tree->last_path)) {
        release_fd(&tree->last);
        release_string(&tree->last_path);
        tree->last_path = bytes_copy(folder);
        tree->last = open_folder(tree, folder, makes_folders ? IS_MADE : IS_AN_ERROR);
    }
    return tree->last;
}

bool beneath_is_absent(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

bool beneath_stat(struct beneath *tree, const char *path, struct stat *status)
{
    int parent = beneath_parent(tree, path, false);
    return parent >= 0 && fstatat(parent, path_name(path), status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* O_NONBLOCK, since a named pipe may have taken the file's place. */
int beneath_open_file(struct beneath *tree, const char *path)
{
    struct stat status;
    int parent = beneath_parent(tree, path, false);
    if (parent < 0)
        return -1;
    int fd =
        openat(parent, path_name(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 ? errno != ENXIO : fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    release_fd(&fd);
    errno = ENOENT;
    return -1;
}

bool beneath_read(struct beneath *tree, const char *path, size_t limit, struct buf *out)
{
    AUTO_FD fd = beneath_open_file(tree, path);
    buf_clear(out);
    return fd >= 0 && fd_read(fd, limit, out);
}

bool beneath_read_link(struct beneath *tree, const char *path, struct buf *out)
{
    buf_clear(out);
    int parent = beneath_parent(tree, path, false);
    ssize_t length =
        parent < 0 ? -1 : readlinkat(parent, path_name(path), buf_reserve(out, PATH_MAX), PATH_MAX);
    if (length >= 0)
        buf_commit(out, (size_t)length);
    else if (errno == EINVAL)
        errno = ENOENT;
    return length >= 0;
}

bool beneath_list(struct beneath *tree, const char *folder, struct strvec *out)
{
    AUTO_FD fd = open_folder(tree, bytes_of(folder), IS_AN_ERROR);
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;
    if (!entries)
        return false;
    take_fd(&fd);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!string_is(entry->d_name, ".") && !string_is(entry->d_name, ".."))
            strvec_printf(out, "%s%s%s", folder, *folder ? "/" : "", entry->d_name);
    return closedir(entries) == 0;
}

int beneath_create(struct beneath *tree, const char *path, mode_t mode)
{
    const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    int parent = beneath_parent(tree, path, true);
    int fd = parent < 0 ? -1 : openat(parent, path_name(path), flags, mode);
    if (fd < 0 && errno == EEXIST && unlinkat(parent, path_name(path), 0) == 0)
        return openat(parent, path_name(path), flags, mode);
    return fd;
}

bool beneath_write(struct beneath *tree, const char *path, struct bytes data, mode_t mode)
{
    AUTO_FD fd = beneath_create(tree, path, mode);
    return fd >= 0 && fd_write(fd, data);
}

bool beneath_remove(struct beneath *tree, const char *path)
{
    int parent = beneath_parent(tree, path, false);
    return (parent >= 0 && unlinkat(parent, path_name(path), 0) == 0) || beneath_is_absent();
}

bool beneath_remove_folder(struct beneath *tree, const char *path)
{
    int parent = beneath_parent(tree, path, false);
    return parent >= 0 && unlinkat(parent, path_name(path), AT_REMOVEDIR) == 0;
}

bool beneath_force_folder(struct beneath *tree, const char *path)
{
    AUTO_FD folder = open_folder(tree, bytes_of(path), IS_MADE_OVER_ANYTHING);
    return folder >= 0;
}

bool beneath_force_parents(struct beneath *tree, const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_STRING *parent = slash ? bytes_copy(bytes_at(path, (size_t)(slash - path))) : NULL;
    return !parent || beneath_force_folder(tree, parent);
}

char *beneath_join(const char *folder, const char *name)
{
    return string_format("%s%s%s", folder, *folder && *name ? "/" : "", name);
}
