#include "cli/setup/project_dotenv.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "config/dotenv.h"
#include "sandbox-glue/workspace/git.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "state/folder.h"

static bool is_tracked(const char *folder)
{
    AUTO_STRING *top = git_find_top(folder);
    AUTO_BUF listed = {0};
    struct error error;
    return top && (!git_run((struct git){.folder = folder}, STRV("ls-files", "--", ".env"), &listed,
                            &error) ||
                   buf_len(&listed));
}

static bool load_from(const char *folder, struct project_dotenv *out)
{
    AUTO_STRING *path = folder ? path_join(folder, ".env") : NULL;
    AUTO_BUF file = GUARDED_BUF;
    struct error error;
    if (!path || path_is_within(path, state_path(HERMES_FOLDER)) ||
        !regular_file_read(path, MIB, &file) || is_tracked(folder) ||
        !dotenv_parse(buf_view(&file), &(struct variables){0}, &out->variables, &error))
        return false;
    out->path = string_copy(path);
    return true;
}

void project_dotenv_load(struct project_dotenv *out)
{
    AUTO_STRING *here = realpath(".", NULL);
    AUTO_STRING *top = here ? git_find_top(here) : NULL;
    if (!load_from(here, out))
        load_from(top, out);
}

void project_dotenv_free(struct project_dotenv *dotenv)
{
    release_string(&dotenv->path);
    variables_free(&dotenv->variables);
}

bool project_dotenv_check_endpoint(const struct project_dotenv *dotenv,
                                   const struct provider *provider, const char *name,
                                   struct error *error)
{
    struct found_variable found;
    return !provider || !provider->url_variables ||
           !variables_find(&dotenv->variables, provider->url_variables, &found) ||
           fail_usage(error,
                      "%s sets %s too, so the key may be for another host than the vendor's. Name "
                      "it: hermes-egress protect %s HOST",
                      dotenv->path, found.name, name);
}

bool project_dotenv_bind(const char *path, const char *name, struct config_edit *edit,
                         struct error *error)
{
    AUTO_BUF source = {0};
    buf_add_text(&source, "{dotenv: ");
    yaml_write_scalar(bytes_of(path), &source);
    buf_add_byte(&source, '}');
    return yaml_edit_set(&edit->doc, STRV("credentials", name, "source"), buf_string(&source),
                         error);
}
