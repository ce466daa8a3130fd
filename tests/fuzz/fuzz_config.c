/* egress.yaml: a refusal is a usage error that names the file; what is accepted makes a policy in
 * which no tunnel takes a key; and an edit adds its entry and disturbs no other. */
#include "config/edit.h"
#include "fuzz.h"
#include "proxy/policy/policy.h"

#define FILE_NAME "egress.yaml"

static struct config *parse(struct bytes text)
{
    struct error error = {0};
    struct config *config = config_parse(text, FILE_NAME, &error);
    require(config || (error.is_usage && strstr(error.text, FILE_NAME)));
    return config;
}

static void check_edit(const struct config *before)
{
    AUTO_EDIT edit = NO_EDIT;
    struct error error;
    struct host added = {"added.test", 8443};
    edit.doc.file = FILE_NAME;
    buf_add(&edit.doc.text, before->text);

    /* An edit may be declined, but not be wrong. */
    AUTO_CONFIG *after = config_edit_add_allowance(&edit, &added, false, &error)
                             ? config_edit_result(&edit, &error)
                             : NULL;
    if (!after)
        return;
    require(after->credentials.count == before->credentials.count);
    require(after->allow.count == before->allow.count + 1);
    for (size_t i = 0; i < after->allow.count; i++)
        require(host_equal(&after->allow.items[i].host,
                           i < before->allow.count ? &before->allow.items[i].host : &added));
}

/* Whatever a project's file says, the key's hosts stay as they were. */
static void check_as_project_file(struct bytes text)
{
    struct error error = {0};
    struct config *config = parse(BYTES("credentials: {A_KEY: {hosts: [a.test]}}"));
    require(config_add_project(config, text, PROJECT_FILE, &error) ||
            (error.is_usage && strstr(error.text, PROJECT_FILE) && config->allow.count == 0));

    struct policy *policy = policy_new(config);
    policy_add_key(policy, 0, BYTES("key"));
    policy_seal(policy);
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        require(!host_rules->takes_keys ||
                (string_is(host_rules->pattern, "a.test") && !host_rules->is_tunnel));
    policy_drop(policy);
}

void fuzz(struct bytes text)
{
    check_as_project_file(text);
    struct config *config = parse(text);
    if (!config)
        return;
    check_edit(config);

    /* A worker is given the text as the supervisor normalized it. */
    AUTO_CONFIG *again = parse(config->text);
    require(again && again->allow.count == config->allow.count &&
            again->credentials.count == config->credentials.count);

    struct policy *policy = policy_new(config);
    for (size_t i = 0; i < config->credentials.count; i++)
        policy_add_key(policy, i, BYTES("key"));
    policy_seal(policy);
    LIST_EACH (struct host_rules, host_rules, &policy->host_list, node)
        require(host_rules->port && !(host_rules->is_tunnel && host_rules->takes_keys));
    policy_drop(policy);
}
