#include "tokens/kinds/login.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/json.h"
#include "state/folder.h"

/* The folder is locked, since the file is replaced. The state folder's own lock is the turn, which
 * a command holds while it waits for this very refresh; there the file's lock has to do. */
int login_lock(const char *path)
{
    AUTO_STRING *real = realpath(path, NULL);
    AUTO_STRING *folder = path_folder(real ? real : path);
    AUTO_STRING *state = realpath(state_path(STATE_FOLDER), NULL);
    int fd = open(string_is(folder, state) ? path : folder, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    while (fd >= 0 && flock(fd, LOCK_EX) != 0 && errno == EINTR)
        ;
    return fd;
}

bool login_can_be_saved(const struct key *key, struct error *error)
{
    return (key->file && !state_is_read_only()) ||
           fail(error, "that is supported only for a login in a file, and not in a replica");
}

bool login_save(struct key *key, cJSON *login, struct error *error)
{
    AUTO_BUF text = GUARDED_BUF;
    size_t room = 8 * secret_length(key->signing) + 4 * LONGEST_KEY;
    if (!login_can_be_saved(key, error))
        return false;
    if (!cJSON_PrintPreallocated(login, buf_reserve(&text, room), (int)room, true))
        return fail(error, "the login is nested too deeply to be written");
    buf_commit(&text, strlen(text.data));
    if (!file_replace(key->file, buf_view(&text), 0600, error))
        return false;

    secret_free(key->signing);
    key->signing = secret_new(buf_view(&text));
    key->file_stamp = file_stamp(key->file);
    return true;
}

void login_replace_token(cJSON *object, const char *name, const char *token)
{
    AUTO_JSON *spent = cJSON_DetachItemFromObjectCaseSensitive(object, name);
    json_add_text(object, name, token);
}

static bool write_back(struct key *key, const char *token, struct error *error)
{
    AUTO_JSON *login = must(json_parse_secret(key->signing));
    login_replace_token(login, "refresh_token", token);
    return login_save(key, login, error);
}

bool login_keep_refresh_token(struct key *key, const char *sent, const char *received,
                              struct error *error)
{
    if (!sent || !received || !*received || string_is(sent, received) ||
        write_back(key, received, error))
        return true;
    error_add_context(error, "it replaced the refresh token. Log in again, into a file that can be "
                             "written, since the new token cannot be kept");
    error->number = LOGIN_SPENT;
    return false;
}
