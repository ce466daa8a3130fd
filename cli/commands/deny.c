#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "config/values.h"
#include "proxy/policy/policy.h"

static bool add(struct config_edit *edit, const struct config *config, const struct host *host,
                struct error *error)
{
    for (size_t i = 0; i < config->deny.count; i++) {
        const struct allowance *entry = &config->deny.items[i];
        if (host_equal(&entry->host, host) && !entry->scope.methods && !entry->scope.paths)
            return true;
    }
    return yaml_edit_append_all(&edit->doc, STRV("deny"), STRV(host_format(host).text), error);
}

static bool take_out(struct config_edit *edit, const struct config *config, const struct host *host,
                     struct error *error)
{
    bool is_found = false;
    for (size_t i = config->deny.count; i-- > 0;) {
        if (!host_equal(&config->deny.items[i].host, host))
            continue;
        if (!yaml_edit_remove_item(&edit->doc, STRV("deny"), i, error))
            return false;
        is_found = true;
    }
    return is_found ||
           fail(error, "`deny` has no entry for %s; `hermes-egress check` shows what denies it",
                host_format(host).text);
}

static bool summarize(const struct config_edit *edit, struct host host, bool removes,
                      struct buf *summary, struct error *error)
{
    struct config *config = config_edit_result(edit, error);
    struct refusal refusal;
    if (!config)
        return false;

    struct policy *policy = policy_new(config);
    policy_seal(policy);
    buf_printf(summary, "%s is %s.\n", host_format(&host).text,
               removes ? "removed from `deny`" : "denied");
    host.port = host.port ? host.port : PORT_HTTPS;
    if (removes && !denials_admit(&policy->denials, &host, NULL, &refusal))
        buf_printf(summary, "  But %s\n", refusal.message);
    policy_drop(policy);
    return true;
}

static bool deny(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    bool removes = flag_given(arguments, "--remove");
    AUTO_EDIT edit = NO_EDIT;
    AUTO_BUF summary = {0};
    if (!config_edit_begin_existing(&edit, error))
        return false;

    for (strv typed = strvec_items(&arguments->operands); *typed; typed++) {
        struct host host;
        AUTO_CONFIG *config = config_edit_result(&edit, error);
        if (!config || !value_host_pattern(*typed, &host, error) ||
            !(removes ? take_out : add)(&edit, config, &host, error) ||
            !summarize(&edit, host, removes, &summary, error))
            return false;
    }
    if (!daemon_apply(&edit, error))
        return false;
    fputs(buf_string(&summary), stdout);
    return true;
}

const struct command deny_command = {
    "deny",
    "HOST...",
    "Close hosts to every sandbox, whatever else allows them",
    "hermes-egress deny paste.acme.test '*.tunnel.acme.test'",
    (const struct flag[]){
        {"--remove", .help = "take these hosts out again"},
        {0},
    },
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .run = deny,
};
