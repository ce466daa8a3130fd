#include "state/sandbox_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "state/folder.h"

static bool is_name_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "_.-");
}

bool holder_name_is_valid(struct bytes name)
{
    return is_alnum(bytes_peek(name, 0)) && name.len <= 63 && bytes_all(name, is_name_byte);
}

char *sandbox_path(const char *sandbox, const char *name)
{
    return string_format("%s/%s%s%s", state_path(STATE_SANDBOXES), sandbox, name ? "/" : "",
                         name ? name : "");
}

char *sandbox_link_path(const char *sandbox, const char *name)
{
    AUTO_STRING *inside = name ? path_join("link", name) : string_copy("link");
    return sandbox_path(sandbox, inside);
}

/* No sandbox's name starts with a dot. */
#define DISCARDED ".discarded-"

static bool is_discarded(struct bytes name)
{
    return bytes_starts(name, DISCARDED);
}

static void list_folders(bool (*is_wanted)(struct bytes name), struct strvec *out)
{
    struct dirent **entries = NULL;
    int count = scandir(state_path(STATE_SANDBOXES), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (is_wanted(bytes_of(entries[i]->d_name)))
            strvec_add_once(out, bytes_of(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

void sandbox_folders(struct strvec *out)
{
    list_folders(holder_name_is_valid, out);
}

/* Under the state's lock, so that the daemon cannot take a folder in the making for a leftover. */
int sandbox_folder_claim(const char *sandbox, struct error *error)
{
    AUTO_STRING *link = sandbox_link_path(sandbox, NULL);
    AUTO_STRING *path = sandbox_path(sandbox, "lock");
    AUTO_FD state = state_lock(error);
    if (state < 0 || !folder_make(link, 0755, error))
        return -1;

    AUTO_FD lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_SH) == 0)
        return take_fd(&lock);
    error_set_errno(error, "cannot lock %s", path);
    return -1;
}

bool sandbox_folder_is_claimed(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, "lock");
    AUTO_FD lock = open(path, O_RDONLY | O_CLOEXEC);
    return lock < 0 ? errno != ENOENT : flock(lock, LOCK_EX | LOCK_NB) != 0;
}

void sandbox_folder_note_use(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, "lock");
    utimensat(AT_FDCWD, path, NULL, 0);
}

millis sandbox_folder_idle_time(const char *sandbox)
{
    AUTO_STRING *path = sandbox_path(sandbox, "lock");
    struct stat status;
    if (stat(path, &status) != 0 || sandbox_folder_is_claimed(sandbox))
        return 0;
    return clock_wall() - SECONDS(status.st_mtim.tv_sec) - status.st_mtim.tv_nsec / 1000000;
}

/* A launcher that waits for one of the locks tells by its being unlinked that the sandbox is gone.
 */
static char *discard(const char *sandbox)
{
    AUTO_STRING *folder = sandbox_path(sandbox, NULL);
    AUTO_STRING *name = string_format(DISCARDED "%08x", randombytes_random());
    char *discarded = sandbox_path(name, NULL);
    if (rename(folder, discarded) != 0)
        folder_remove(folder);
    for (strv lock = STRV("lock", "setup.lock"); *lock; lock++) {
        AUTO_STRING *path = path_join(discarded, *lock);
        unlink(path);
    }
    return discarded;
}

void sandbox_folder_discard(const char *sandbox)
{
    free(discard(sandbox));
}

void sandbox_folder_remove(const char *sandbox, int *state_lock)
{
    AUTO_STRING *discarded = discard(sandbox);
    release_fd(state_lock);
    folder_remove(discarded);
}

void sandbox_folders_delete_discarded(void)
{
    AUTO_STRVEC discarded = {0};
    list_folders(is_discarded, &discarded);
    for (strv name = strvec_items(&discarded); *name; name++) {
        AUTO_STRING *folder = sandbox_path(*name, NULL);
        folder_remove(folder);
    }
}

void sandbox_notice_leave(const char *sandbox, const char *text)
{
    AUTO_STRING *path = sandbox_path(sandbox, "notices");
    AUTO_STRING *line = string_format("%s\n", text);
    AUTO_FD file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file >= 0)
        fd_write(file, bytes_of(line));
}

void sandbox_notices_take(const char *sandbox, struct buf *out)
{
    AUTO_STRING *path = sandbox_path(sandbox, "notices");
    AUTO_FD file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && fd_read(file, MIB, out) && buf_len(out))
        unlink(path);
}
