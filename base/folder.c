#include "base/folder.h"

#include <dirent.h>
#include <stdlib.h>

void folder_list(const char *folder, struct strvec *out)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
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
