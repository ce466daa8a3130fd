#include "base/folder.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/file.h"

static int by_version(const struct dirent **first, const struct dirent **second)
{
    const char *a = (*first)->d_name, *b = (*second)->d_name;
    for (;; a++, b++) {
        size_t digits = strspn(a, "0123456789"), other_digits = strspn(b, "0123456789");
        if (digits && other_digits && digits != other_digits)
            return digits < other_digits ? -1 : 1;
        if (*a != *b || !*a)
            return (unsigned char)*a - (unsigned char)*b;
    }
}

void folder_list(const char *folder, struct strvec *out)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, by_version);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            strvec_printf(out, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_same_file(const struct stat *a, const char *path)
{
    struct stat b;
    return stat(path, &b) == 0 && a->st_dev == b.st_dev && a->st_ino == b.st_ino;
}

struct file_identity file_identity_of(const struct stat *status)
{
    return (struct file_identity){(uint64_t)status->st_dev, status->st_ino};
}

static void add_ancestors(const char *path, struct buf *out)
{
    AUTO_STRING *at = path_resolve(path, NULL);
    for (bool is_root = false; !is_root;) {
        struct stat own;
        bool exists = lstat(at, &own) == 0;
        AUTO_STRING *real = exists && S_ISLNK(own.st_mode) ? realpath(at, NULL) : NULL;
        if (real)
            add_ancestors(real, out);
        else if (exists)
            buf_add(out, bytes_at((struct file_identity[]){file_identity_of(&own)},
                                  sizeof(struct file_identity)));
        AUTO_STRING *inner = at;
        at = path_folder(inner);
        is_root = string_is(at, inner);
    }
}

struct location location_of(const char *path)
{
    struct stat status;
    struct location location = {.exists = stat(path, &status) == 0};
    if (location.exists)
        location.identity = file_identity_of(&status);
    add_ancestors(path, &location.ancestors);
    return location;
}

bool location_is_within(const struct location *inner, const struct location *folder)
{
    struct bytes wanted = bytes_at(&folder->identity, sizeof folder->identity);
    for (struct bytes rest = buf_view(&inner->ancestors); folder->exists && rest.len;)
        if (bytes_equal(bytes_take(&rest, wanted.len), wanted))
            return true;
    return false;
}

void location_free(struct location *location)
{
    buf_free(&location->ancestors);
}

bool path_is_within(const char *path, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return false;
    AUTO_LOCATION inner = location_of(path);
    return location_is_within(&inner,
                              &(struct location){true, .identity = file_identity_of(&status)});
}

const char *path_beneath(const char *path, const char *folder)
{
    struct bytes rest = bytes_of(path);
    bool is_beneath = bytes_skip(&rest, folder) &&
                      (!rest.len || bytes_skip(&rest, "/") || string_is(folder, "/"));
    return is_beneath ? path + strlen(path) - rest.len : NULL;
}
