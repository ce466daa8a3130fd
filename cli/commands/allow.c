#include <stdio.h>

#include "base/say.h"
#include "cli/audit/allow_review.h"
#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/policy/project_file.h"
#include "cli/policy/updates.h"
#include "config/values.h"
#include "proxy/policy/addresses.h"
#include "proxy/policy/policy.h"

static bool is_entry_for(const struct allowance *entry, bool read_only)
{
    strv methods = entry->scope.methods;
    if (entry->scope.paths || !methods)
        return !entry->scope.paths && !read_only;
    return read_only && strv_count(methods) == 2 && strv_has(methods, BYTES("GET")) &&
           strv_has(methods, BYTES("HEAD"));
}

static bool gives_way_to_read_only(const struct allowance *entry)
{
    return is_entry_for(entry, false) || (is_entry_for(entry, true) && !entry->admits_git_fetch);
}

/* Removes the host's entries; all of them, or those that a read-only one replaces. */
static bool remove_entries(struct config_edit *edit, const struct config *config,
                           const struct host *host, bool only_replaced, size_t *removed,
                           struct error *error)
{
    *removed = 0;
    for (size_t i = config->allow.count; i-- > 0;) {
        const struct allowance *entry = &config->allow.items[i];
        if (!host_equal(&entry->host, host) || (only_replaced && !gives_way_to_read_only(entry)))
            continue;
        if (!yaml_edit_remove_item(&edit->doc, STRV("allow"), i, error))
            return false;
        ++*removed;
    }
    return true;
}

static bool change(struct config_edit *edit, const struct host *host, bool read_only, bool removes,
                   struct error *error)
{
    AUTO_CONFIG *config = config_edit_result(edit, error);
    size_t removed = 0;
    if (!config ||
        ((removes || read_only) && !remove_entries(edit, config, host, !removes, &removed, error)))
        return false;
    if (removes)
        return removed || fail(error,
                               "`allow` has no entry for %s; `hermes-egress check` shows "
                               "which rule admits it",
                               host_format(host).text);

    for (size_t i = 0; i < config->allow.count; i++) {
        const struct allowance *entry = &config->allow.items[i];
        bool was_removed = read_only && gives_way_to_read_only(entry);
        if (host_equal(&entry->host, host) && is_entry_for(entry, read_only) && !was_removed)
            return true;
    }
    return config_edit_add_allowance(edit, host, read_only, error);
}

/* Other settings can make an entry do less, or more, than it seems to. */
static void add_caveat(const struct policy *policy, struct host host, bool read_only, bool removes,
                       struct buf *summary)
{
    struct refusal refusal;
    host.port = host.port ? host.port : PORT_HTTPS;
    const struct host_rules *host_rules = policy_host_rules(policy, &host);
    if (!denials_admit(&policy->denials, &host, NULL, &refusal)) {
        if (!removes)
            buf_printf(summary, "  But %s\n", refusal.message);
        return;
    }
    if (!host_rules)
        return;

    const char *owner = host_rules->grants ? host_rules->grants->grant->credential->name : NULL;
    if (removes && host_rules->takes_keys)
        buf_printf(summary, "  It is still reachable, as a host of %s.\n", owner);
    else if (removes)
        buf_printf(summary, "  It is still reachable, by the entry for %s.\n", host_rules->pattern);
    else if (!addresses_vet_name(policy->config, &host, &refusal))
        buf_printf(summary, "  But %s\n", refusal.message);
    else if (owner && !host_rules->takes_keys)
        buf_printf(summary, "  Being more specific, this entry keeps the key of %s from it.\n",
                   owner);
    else if (owner && read_only)
        buf_printf(summary, "  As a host of %s, it also takes what that credential admits.\n",
                   owner);
}

static bool summarize(const struct config_edit *edit, const struct host *host, bool read_only,
                      bool removes, struct buf *summary, struct error *error)
{
    struct config *config = config_edit_result(edit, error);
    if (!config)
        return false;

    struct policy *policy = policy_new(config);
    policy_seal(policy);
    buf_printf(summary, "%s is %s.\n", host_format(host).text,
               removes     ? "removed from `allow`"
               : read_only ? "allowed, read-only"
                           : "allowed");
    add_caveat(policy, *host, read_only, removes, summary);
    policy_drop(policy);
    return true;
}

static bool change_each(struct config_edit *edit, strv hosts, bool read_only, bool removes,
                        struct buf *summary, struct error *error)
{
    for (struct host host; *hosts; hosts++)
        if (!value_host_pattern(*hosts, &host, error) ||
            !change(edit, &host, read_only, removes, error) ||
            !summarize(edit, &host, read_only, removes, summary, error))
            return false;
    return true;
}

static bool apply(strv whole, strv read_only, bool removes, struct error *error)
{
    AUTO_EDIT edit = NO_EDIT;
    AUTO_BUF summary = {0};
    if (!config_edit_begin_existing(&edit, error) ||
        !change_each(&edit, whole, false, removes, &summary, error) ||
        !change_each(&edit, read_only, true, removes, &summary, error) ||
        !daemon_apply(&edit, error))
        return false;
    fputs(buf_string(&summary), stdout);
    return true;
}

static bool allow_in_sandbox(const struct arguments *arguments, struct error *error)
{
    const char *name = flag_value(arguments, "--sandbox");
    strv hosts = strvec_items(&arguments->operands);
    for (const struct flag *flag = allow_command.flags; flag->name; flag++)
        if (!*hosts || (!flag->value && flag_given(arguments, flag->name)))
            return fail_usage(error, "--sandbox takes a name and HOST..., and no other flag");

    struct config *config = allow_for_sandbox(name, hosts, error) ? config_load(error) : NULL;
    if (!config)
        return false;
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(name);
    struct error unfit;
    if (spec->project && !project_add_trusted(spec->project, config, NULL, &unfit))
        say("%s", unfit.text);

    struct policy *policy = policy_new(config);
    policy_seal(policy);
    for (struct host host; *hosts && value_host_pattern(*hosts, &host, error); hosts++) {
        AUTO_BUF caveat = {0};
        add_caveat(policy, host, false, false, &caveat);
        printf("%s is allowed for %s.\n%s", host_format(&host).text, name, buf_string(&caveat));
    }
    policy_drop(policy);
    return true;
}

static bool allow(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    bool is_read_only = flag_given(arguments, "--read-only"),
         removes = flag_given(arguments, "--remove");
    AUTO_STRVEC whole = {0};
    AUTO_STRVEC read_only = {0};
    if (flag_given(arguments, "--sandbox"))
        return allow_in_sandbox(arguments, error);
    if (!flag_given(arguments, "--review")) {
        if (flag_given(arguments, "--json"))
            return fail_usage(error, "--json goes with --review");
        strvec_add_all(is_read_only ? &read_only : &whole, strvec_items(&arguments->operands));
        return arguments->operands.count
                   ? apply(strvec_items(&whole), strvec_items(&read_only), removes, error)
                   : fail_usage(error, "`allow` needs HOST..., as in `%s`; or --review",
                                allow_command.example);
    }

    if (arguments->operands.count || is_read_only || removes)
        return fail_usage(error, "--review asks about each host, so it takes nothing else");
    return allow_review(flag_given(arguments, "--json"), &whole, &read_only, error) &&
           (whole.count + read_only.count == 0 ||
            apply(strvec_items(&whole), strvec_items(&read_only), false, error));
}

const struct command allow_command = {
    "allow",
    "HOST...",
    "Let sandboxes reach further hosts, which get no key",
    "hermes-egress allow docs.acme.test '*.cdn.acme.test'",
    (const struct flag[]){
        {"--read-only", .help = "only GET, HEAD and git's fetches"},
        {"--remove", .help = "take these hosts out again"},
        {"--sandbox", NULL, "NAME", "only for this sandbox, for as long as it lasts"},
        {"--review", .help = "go through the hosts that were denied in the last day"},
        {"--json", .help = "with --review: list them as JSON, and change nothing"},
        {0},
    },
    .most_operands = ANY_NUMBER,
    .run = allow,
};
