#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { DEEPEST_REMOVAL = 64 };

struct removal {
    int top;
    dev_t device;
    unsigned long moved; /* folders that lay too deep, and were moved to the top for later */
};

static bool remove_entry(struct removal *removal, int folder, const char *name, int depth);

static bool remove_contents(struct removal *removal, int folder, int depth)
{
    DIR *entries = fdopendir(folder);
    if (!entries) {
        close(folder);
        return false;
    }
    bool is_removed = true;
    unsigned long moved_before;
    do {
        moved_before = removal->moved;
        rewinddir(entries);
        for (const struct dirent *entry; is_removed && (entry = readdir(entries));)
            is_removed = string_is(entry->d_name, ".") || string_is(entry->d_name, "..") ||
                         remove_entry(removal, folder, entry->d_name, depth + 1);
    } while (is_removed && depth == 0 && removal->moved != moved_before);
    closedir(entries);
    return is_removed;
}

static bool remove_entry(struct removal *removal, int folder, const char *name, int depth)
{
    struct stat status;
    if (unlinkat(folder, name, 0) == 0)
        return true;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (!S_ISDIR(status.st_mode) || (depth && status.st_dev != removal->device))
        return false;
    if ((status.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) != 0)
        return unlinkat(folder, name, AT_REMOVEDIR) == 0;
    if (depth == DEEPEST_REMOVAL) {
        AUTO_STRING *higher =
            string_format(".deep-%lu-%llu", removal->moved++, (unsigned long long)status.st_ino);
        return renameat(folder, name, removal->top, higher) == 0;
    }

    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (depth == 0)
        *removal = (struct removal){inner, status.st_dev, 0};
    return (inner >= 0 && remove_contents(removal, inner, depth) &&
            unlinkat(folder, name, AT_REMOVEDIR) == 0) ||
           errno == ENOENT;
}

bool folder_remove(const char *path)
{
    return remove_entry(&(struct removal){0}, AT_FDCWD, path, 0);
}
