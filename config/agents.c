/* The `agents` section: presets of the user's own, and changes to the built-in ones. */
#include "config/schema.h"
#include "config/values.h"

static bool read_allowed_host(struct reader *reader, const struct yaml *node, void *target)
{
    struct host host;
    return read_host(reader, node, &host) && read_text(reader, node, target);
}

static bool read_allowed(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_allowed_host, target);
}

static bool read_home_path(struct reader *reader, const struct yaml *node, void *target)
{
    struct bytes path = bytes_of(node->text);
    if (!schema_expect_text(reader, node))
        return false;
    bytes_skip(&path, "~/");
    path = bytes_first(path, path.len - bytes_ends(path, "/"));
    *(const char **)target = arena_copy(&reader->config->arena, path);

    bool is_inside = path.len > 0;
    while (path.len)
        is_inside &= !strv_has(STRV("", ".", "..", "~"), bytes_cut(&path, '/'));
    return is_inside || schema_fail(reader, node,
                                    "write a path inside your home, such as ~/.acme/settings.json");
}

static bool read_brought(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_home_path, target);
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || c == '-' || c == '_';
}

bool read_agents(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"command", read_words, offsetof(struct agent_settings, command)},
        {"keys", read_variables, offsetof(struct agent_settings, keys)},
        {"env", read_environment, offsetof(struct agent_settings, environment)},
        {"allow", read_allowed, offsetof(struct agent_settings, allow)},
        {"bring", read_brought, offsetof(struct agent_settings, bring)},
        {0},
    };
    struct config *config = target;
    if (!schema_expect_map(reader, node, "my-agent"))
        return false;

    config->agents.items = ARENA_NEW(&config->arena, struct agent_settings, node->count);
    YAML_EACH (value, node) {
        struct agent_settings *agent = &config->agents.items[config->agents.count++];
        agent->name = value->key->text;
        if (!is_alnum(*agent->name) || !bytes_all(bytes_of(agent->name), is_name_byte))
            return schema_fail(reader, value, "an agent's name has letters, digits, - and _ only");
        if (value->kind != YAML_EMPTY && !schema_map(reader, value, settings, agent))
            return false;
    }
    return true;
}
