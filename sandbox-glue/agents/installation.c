#include "sandbox-glue/agents/installation.h"

#include <glob.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/host_system.h"
#include "sandbox-glue/workspace/sensitive.h"

/* Where toolchains keep logins to package registries, or URLs that may hold one. */
static const char *const secret_patterns[] = {
    ".env*",
    ".npmrc",
    ".netrc",
    "credentials*",
    "pip.conf",
    "versions/*/pip.conf",
    "envs/*/pip.conf",
    "etc/npmrc",
    "versions/node/*/etc/npmrc",
    ".condarc",
    "condarc*",
    ".mambarc",
    "envs/*/.condarc",
    "pkgs",
    "conda-meta/state",
    "envs/*/conda-meta/state",
    "uv-receipt.toml",
    "*/uv-receipt.toml",
    "pipx_metadata.json",
    "*/pipx_metadata.json",
};

struct installations installations_new(const struct config *config, struct mounts *mounts,
                                       const char *project, bool has_links)
{
    struct installations all = {mounts, project, .has_links = has_links};
    AUTO_STRVEC described = {0};
    sensitive_list_secrets(config, &described);
    for (strv secret = strvec_items(&described); *secret; secret += 2) {
        AUTO_STRING *real = realpath(*secret, NULL);
        STRVEC_ADD(&all.secrets, *secret, real);
    }
    host_system_list(&all.system);
    return all;
}

void installations_free(struct installations *all)
{
    strvec_free(&all->secrets);
    strvec_free(&all->system);
    strvec_free(&all->shown);
}

static bool lies_in_any(const char *path, strv folders)
{
    while (*folders && !path_beneath(path, *folders))
        folders++;
    return *folders;
}

static bool holds_any(const char *folder, strv paths)
{
    while (*paths && !path_beneath(*paths, folder))
        paths++;
    return *paths;
}

bool installations_is_system(const struct installations *all, const char *path)
{
    return lies_in_any(path, strvec_items(&all->system));
}

bool installations_show(const struct installations *all, const char *path)
{
    return installations_is_system(all, path) || lies_in_any(path, strvec_items(&all->shown)) ||
           (all->project && path_beneath(path, all->project));
}

static void add_mount(struct installations *all, const char *source, const char *target,
                      enum mount_kind kind)
{
    if (kind != MOUNT_BIND && !all->has_links)
        return;
    struct mount *mount = mounts_add(all->mounts, source, target, true);
    mount->is_vetted = true;
    mount->kind = kind;
}

/* A mount over a secret would fall off when the host replaces that file. So a folder that holds one
 * is not mounted, and its other entries are. */
static void add_around(struct installations *all, struct beneath *tree, const char *root,
                       const char *folder, strv hidden)
{
    AUTO_STRVEC entries = {0};
    if (!beneath_list(tree, folder, &entries))
        return;
    for (strv entry = strvec_items(&entries); *entry; entry++) {
        AUTO_STRING *path = path_join(root, *entry);
        AUTO_BUF link = {0};
        struct stat status;
        if (strv_has(hidden, bytes_of(path)) || !beneath_stat(tree, *entry, &status))
            continue;
        if (S_ISLNK(status.st_mode) && beneath_read_link(tree, *entry, &link))
            add_mount(all, buf_string(&link), path, MOUNT_LINK);
        else if (S_ISDIR(status.st_mode) && holds_any(path, hidden))
            add_around(all, tree, root, *entry, hidden);
        else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
            add_mount(all, path, path, MOUNT_BIND);
    }
}

static void find_secrets(const struct installations *all, const char *root, struct strvec *out)
{
    AUTO_BUF quoted = {0};
    for (const char *c = root; *c; c++)
        buf_printf(&quoted, "%s%c", is_one_of(*c, "*?[\\") ? "\\" : "", *c);
    for (size_t i = 0; i < COUNT(secret_patterns); i++) {
        AUTO_STRING *pattern = path_join(buf_string(&quoted), secret_patterns[i]);
        glob_t found = {0};
        if (glob(pattern, 0, NULL, &found) == 0)
            strvec_add_all(out, (strv)found.gl_pathv);
        globfree(&found);
    }

    AUTO_STRING *real = realpath(root, NULL);
    for (strv secret = strvec_items(&all->secrets); real && *secret; secret++)
        if (path_beneath(*secret, real))
            strvec_printf(out, "%s/%s", root, path_beneath(*secret, real));
}

static void add_at(struct installations *all, const char *root, strv more_hidden)
{
    AUTO_STRVEC hidden = {0};
    AUTO_BENEATH tree = NO_BENEATH;
    struct error unreadable;
    if (installations_show(all, root))
        return;
    strvec_add_all(&hidden, more_hidden);
    find_secrets(all, root, &hidden);
    STRVEC_ADD(&all->shown, root);
    if (!holds_any(root, strvec_items(&hidden))) {
        add_mount(all, root, root, MOUNT_BIND);
    } else if (beneath_open(&tree, root, &unreadable)) {
        add_mount(all, "", root, MOUNT_EMPTY);
        add_around(all, &tree, root, "", strvec_items(&hidden));
    }
}

/* If a link leads to it, programs may know it by either path. */
void installations_add(struct installations *all, const char *root, strv hidden)
{
    AUTO_STRING *home = path_resolve("~", NULL);
    AUTO_STRING *real = realpath(root, NULL);
    if (!real || path_is_within(home, real) || lies_in_any(real, strvec_items(&all->secrets)))
        return;
    add_at(all, root, hidden);
    if (!strv_count(hidden))
        add_at(all, real, NULL);
}
