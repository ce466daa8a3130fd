#include "config/schema.h"

#include "base/table.h"
#include "config/values.h"

bool schema_locate(struct reader *reader, const struct yaml *node)
{
    if (node->line == 0)
        return false; /* it is a flag's value */
    if (node->key)
        error_add_context(reader->error, "%s", value_shown(node->key->text));
    return fail_in(reader->error, "%s:%u", reader->config->file,
                   node->key ? node->key->line : node->line);
}

bool schema_fail(struct reader *reader, const struct yaml *node, const char *format, ...)
{
    AUTO_BUF text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);

    error_set(reader->error, true, "%s", buf_string(&text));
    return schema_locate(reader, node);
}

bool schema_expect_map(struct reader *reader, const struct yaml *node, const char *example)
{
    if (node->kind != YAML_MAP && node->kind != YAML_EMPTY)
        return schema_fail(reader, node,
                           "expected lines of the form `%s: ...`, with a space "
                           "after the colon and no dash",
                           example);

    AUTO_TABLE seen = {0};
    YAML_EACH (value, node) {
        const struct yaml *earlier = table_get(&seen, bytes_of(value->key->text));
        if (earlier)
            return schema_fail(reader, value, "this is already set on line %u; merge the two",
                               earlier->line);
        table_add(&seen, bytes_of(value->key->text), (void *)value->key);
    }
    return true;
}

static bool fail_unknown(struct reader *reader, const struct yaml *node,
                         const struct setting *settings)
{
    AUTO_STRVEC known = {0};
    for (; settings->key; settings++)
        strvec_add(&known, bytes_of(settings->key));

    const char *nearest = strv_nearest(strvec_items(&known), node->key->text);
    if (nearest)
        return schema_fail(reader, node, "unknown key; did you mean `%s`?", nearest);

    AUTO_BUF all = {0};
    strv_join(strvec_items(&known), ", ", &all);
    return schema_fail(reader, node, "unknown key; check its indentation. The keys here are %s",
                       buf_string(&all));
}

bool schema_map(struct reader *reader, const struct yaml *node, const struct setting *settings,
                void *target)
{
    if (!schema_expect_map(reader, node, settings->key))
        return false;

    YAML_EACH (value, node) {
        const struct setting *setting = settings;
        while (setting->key && !string_is(setting->key, value->key->text))
            setting++;
        if (!setting->key)
            return fail_unknown(reader, value, settings);
        if (value->kind != YAML_EMPTY &&
            !setting->read(reader, value, (char *)target + setting->offset))
            return false;
    }
    return true;
}

void *schema_list(struct reader *reader, const struct yaml *node, read_fn *read, size_t item_size,
                  size_t *count)
{
    char *items = arena_allocate(&reader->config->arena, node->count + 2, item_size);
    *count = 0;
    if (node->kind == YAML_MAP) {
        schema_fail(reader, node, "expected a list; start each item with a dash and a space");
        return NULL;
    }
    if (node->kind == YAML_TEXT) {
        *count = 1;
        return read(reader, node, items) ? items : NULL;
    }

    YAML_EACH (item, node)
        if (!read(reader, item, items + item_size * (*count)++))
            return NULL;
    return items;
}

bool schema_strv(struct reader *reader, const struct yaml *node, read_fn *read, strv *target)
{
    size_t count;
    return (*target = schema_list(reader, node, read, sizeof(char *), &count));
}

bool schema_expect_text(struct reader *reader, const struct yaml *node)
{
    if (node->kind == YAML_LIST || node->kind == YAML_MAP)
        return schema_fail(reader, node,
                           "expected a single value; if this is one, put it in quotes");
    return *node->text ||
           schema_fail(reader, node, "the value is missing; add it or remove the line");
}

bool read_text(struct reader *reader, const struct yaml *node, void *target)
{
    *(const char **)target = node->text;
    return schema_expect_text(reader, node);
}

bool read_texts(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_text, target);
}

bool read_flag(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_flag(node->text, target, reader->error) || schema_locate(reader, node));
}

bool read_size(struct reader *reader, const struct yaml *node, void *target)
{
    if (!schema_expect_text(reader, node))
        return false;
    if (!value_size(node->text, target, reader->error))
        return schema_locate(reader, node);
    return *(size_t *)target >= KIB ||
           schema_fail(reader, node, "this must be at least 1KiB; is the unit missing?");
}

bool read_duration(struct reader *reader, const struct yaml *node, void *target)
{
    if (!schema_expect_text(reader, node))
        return false;
    if (!value_duration(node->text, target, reader->error))
        return schema_locate(reader, node);
    return *(millis *)target > 0 || schema_fail(reader, node, "this must be longer than zero");
}

bool read_host(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_host_pattern(node->text, target, reader->error) || schema_locate(reader, node));
}
