#include "cli/policy/settings.h"

#include "base/encoding.h"
#include "config/yaml_edit.h"

static void write_value(const struct yaml *node, struct buf *out)
{
    if (node->kind == YAML_TEXT || node->kind == YAML_EMPTY) {
        yaml_write_scalar(bytes_of(node->text), out);
        return;
    }
    buf_add_text(out, node->kind == YAML_MAP ? "{" : "[");
    YAML_EACH (child, node) {
        if (node->kind == YAML_MAP)
            buf_printf(out, "%s: ", child->key->text);
        write_value(child, out);
        buf_add_text(out, child->next ? ", " : "");
    }
    buf_add_text(out, node->kind == YAML_MAP ? "}" : "]");
}

void settings_add(struct flat_settings *settings, struct flat_setting setting)
{
    struct flat_setting *copy = ARENA_NEW(&settings->arena, struct flat_setting, 1);
    *copy = setting;
    copy->key = arena_copy(&settings->arena, bytes_of(setting.key));
    copy->value = arena_copy(&settings->arena, bytes_of(setting.value));
    list_append(&settings->all, &copy->node);
}

static void add_value(struct flat_settings *settings, const char *key, const struct yaml *node,
                      const char *file)
{
    AUTO_BUF value = {0};
    write_value(node, &value);
    settings_add(settings,
                 (struct flat_setting){
                     .key = key, buf_string(&value), file, (node->key ? node->key : node)->line});
}

static void add_members(struct flat_settings *settings, const char *prefix, const struct yaml *map,
                        const char *file)
{
    YAML_EACH (node, map) {
        AUTO_STRING *key = string_format("%s%s%s", prefix, *prefix ? "." : "", node->key->text);
        if (node->kind == YAML_MAP && !strv_has(STRV("allow", "deny"), bytes_of(key)))
            add_members(settings, key, node, file);
        else if (node->kind == YAML_LIST && strv_has(STRV("allow", "deny"), bytes_of(key)))
            YAML_EACH (entry, node)
                add_value(settings, key, entry, file);
        else if (node->kind != YAML_EMPTY)
            add_value(settings, key, node, file);
    }
}

bool settings_read(struct flat_settings *settings, struct bytes text, const char *file,
                   struct error *error)
{
    AUTO_BUF clean = {0};
    text_normalize(text, &clean);
    const struct yaml *root = yaml_parse(buf_view(&clean), file, &settings->arena, error);
    if (root && root->kind == YAML_MAP)
        add_members(settings, "", root, file);
    return root;
}

void settings_free(struct flat_settings *settings)
{
    arena_free(&settings->arena);
}
