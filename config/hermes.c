#include "config/hermes.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "state/folder.h"

bool hermes_settings_load(struct hermes_settings *settings, struct error *error)
{
    return hermes_settings_read(state_path(HERMES_CONFIG), settings, error);
}

bool hermes_settings_read(const char *path, struct hermes_settings *settings, struct error *error)
{
    AUTO_BUF file = {.care = BUF_WIPED};
    AUTO_BUF text = {.care = BUF_WIPED};
    if (!file_read_optional(path, MIB, &file, error))
        return false;

    text_normalize(buf_view(&file), &text);
    return (settings->root = yaml_parse(buf_view(&text), path, &settings->arena, error));
}

void hermes_settings_free(struct hermes_settings *settings)
{
    arena_free(&settings->arena);
}

const struct yaml *hermes_node(const struct hermes_settings *settings, strv path)
{
    const struct yaml *node = settings->root;
    for (; *path; path++)
        node = yaml_get(node, *path);
    return node && node->kind != YAML_EMPTY ? node : NULL;
}

const char *hermes_setting(const struct hermes_settings *settings, strv path)
{
    const struct yaml *node = hermes_node(settings, path);
    return node && *node->text ? node->text : NULL;
}

char *hermes_root(const char *home)
{
    AUTO_STRING *parent = path_folder(home);
    return string_is(path_name(parent), "profiles") ? path_folder(parent) : string_copy(home);
}

static bool is_profile_name_byte(int c)
{
    return (is_alnum(c) && c == to_lower(c)) || is_one_of(c, "_-");
}

static bool is_profile_name(struct bytes name)
{
    return is_alnum(bytes_peek(name, 0)) && name.len <= 64 &&
           bytes_all(name, is_profile_name_byte) && !bytes_is(name, "default");
}

void hermes_homes(const char *root, struct strvec *out)
{
    AUTO_STRING *folder = path_join(root, "profiles");
    AUTO_STRVEC entries = {0};
    folder_list(folder, &entries);

    strvec_add_once(out, bytes_of(root));
    for (strv home = strvec_items(&entries); *home; home++)
        if (is_profile_name(bytes_of(path_name(*home))) && folder_exists(*home))
            strvec_add_once(out, bytes_of(*home));
}

char *hermes_managed_folder(struct bytes chosen)
{
    AUTO_STRING *path = bytes_copy(bytes_trim(chosen));
    return path_resolve(*path ? path : "/etc/hermes", NULL);
}
