#include "sandbox-glue/agents/toolchains.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/agents/program.h"
#include "sandbox-glue/workspace/host_system.h"
#include "sandbox-glue/workspace/key_search.h"
#include "sandbox-glue/workspace/regular_file.h"

#define LARGEST_SCRIPT (64 * KIB)

/* Those that keep more than their `bin` folder holds. A variable says where, and is passed on. */
static const struct {
    const char *usual, *variable;
} managers[] = {
    {"~/.pyenv", "PYENV_ROOT"},
    {"~/.nvm", "NVM_DIR"},
    {"~/.rustup", "RUSTUP_HOME"},
    {"~/.rbenv", "RBENV_ROOT"},
    {"~/.volta", "VOLTA_HOME"},
    {"~/.asdf", "ASDF_DATA_DIR"},
    {"~/.local/share/uv/python", "UV_PYTHON_INSTALL_DIR"},
    {"~/.local/share/uv/tools", "UV_TOOL_DIR"},
    {.usual = "~/.local/share/pipx/venvs"},
    {.usual = "~/.local/pipx/venvs"},
    {.usual = "~/.local/share/mise/installs"},
    {.usual = "~/.local/share/fnm/node-versions"},
    {.usual = "~/.sdkman/candidates"},
    {.usual = "~/.local/lib"},
    {.usual = "~/miniconda3"},
    {.usual = "~/miniforge3"},
    {.usual = "~/anaconda3"},
    {.usual = "/opt/conda"},
    {.usual = "/home/linuxbrew/.linuxbrew"},
    {.usual = "/nix/store"},
    {.variable = "CONDA_PREFIX"},
    {.variable = "VIRTUAL_ENV"},
    {.variable = "GOROOT"},
    {.variable = "JAVA_HOME"},
};

static const char *const version_variables[] = {"PYENV_VERSION", "RBENV_VERSION",
                                                "RUSTUP_TOOLCHAIN", "CONDA_DEFAULT_ENV", NULL};

static void add_managers(struct installations *all, struct strvec *variables)
{
    for (size_t i = 0; i < COUNT(managers); i++) {
        const char *set = managers[i].variable ? getenv(managers[i].variable) : NULL;
        const char *written = set && *set == '/' ? set : managers[i].usual;
        AUTO_STRING *root = written ? path_resolve(written, NULL) : NULL;
        if (root)
            installations_add(all, root, NULL);
        if (root && written == set && installations_show(all, root))
            strvec_set(variables, bytes_of(managers[i].variable), bytes_of(set));
    }
    for (strv name = version_variables; *name; name++)
        if (getenv(*name))
            strvec_set(variables, bytes_of(*name), bytes_of(getenv(*name)));
}

/* People keep keys in the scripts of such a folder. */
static bool add_loose_folder(struct installations *all, const char *folder, struct error *error)
{
    AUTO_STRVEC files = {0};
    AUTO_STRVEC hidden = {0};
    AUTO_KEY_SEARCH search = {0};
    AUTO_BUF script = GUARDED_BUF;
    folder_list(folder, &files);
    for (strv path = strvec_items(&files); *path; path++) {
        buf_clear(&script);
        if (folder_exists(*path))
            STRVEC_ADD(&hidden, *path);
        if (!regular_file_read(*path, LARGEST_SCRIPT, &script))
            continue;
        key_search_add_data(&search, *path, buf_view(&script));
        if (text_may_hold_secret(buf_view(&script)))
            STRVEC_ADD(&hidden, *path);
    }
    if (!key_search_run(&search, &hidden, error))
        return false;
    installations_add(all, folder, strvec_items(&hidden));
    return true;
}

char *toolchains_add(struct installations *all, struct strvec *variables, struct error *error)
{
    AUTO_STRVEC folders = {0};
    AUTO_BUF search_path = {0};
    add_managers(all, variables);
    for (struct bytes rest = bytes_of(getenv("PATH")); rest.len;) {
        AUTO_STRING *written = bytes_copy(bytes_cut(&rest, ':'));
        AUTO_STRING *folder = *written == '/' ? path_resolve(written, NULL) : NULL;
        if (!folder || !folder_exists(folder) || bytes_starts(bytes_of(folder), "/mnt/c/"))
            continue;
        program_add_installation(all, folder);
        if (!installations_show(all, folder) && !add_loose_folder(all, folder, error))
            return NULL;
        if (installations_show(all, folder))
            strvec_add_once(&folders, bytes_of(folder));
    }
    for (struct bytes rest = BYTES(USUAL_SEARCH_PATH); rest.len;)
        strvec_add_once(&folders, bytes_cut(&rest, ':'));
    strv_join(strvec_items(&folders), ":", &search_path);
    return string_copy(buf_string(&search_path));
}
