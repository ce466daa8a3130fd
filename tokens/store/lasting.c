#include "tokens/store/lasting.h"

#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "state/folder.h"

#define FILE_NAME "tokens"

static char *path_for(const char *sandbox)
{
    return string_format("%s/%s/" FILE_NAME, state_path(STATE_DATA), sandbox);
}

bool lasting_tokens_enable(const char *sandbox, struct error *error)
{
    AUTO_STRING *path = path_for(sandbox);
    return file_exists(path) || file_create(path, NO_BYTES, 0600, error);
}

/* If the file is damaged, it just gets new ones. */
void lasting_tokens_restore(struct holder *holder)
{
    AUTO_STRING *path = path_for(holder->name);
    AUTO_TOKEN_EDITS kept = {0};
    AUTO_BUF line = {0};
    struct error none;
    const struct holder *earlier =
        file_read(path, MIB, &line, &none) && token_edits_parse(buf_view(&line), &kept)
            ? token_store_find(&kept, holder->name)
            : NULL;
    if (earlier && !earlier->expires)
        LIST_EACH (struct issued_token, issued, &earlier->tokens, node)
            if (!issued->retires)
                holder_issue(holder, issued->credential, string_copy(issued->token));
}

void lasting_tokens_keep(const struct holder *holder)
{
    AUTO_STRING *path = path_for(holder->name);
    AUTO_TOKEN_EDITS kept = {0};
    AUTO_BUF line = {0};
    struct error error;
    if (!file_exists(path))
        return;
    token_store_add_copy(&kept, holder);
    token_edits_print(&kept, &line);
    if (!file_replace(path, buf_view(&line), 0600, &error))
        unlink(path); /* what it has may have been revoked */
}

void lasting_tokens_forget_all(void)
{
    AUTO_STRVEC folders = {0};
    struct error error;
    folder_list(state_path(STATE_DATA), &folders);
    for (strv folder = strvec_items(&folders); *folder; folder++) {
        AUTO_STRING *path = path_for(path_name(*folder));
        if (file_exists(path) && !file_replace(path, NO_BYTES, 0600, &error))
            unlink(path);
    }
}
