#include "proxy/policy/decide.h"

#include "base/folder.h"
#include "proxy/policy/addresses.h"
#include "proxy/policy/git_fetch.h"
#include "proxy/policy/issuing_routes.h"
#include "proxy/policy/oauth_emulator.h"
#include "proxy/policy/places.h"
#include "proxy/policy/scope.h"

static bool is_granted(const struct rule *rule, const struct minted_holder *minted_holder)
{
    return !rule->grant->is_withheld &&
           (!minted_holder ||
            strv_has(minted_holder->credentials, bytes_of(rule->grant->credential->name)));
}

/* A withheld credential's host stays closed under a wildcard of `allow`, but not under its name. */
static bool is_open(const struct host_rules *host_rules, const struct minted_holder *minted_holder,
                    const struct host *host, struct refusal *refusal)
{
    if (host_rules->allowances || !host_rules->grants)
        return true;
    for (const struct rule *rule = host_rules->grants; rule; rule = rule->next)
        if (is_granted(rule, minted_holder))
            return true;
    return refuse(refusal, REFUSAL_HOST_NOT_ALLOWED,
                  "%s is a host of %s, which was not granted here. To grant it, add it to --only, "
                  "or to sandbox.only in egress.yaml.",
                  host_format_short(host).text, host_rules->grants->grant->credential->name);
}

bool policy_admits_minted_holder(const struct token_entry *login,
                                 const struct host_rules *host_rules, const struct host *host,
                                 struct refusal *refusal)
{
    return is_open(host_rules, login->minted_holder, host, refusal);
}

bool policy_admits_host(const struct policy *policy, const struct host *host,
                        const struct host_rules **host_rules, struct refusal *refusal)
{
    *host_rules = policy_host_rules(policy, host);
    if (!denials_admit(&policy->denials, host, NULL, refusal))
        return false;
    if (*host_rules)
        return is_open(*host_rules, NULL, host, refusal);

    struct host_text name = host_format_short(host);
    struct address address;
    bool is_private = host_as_address(host, &address) && !address_is_public(&address);
    return refuse(
        refusal, REFUSAL_HOST_NOT_ALLOWED,
        "%s is not allowed. To allow it, %srun outside the sandbox: hermes-egress allow %s",
        name.text, is_private ? "add it to upstream.allow_cidrs in egress.yaml, and " : "",
        name.text);
}

static bool refuse_scope(const struct inspection *in, const struct credential *credential,
                         const char *objection)
{
    struct host_text host = host_format_short(&in->destination->host);
    if (credential)
        return refuse(in->refusal, REFUSAL_RULE_NOT_MATCHED,
                      "The rule for %s on %s does not admit %s. Widen its `methods` or `paths` "
                      "(egress.yaml, line %u) and run: hermes-egress reload",
                      credential->name, host.text, objection, in->verdict->line);
    return refuse(in->refusal, REFUSAL_RULE_NOT_MATCHED,
                  "The rule for %s (%s, line %u) does not admit %s. To allow every "
                  "request to that host, run outside the sandbox: hermes-egress allow %s",
                  host.text, path_name(in->verdict->file), in->verdict->line, objection, host.text);
}

static bool may_carry_key(const struct inspection *in, const struct grant *grant)
{
    if (!grant)
        return true;

    const struct credential *credential = grant->credential;
    const char *objection = scope_objection(&credential->scope, in->request);
    in->verdict->file = in->policy->config->file;
    in->verdict->line = credential->line;
    if (objection)
        return refuse_scope(in, credential, objection);
    if (!credential->allows_new_keys && route_issues_key(&in->destination->host, in->request))
        return refuse(in->refusal, REFUSAL_RULE_NOT_MATCHED,
                      "This route may hand the sandbox a new real key, so it is closed. To open "
                      "it, set `new_keys: allow` for %s (egress.yaml, line %u) and run: "
                      "hermes-egress reload",
                      credential->name, credential->line);
    if (!in->destination->secure && !credential->allows_plaintext)
        return refuse(in->refusal, REFUSAL_PLAINTEXT_CREDENTIAL,
                      "The key of %s is never sent unencrypted. Use https://, or set `plaintext: "
                      "true` for it in egress.yaml.",
                      credential->name);
    return content_rules_add_grant(&in->verdict->content, grant, true, in->destination, in->request,
                                   in->refusal);
}

/* Its body decides. */
static bool may_be_git_fetch(const struct inspection *in)
{
    for (const struct rule *rule = in->verdict->host_rules->allowances; rule; rule = rule->next)
        if (rule->allowance->admits_git_fetch && git_fetch_has_head(in->request) &&
            !scope_objection(&(struct scope){.paths = rule->allowance->scope.paths}, in->request)) {
            in->verdict->file = rule->allowance->file;
            in->verdict->line = rule->allowance->line;
            return in->verdict->must_be_git_fetch = in->verdict->needs_body = true;
        }
    return false;
}

/* Without a token, a request needs any one of the host's rules. */
static bool may_go_without_key(const struct inspection *in)
{
    const struct host_rules *host_rules = in->verdict->host_rules;
    const struct rule *lists[] = {host_rules->allowances,
                                  host_rules->takes_keys ? host_rules->grants : NULL};
    const struct credential *credential = NULL;
    const char *objection = "anything";

    for (size_t i = 0; i < COUNT(lists); i++)
        for (const struct rule *rule = lists[i]; rule; rule = rule->next) {
            if (rule->grant && rule->grant->is_withheld)
                continue;
            credential = rule->grant ? rule->grant->credential : NULL;
            in->verdict->file = credential ? in->policy->config->file : rule->allowance->file;
            in->verdict->line = credential ? credential->line : rule->allowance->line;
            objection = scope_objection(credential ? &credential->scope : &rule->allowance->scope,
                                        in->request);
            if (!objection)
                return !rule->grant ||
                       content_rules_add_grant(&in->verdict->content, rule->grant, false,
                                               in->destination, in->request, in->refusal);
        }
    return may_be_git_fetch(in) || refuse_scope(in, credential, objection);
}

static bool may_carry_keys(const struct inspection *in)
{
    for (size_t i = 0; i < in->verdict->swap_count; i++)
        if (!may_carry_key(in, in->verdict->swaps[i].grant) ||
            !may_carry_key(in, in->verdict->swaps[i].user_grant))
            return false;
    return true;
}

/* A limit on tools holds even if another of the host's rules has admitted the request. */
static bool add_hosts_tools(const struct inspection *in)
{
    struct content_rules *rules = &in->verdict->content;
    const struct host_rules *host_rules = in->verdict->host_rules;
    const struct rule *lists[] = {in->verdict->swap_count ? NULL : host_rules->grants,
                                  host_rules->allowances};
    for (size_t i = 0; i < COUNT(lists) && !rules->tools; i++)
        for (const struct rule *rule = lists[i]; rule; rule = rule->next) {
            const struct credential *credential = rule->grant ? rule->grant->credential : NULL;
            strv tools = credential ? credential->tools : rule->allowance->tools;
            if (tools && scope_may_cover(credential ? &credential->scope : &rule->allowance->scope,
                                         in->request))
                return content_rules_add_tools(rules, tools, in->request, in->refusal);
        }
    return true;
}

static bool find_host_rules(const struct inspection *in)
{
    const struct host *host = &in->destination->host;
    if (!denials_admit(&in->policy->denials, host, in->request, in->refusal))
        return false;
    if (!in->destination->is_approved || policy_host_rules(in->policy, host))
        return policy_admits_host(in->policy, host, &in->verdict->host_rules, in->refusal);
    in->verdict->host_rules = policy_approved_rules();
    return true;
}

static bool decide_by_host_rules(const struct inspection *in)
{
    struct verdict *verdict = in->verdict;
    verdict->asks_for_token = verdict->needs_body = verdict->must_be_git_fetch = false;
    verdict->content = (struct content_rules){0};
    if (!find_host_rules(in) || !places_inspect(in))
        return false;
    if (in->destination->protocol == UPSTREAM_TUNNEL && !verdict->host_rules->is_tunnel)
        return refuse(in->refusal, REFUSAL_BAD_REQUEST, "CONNECT cannot be used inside a tunnel.");

    verdict->needs_body |= places_need_body(in);
    if (!(verdict->swap_count ? may_carry_keys(in) : may_go_without_key(in)) ||
        !add_hosts_tools(in))
        return false;
    verdict->needs_body |= content_rules_need_json(&verdict->content) && !in->request->upgrades;
    return true;
}

bool policy_decide(const struct policy *policy, const struct destination *destination,
                   const struct head *request, struct verdict *verdict, struct refusal *refusal)
{
    static const struct host_rules token_endpoint = {.pattern = "a token endpoint"};
    struct inspection in = {policy, destination, request, verdict, refusal};
    verdict->grant = NULL;
    verdict->file = policy->config->file;
    verdict->line = 0;
    verdict->content = (struct content_rules){0};
    verdict->swap_count = verdict->token_count = 0;

    const struct grant *minted = oauth_emulator_for(&in);
    if (!minted)
        return decide_by_host_rules(&in);
    verdict->host_rules = &token_endpoint;
    verdict->line = minted->credential->line;
    return verdict->asks_for_token = verdict->needs_body = true;
}

struct body_excerpt *policy_excerpt_body(const struct head *request, struct bytes body,
                                         struct verdict *verdict)
{
    struct inspection in = {.request = request, verdict};
    return places_need_body(&in) ? places_excerpt_body(&in, body) : NULL;
}

bool policy_decide_body(const struct policy *policy, const struct destination *destination,
                        const struct head *request, struct bytes body,
                        const struct body_excerpt *excerpt, struct verdict *verdict,
                        struct refusal *refusal)
{
    struct inspection in = {policy, destination, request, verdict, refusal};
    AUTO_BUF token = {0};
    if (verdict->asks_for_token && oauth_emulator_find(request, body, &token))
        return oauth_emulator_admits(&in, buf_view(&token), body);

    /* With no token of ours, a request to a token endpoint is like any other. */
    return (!verdict->asks_for_token || decide_by_host_rules(&in)) &&
           (!verdict->must_be_git_fetch || git_fetch_has_body(request, body) ||
            refuse_scope(&in, NULL, "a POST that is not a git fetch")) &&
           (!places_need_body(&in) || places_inspect_body(&in, body, excerpt)) &&
           may_carry_keys(&in);
}

/* The body is gone by now, so the tokens that it held are judged by themselves. */
bool policy_upholds(const struct policy *policy, const struct destination *destination,
                    const struct head *request, const struct verdict *earlier,
                    struct refusal *refusal)
{
    struct verdict verdict = {0};
    struct inspection in = {policy, destination, request, &verdict, refusal};
    if (!earlier->asks_for_token && !decide_by_host_rules(&in))
        return false;

    for (size_t i = 0; i < earlier->token_count; i++) {
        const struct grant *grant = places_accept(&in, earlier->token_entries[i]->digest);
        if (!grant ||
            (!earlier->asks_for_token && !(places_bind(&in, grant) && may_carry_key(&in, grant))))
            return false;
    }
    return !request->upgrades || !verdict.content.checks_fetch || earlier->content.checks_fetch ||
           refuse(refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                  "Its messages have to be checked now. Connect again.");
}

bool policy_admits_trailers(const struct host_rules *host_rules, const struct fields *trailers,
                            struct refusal *refusal)
{
    for (size_t i = 0; i < trailers->count && !host_rules->admits_foreign_keys; i++)
        if (place_among(strvec_items(&host_rules->guarded.headers), trailers->items[i].name))
            return refuse(refusal, REFUSAL_FOREIGN_CREDENTIAL,
                          "A trailer holds a credential. Send the token in the request's head.");
    return true;
}
