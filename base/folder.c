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

bool path_is_within(const char *path, const char *folder)
{
    struct stat wanted;
    if (stat(folder, &wanted) != 0)
        return false;

    AUTO_STRING *at = string_copy(path);
    for (bool is_root = false; !is_root;) {
        struct stat own;
        bool exists = lstat(at, &own) == 0;
        AUTO_STRING *real = exists && S_ISLNK(own.st_mode) ? realpath(at, NULL) : NULL;
        if (real ? path_is_within(real, folder)
                 : exists && own.st_dev == wanted.st_dev && own.st_ino == wanted.st_ino)
            return true;
        is_root = string_is(at, "/");
        AUTO_STRING *inner = at;
        at = path_folder(inner);
    }
    return false;
}

const char *path_beneath(const char *path, const char *folder)
{
    struct bytes rest = bytes_of(path);
    bool is_beneath = bytes_skip(&rest, folder) &&
                      (!rest.len || bytes_skip(&rest, "/") || string_is(folder, "/"));
    return is_beneath ? path + strlen(path) - rest.len : NULL;
}
