#include "cli/policy/explain.h"

#include <stdio.h>

#include "base/folder.h"
#include "base/table.h"
#include "cli/output/display.h"
#include "cli/policy/project_file.h"
#include "cli/policy/settings.h"
#include "config/yaml_edit.h"

enum { ORIGIN_WIDTH = 22 };

/* What a project's keys stand in for. */
static const char *const sandbox_keys[] = {
    "only=sandbox.only",
    "image=sandbox.docker_image",
    "budget=sandbox.budget",
    NULL,
};

static void add_implied(struct flat_settings *settings, const char *credential, const char *name,
                        const char *value, const char *origin)
{
    AUTO_STRING *key = string_format("credentials.%s.%s", credential, name);
    settings_add(settings, (struct flat_setting){.key = key, value, origin});
}

static void add_credential(struct flat_settings *settings, const struct credential *credential)
{
    AUTO_STRVEC hosts = {0};
    AUTO_BUF list = {0};
    for (size_t i = 0; i < credential->hosts.count; i++)
        STRVEC_ADD(&hosts, host_format(&credential->hosts.items[i]).text);
    yaml_write_list(strvec_items(&hosts), &list);
    add_implied(settings, credential->name, "hosts", buf_string(&list), "catalogue");
    if (credential_serves_models(credential))
        add_implied(settings, credential->name, "provider_fetch",
                    "check under `agent`, otherwise allow", "default");
}

static bool read_all(const struct config *config, struct flat_settings *settings,
                     struct error *error)
{
    if (!settings_read(settings, bytes_of(config_defaults), "default", error))
        return false;
    LIST_EACH (struct flat_setting, setting, &settings->all, node)
        setting->line = 0;
    settings_add(settings, (struct flat_setting){.key = "unknown_hosts",
                                                 "ask under `agent`, otherwise refuse",
                                                 "default"});
    for (size_t i = 0; i < config->credentials.count; i++)
        add_credential(settings, &config->credentials.items[i]);
    return settings_read(settings, config->text, config->file, error) &&
           (!config->project.file ||
            settings_read(settings, config->project.text, config->project.file, error));
}

/* A later setting replaces an earlier one, but entries of `allow` and `deny` add up. */
static void drop_replaced(struct flat_settings *settings)
{
    AUTO_TABLE latest = {0};
    LIST_EACH (struct flat_setting, setting, &settings->all, node) {
        const char *replaced = strv_value(sandbox_keys, setting->key);
        struct bytes key = bytes_of(replaced ? replaced : setting->key);
        struct flat_setting *earlier = table_get(&latest, key);
        if (earlier) {
            list_remove(&earlier->node);
            table_remove(&latest, key);
        }
        if (!strv_has(STRV("allow", "deny"), key))
            table_add(&latest, key, setting);
    }
}

/* Variables are the one place where a user may have written a secret of any shape. */
static const char *shown(const struct flat_setting *setting)
{
    struct bytes key = bytes_of(setting->key), value = bytes_of(setting->value);
    bool is_variable = bytes_has(key, "env.") || bytes_ends(key, "docker_env") ||
                       bytes_ends(key, "extra_args") || bytes_ends(key, ".via");
    return text_has_key(value) ||
                   (is_variable && (name_looks_secret(key) || text_may_hold_secret(value)))
               ? "(not shown: it may hold a secret)"
               : setting->value;
}

static void print_setting(const struct flat_setting *setting)
{
    AUTO_STRING *origin = setting->line
                              ? string_format("%s:%u", path_name(setting->file), setting->line)
                              : string_copy(setting->file);
    AUTO_STRING *text = string_format("%s: %s", setting->key, shown(setting));
    printf("%s%-*s%s ", colour(FAINT), ORIGIN_WIDTH, origin, colour(PLAIN));
    print_column(bytes_of(text), 0, false);
    putchar('\n');
}

bool explain_settings(struct error *error)
{
    AUTO_FLAT_SETTINGS settings = {0};
    AUTO_CONFIG *config = config_load_here(error);
    if (!config || !read_all(config, &settings, error))
        return false;
    drop_replaced(&settings);
    LIST_EACH (struct flat_setting, setting, &settings.all, node)
        print_setting(setting);
    return true;
}
