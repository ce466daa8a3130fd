#include "cli/audit/refusal_summary.h"

#include "base/say.h"
#include "cli/output/terminal.h"
#include "proxy/ipc/refusal_list.h"
#include "proxy/policy/addresses.h"
#include "proxy/policy/issuing_routes.h"
#include "proxy/policy/policy.h"
#include "proxy/policy/scope.h"

/* One refusal, seen by the config as it is now: the user may have changed that meanwhile. */
struct review {
    const struct config *before, *config;
    struct refusal_entry *note;
    const char *host;
    const struct host_rules *host_rules; /* or NULL */
    const struct credential *credential; /* whose token it had, or else whose host it is; or NULL */
};

/* Each writes the fix, or nothing if the config has been mended. */

static struct head request_in(const struct refusal_entry *note)
{
    return (struct head){.method = buf_view(&note->method), .target = buf_view(&note->path)};
}

static bool rule_admits(const struct scope *scope, const struct refusal_entry *note)
{
    struct head request = request_in(note);
    return !scope_objection(scope, &request);
}

static bool is_in_scope(const struct review *review)
{
    if (buf_len(&review->note->credential))
        return review->credential && rule_admits(&review->credential->scope, review->note);
    for (const struct rule *rule = review->host_rules->allowances; rule; rule = rule->next)
        if (rule_admits(&rule->allowance->scope, review->note))
            return true;
    return review->credential && rule_admits(&review->credential->scope, review->note);
}

static bool has_changed(const struct review *review)
{
    return !bytes_equal(review->before->text, review->config->text);
}

/* The note has no body or header, which may have been the cause, so it counts only after an edit.
 */
static void fix_scope(const struct review *review, struct buf *out)
{
    struct head request = request_in(review->note);
    bool had_token = review->credential && buf_len(&review->note->credential);
    if (had_token && !review->credential->allows_new_keys &&
        route_issues_key(&review->note->host, &request))
        buf_printf(out,
                   "It may hand the sandbox a new real key. To let it, set `new_keys: allow` for "
                   "%s (egress.yaml, line %u)",
                   review->credential->name, review->credential->line);
    else if (review->host_rules && has_changed(review) && is_in_scope(review))
        return;
    else if (had_token)
        buf_printf(out, "Widen the `methods` or `paths` of %s (egress.yaml, line %u)",
                   review->credential->name, review->credential->line);
    else
        buf_printf(out, "To allow every request there: hermes-egress allow %s", review->host);
}

static void fix_address(const struct review *review, struct buf *out)
{
    struct address pinned;
    if (!addresses_pinned(review->config, &review->note->host, &pinned))
        buf_add_text(out, "Its address is not public, or is denied. If it is meant, its range must "
                          "be in upstream.allow_cidrs in egress.yaml, and not in deny_cidrs");
}

static void fix_wrong_host(const struct review *review, struct buf *out)
{
    for (const struct rule *rule = review->host_rules && review->host_rules->takes_keys
                                       ? review->host_rules->grants
                                       : NULL;
         rule; rule = rule->next)
        if (rule->grant->credential == review->credential && has_changed(review))
            return;
    buf_printf(out, "If the key belongs there: hermes-egress protect %s %s",
               buf_string(&review->note->credential), review->host);
}

static void fix_foreign(const struct review *review, struct buf *out)
{
    for (const struct rule *rule = review->host_rules ? review->host_rules->grants : NULL; rule;
         rule = rule->next) {
        const struct credential *credential = rule->grant->credential;
        if (credential->allows_foreign_keys)
            continue;
        buf_printf(out,
                   "It had a credential other than the sandbox's token. To let such through, set "
                   "`foreign_keys: allow` for %s (egress.yaml, line %u)",
                   credential->name, credential->line);
        return;
    }
    if (!has_changed(review))
        buf_add_text(out, "It had a place for a key twice; send that once");
}

static void fix_plaintext(const struct review *review, struct buf *out)
{
    if (review->credential && !review->credential->allows_plaintext)
        buf_printf(out, "Use https://, or set `plaintext: true` for %s (egress.yaml, line %u)",
                   review->credential->name, review->credential->line);
}

static void fix_rate(const struct review *review, struct buf *out)
{
    if (review->credential && review->credential->rate.count)
        buf_printf(out, "Send less, or raise the `rate` of %s (egress.yaml, line %u)",
                   review->credential->name, review->credential->line);
}

static const struct {
    void (*write)(const struct review *review, struct buf *out);
    const char *text; /* where the config cannot tell */
} fixes[REFUSAL_COUNT] = {
    [REFUSAL_RULE_NOT_MATCHED] = {.write = fix_scope},
    [REFUSAL_ADDRESS_NOT_ALLOWED] = {.write = fix_address},
    [REFUSAL_TOKEN_WRONG_HOST] = {.write = fix_wrong_host},
    [REFUSAL_FOREIGN_CREDENTIAL] = {.write = fix_foreign},
    [REFUSAL_PLAINTEXT_CREDENTIAL] = {.write = fix_plaintext},
    [REFUSAL_RATE_LIMITED] = {.write = fix_rate},
    [REFUSAL_BAD_REQUEST] = {.text = "The client sent no valid HTTP, or does not trust the CA"},
    [REFUSAL_BODY_TOO_LARGE] = {.text = "Send less, or raise limits.buffered_body_bytes"},
    [REFUSAL_TARGET_TOO_LONG] = {.text = "Send the data in the body instead of the URL"},
    [REFUSAL_HEAD_TOO_LARGE] = {.text = "Send fewer headers, or raise limits.head_bytes"},
    [REFUSAL_TOKEN_INVALID] = {.text = "Its token had expired, was replaced, or was another "
                                       "sandbox's. A new `run` gets valid ones"},
    [REFUSAL_CANNOT_SIGN] = {.text = "The proxy cannot sign it in that form; the response says "
                                     "which one works"},
    [REFUSAL_PROXY_AUTH_REQUIRED] = {.text = "Its proxy password was no valid token; send none"},
    [REFUSAL_HOST_MISMATCH] = {.text = "The client must open a connection for each host"},
    [REFUSAL_OVERLOADED] = {.text =
                                "Do less at once, or raise limits.connections or limits.memory"},
    [REFUSAL_BUDGET_EXCEEDED] =
        {.text = "Raise --budget, or the credential's `budget`; `hermes-egress spend` shows them"},
    [REFUSAL_CANNOT_METER] = {.text = "Under a budget, its model needs an entry in `prices`, or "
                                      "its path one in the credential's `unmetered`"},
    [REFUSAL_LEDGER_UNAVAILABLE] =
        {.text = "`hermes-egress status` says what is wrong with the ledger"},
    [REFUSAL_HOST_DENIED] = {.text =
                                 "An entry of `deny` covers it; `hermes-egress check` names it"},
    [REFUSAL_APPROVAL_DENIED] = {.text = "You answered no; `hermes-egress allow` opens it"},
    [REFUSAL_PROVIDER_FETCH_DENIED] =
        {.text = "It would have the provider fetch what the sandbox may not. Allow that host, or "
                 "set `provider_fetch: allow` for the credential"},
    [REFUSAL_GIT_NOT_ALLOWED] = {.text = "It goes beyond --push, or the credential's `git` rule"},
    [REFUSAL_TOOL_NOT_ALLOWED] = {.text = "If the tool is meant, add it to that host's `tools`"},
    [REFUSAL_UPSTREAM_UNREACHABLE] = {.text = "Check the name and this machine's network; behind a "
                                              "proxy, set upstream.proxy"},
    [REFUSAL_UPSTREAM_CERTIFICATE] = {.text = "If its CA is one that you trust, name it in "
                                              "upstream.ca_file"},
    [REFUSAL_UPSTREAM_PROTOCOL] = {.text = "The server did not answer properly; try again"},
    [REFUSAL_RESPONSE_WITHHELD] = {.text = "The response held a key, or could not be checked for "
                                           "one; ask for it uncompressed"},
    [REFUSAL_UPSTREAM_TIMEOUT] = {.text = "Try again, or raise limits.silence_timeout"},
};

static void say_refusal(const struct review *review)
{
    struct refusal_entry *note = review->note;
    AUTO_BUF fix = {0};
    buf_add_text(&fix, fixes[note->code].text);
    if (fixes[note->code].write)
        fixes[note->code].write(review, &fix);
    say("refused (%s): %s %s%s. %s", refusal_name(note->code), buf_string(&note->method),
        review->host, buf_string(&note->path),
        buf_len(&fix) ? buf_string(&fix) : "The config has been changed for it since");
}

static void say_hosts(const struct strvec *hosts, bool are_allowed_now)
{
    AUTO_BUF list = {0};
    strv_join(strvec_items(hosts), ", ", &list);
    if (hosts->count && are_allowed_now)
        say("denied, but allowed since: %s", buf_string(&list));
    else if (hosts->count)
        say("denied: %s. To allow one: hermes-egress allow %s", buf_string(&list),
            hosts->count > 1 ? "HOST" : hosts->items[0]);
}

static bool had_credential(const struct review *review)
{
    return review->credential &&
           config_credential(review->before, bytes_of(review->credential->name));
}

static void say_all(const struct config *before, const struct policy *policy, strv notes)
{
    AUTO_STRVEC closed = {0};
    AUTO_STRVEC opened = {0};
    for (; *notes; notes++) {
        AUTO_REFUSAL_ENTRY note = {0};
        if (!refusal_entry_parse(*notes, &note))
            continue;
        note.host.port = note.host.port ? note.host.port : PORT_HTTPS;
        struct host_text host = host_format_short(&note.host);
        const struct host_rules *host_rules =
            *note.host.name ? policy_host_rules(policy, &note.host) : NULL;
        struct review review = {
            before,     policy->config,
            &note,      host.text,
            host_rules, config_credential(policy->config, buf_view(&note.credential))};
        if (!review.credential && host_rules && host_rules->grants)
            review.credential = host_rules->grants->grant->credential;

        /* A credential's host is denied only where that credential is not granted. */
        if (note.code != REFUSAL_HOST_NOT_ALLOWED)
            say_refusal(&review);
        else if (host_rules && !host_rules->allowances && had_credential(&review))
            say("denied: %s, a host of %s. To grant that, add it to --only or to sandbox.only",
                host.text, review.credential->name);
        else
            STRVEC_ADD(host_rules && has_changed(&review) ? &opened : &closed, host.text);
    }
    say_hosts(&opened, true);
    say_hosts(&closed, false);
}

void refusal_summary_say(const struct config *before, strv notes)
{
    struct error error;
    if (!*notes)
        return;
    struct config *now = config_load(&error);
    struct policy *policy = policy_new(now ? now : must(config_parse(before->text, "", &error)));
    policy_seal(policy);
    say_all(before, policy, notes);
    policy_drop(policy);
}
