/* The settings that narrow what an open host admits: `deny`, `git` and `provider_fetch`;
 * and `unknown_hosts`. */
#include "config/schema.h"
#include "config/values.h"

static bool read_denial(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"host", read_host, offsetof(struct allowance, host)},
        {"methods", read_methods, offsetof(struct allowance, scope.methods)},
        {"paths", read_paths, offsetof(struct allowance, scope.paths)},
        {0},
    };
    return read_entry(reader, node, settings, target);
}

bool read_deny(struct reader *reader, const struct yaml *node, void *target)
{
    return SCHEMA_ARRAY(reader, node, read_denial, &((struct config *)target)->deny);
}

static bool read_switch(struct reader *reader, const struct yaml *node, const char *off,
                        const char *on, enum choice *out)
{
    *out = string_is(node->text, on) ? CHOICE_ON : CHOICE_OFF;
    return *out == CHOICE_ON || string_is(node->text, off) ||
           schema_fail(reader, node, "write %s or %s", off, on);
}

bool read_unknown_hosts(struct reader *reader, const struct yaml *node, void *target)
{
    return read_switch(reader, node, "refuse", "ask", target);
}

bool read_provider_fetch(struct reader *reader, const struct yaml *node, void *target)
{
    return read_switch(reader, node, "allow", "check", target);
}

static bool read_repository(struct reader *reader, const struct yaml *node, void *target)
{
    return read_text(reader, node, target) &&
           (value_is_repository(bytes_of(node->text)) ||
            schema_fail(reader, node, "write OWNER/NAME, like acme/widget, with no host or .git"));
}

static bool read_repositories(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_repository, target);
}

static bool read_branch(struct reader *reader, const struct yaml *node, void *target)
{
    return read_text(reader, node, target) &&
           (!bytes_starts(bytes_of(node->text), "refs/") ||
            schema_fail(reader, node, "write a branch's name without refs/heads/, like agent/*"));
}

static bool read_branches(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_branch, target);
}

bool read_git(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"repos", read_repositories, offsetof(struct git_rule, repositories)},
        {"push", read_branches, offsetof(struct git_rule, branches)},
        {0},
    };
    struct git_rule *rule = ARENA_NEW(&reader->config->arena, struct git_rule, 1);
    *(const struct git_rule **)target = rule;
    rule->line = node->key->line;
    return schema_map(reader, node, settings, rule) &&
           (strv_count(rule->repositories) ||
            schema_fail(reader, node, "name its repositories, like {repos: [acme/widget]}"));
}
