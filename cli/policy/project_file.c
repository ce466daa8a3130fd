#include "cli/policy/project_file.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/say.h"
#include "config/values.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/git.h"
#include "state/folder.h"

#define DRAFT "." PROJECT_FILE ".new"

/* A repository at the home holds dotfiles, and is no project. */
char *project_folder(const char *named, struct error *error)
{
    AUTO_STRING *home = path_resolve("~", NULL);
    AUTO_STRING *path = path_resolve(named ? named : ".", NULL);
    AUTO_STRING *here = realpath(path, NULL);
    if (!here || !folder_exists(here)) {
        error_set(error, true, "there is no folder %s to be the project", path);
        return NULL;
    }
    AUTO_STRING *top = named ? NULL : git_find_top(here);
    return string_copy(top && !path_is_within(home, top) ? top : here);
}

static char *trusted_path(const char *project)
{
    unsigned char digest[crypto_generichash_BYTES];
    AUTO_BUF name = {0};
    crypto_generichash(digest, sizeof digest, (const unsigned char *)project, strlen(project), NULL,
                       0);
    hex_encode(bytes_at(digest, sizeof digest), &name);
    return path_join(state_path(STATE_TRUSTED), buf_string(&name));
}

bool project_file_read(const char *project, struct buf *out, struct error *error)
{
    AUTO_BENEATH folder = NO_BENEATH;
    struct stat status;
    if (!beneath_open(&folder, project, error))
        return false;
    if (!beneath_stat(&folder, PROJECT_FILE, &status) && errno == ENOENT)
        return true;
    if (beneath_read(&folder, PROJECT_FILE, LARGEST_PROJECT_FILE, out))
        return true;
    return errno == EACCES
               ? fail_errno(error, "cannot read %s/" PROJECT_FILE, project)
               : fail_usage(error,
                            "%s/" PROJECT_FILE " has to be a plain file, not a link, of at most "
                            "64 KiB",
                            project);
}

bool project_trusted_read(const char *project, struct buf *out, struct error *error)
{
    AUTO_STRING *path = trusted_path(project);
    return file_read_optional(path, LARGEST_PROJECT_FILE, out, error);
}

bool project_file_write(const char *project, struct bytes text, struct error *error)
{
    AUTO_BENEATH folder = NO_BENEATH;
    struct stat status;
    if (!beneath_open(&folder, project, error))
        return false;
    mode_t mode = beneath_stat(&folder, PROJECT_FILE, &status) ? status.st_mode & 0666 : 0644;
    if (beneath_write(&folder, DRAFT, text, mode) &&
        renameat(folder.root, DRAFT, folder.root, PROJECT_FILE) == 0)
        return true;
    error_set_errno(error, "cannot write %s/" PROJECT_FILE, project);
    unlinkat(folder.root, DRAFT, 0);
    return false;
}

bool project_trusted_write(const char *project, struct bytes text, struct error *error)
{
    AUTO_STRING *path = trusted_path(project);
    if (text.len == 0)
        return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
    return folder_make(state_path(STATE_TRUSTED), 0700, error) &&
           file_replace(path, text, 0600, error);
}

static bool add_text(struct config *config, const char *project, struct bytes text,
                     struct error *error)
{
    AUTO_STRING *file = path_join(project, PROJECT_FILE);
    return text.len == 0 || config_add_project(config, text, file, error);
}

bool project_text_is_valid(const char *project, struct bytes text, struct error *error)
{
    AUTO_CONFIG *config = config_load_or_empty(error);
    if (text.len > LARGEST_PROJECT_FILE)
        return fail_usage(error, PROJECT_FILE " would grow past its limit of 64 KiB");
    return config && add_text(config, project, text, error);
}

static void note_difference(const char *project, struct bytes trusted, struct strvec *notices)
{
    AUTO_BUF text = {0};
    struct error unreadable;
    if (project_file_read(project, &text, &unreadable) && bytes_equal(buf_view(&text), trusted))
        return;
    strvec_printf(notices, "%s/" PROJECT_FILE " %s. To review it: hermes-egress trust", project,
                  trusted.len ? "has changed, and the text that you last trusted stays in force"
                              : "is not trusted, so it does nothing");
}

bool project_add_trusted(const char *project, struct config *config, struct strvec *notices,
                         struct error *error)
{
    AUTO_BUF text = {0};
    if (!project_trusted_read(project, &text, error))
        return false;
    if (notices)
        note_difference(project, buf_view(&text), notices);
    return add_text(config, project, buf_view(&text), error) ||
           fail_in(error, "the trusted text no longer fits the config; mend the file, and run "
                          "`hermes-egress trust`");
}

void project_list_credentials(const struct config *config, struct strvec *out,
                              struct strvec *notices)
{
    for (strv name = config->project.only; name && *name; name++) {
        const struct credential *credential = config_credential(config, bytes_of(*name));
        if (credential)
            strvec_add_once(out, bytes_of(credential->name));
        else if (notices && !string_is(*name, "none"))
            strvec_printf(notices,
                          PROJECT_FILE " asks for %s, which is no credential here. To add it: "
                                       "hermes-egress protect %s",
                          value_shown(*name), value_shown(*name));
    }
}

bool project_fill_spec(const char *project, struct sandbox_spec *spec, struct error *error)
{
    AUTO_BUF text = {0};
    AUTO_BUF clean = {0};
    if (project && !project_trusted_read(project, &text, error))
        return false;
    text_normalize(buf_view(&text), &clean);
    string_assign(&spec->project, project);
    string_assign(&spec->project_rules, buf_len(&clean) ? buf_string(&clean) : NULL);
    return true;
}

struct config *config_load_here(struct error *error)
{
    AUTO_STRVEC notices = {0};
    struct error gone;
    AUTO_STRING *project = project_folder(NULL, &gone);
    struct config *config = config_load(error);
    if (config && project && !project_add_trusted(project, config, &notices, error))
        config_release(&config);
    say_each(strvec_items(&notices));
    return config;
}
