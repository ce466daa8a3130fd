#include "proxy/policy/content_rules.h"

#include "proxy/policy/scope.h"

static bool may_be_json(const struct head *request)
{
    return !fields_find(&request->fields, FIELD_CONTENT_TYPE) || request_is_json(request);
}

bool content_rules_add_tools(struct content_rules *rules, strv tools, const struct head *request,
                             struct refusal *refusal)
{
    bool is_duplex = request->upgrades || bytes_is(request->method, "CONNECT");
    if (!tools || (!request_has_body(request) && !is_duplex))
        return true;
    if (is_duplex || !may_be_json(request) || (rules->tools && rules->tools != tools))
        return refuse(refusal, REFUSAL_TOOL_NOT_ALLOWED,
                      "This host has a `tools` rule, so it takes only JSON bodies, with one "
                      "credential, and no WebSocket or tunnel.");
    rules->tools = tools;
    return true;
}

/* What is sent there only becomes a file, or a transcript. */
static bool is_upload(const struct head *request)
{
    struct bytes path = request_path(request);
    return !request->upgrades && !request_is_json(request) && path_is_plain(path) &&
           !bytes_has(path, ";") && !bytes_has(path, "%") &&
           (bytes_ends(path, "/files") || bytes_ends(path, "/parts") ||
            bytes_ends(path, "/v1/audio/transcriptions"));
}

/* A hosted agent or job has its tools and its network from settings that we do not see. */
static bool starts_hosted_work(const struct head *request)
{
    strv closed = STRV("agents", "sessions", "environments", "evals", "fine_tuning");
    AUTO_BUF decoded = {0};
    if (!path_decode(request_path(request), &decoded))
        return true;
    for (struct bytes path = buf_view(&decoded); path.len;) {
        struct bytes segment = bytes_cut(&path, '/'), name = bytes_take_until(&segment, ";:");
        for (strv each = closed; *each; each++)
            if (bytes_is_nocase(name, *each))
                return true;
    }
    return false;
}

static bool add_fetch(struct content_rules *rules, const struct head *request,
                      struct refusal *refusal)
{
    if ((!request_has_body(request) && !request->upgrades) || is_upload(request))
        return true;
    rules->checks_fetch = true;
    return (may_be_json(request) && !starts_hosted_work(request)) ||
           refuse(refusal, REFUSAL_PROVIDER_FETCH_DENIED,
                  "What this request would have the provider fetch cannot be checked, as %s. To "
                  "let it through, set `provider_fetch: allow` for its credential in egress.yaml.",
                  may_be_json(request) ? "its route starts work there" : "its body is not JSON");
}

static bool add_git(struct content_rules *rules, const struct git_rule *rule,
                    const struct host *host, const struct head *request, struct refusal *refusal)
{
    if (!git_route_admits(rule, host, request, &rules->git_body, refusal))
        return false;
    const char *cause =
        rules->git && rules->git != rule  ? "it has the tokens of two credentials"
        : rules->git_body == GIT_BODY_ANY ? NULL
        : fields_find(&request->fields, FIELD_CONTENT_ENCODING)     ? "its body is compressed"
        : rules->git_body != GIT_BODY_PUSH && !may_be_json(request) ? "its body is not JSON"
                                                                    : NULL;
    rules->git = rule;
    if (cause)
        git_rule_explain(rule, cause, refusal);
    return !cause;
}

bool content_rules_add_grant(struct content_rules *rules, const struct grant *grant, bool has_token,
                             const struct destination *destination, const struct head *request,
                             struct refusal *refusal)
{
    return (!has_token || !grant->git ||
            add_git(rules, grant->git, &destination->host, request, refusal)) &&
           (!grant->checks_fetch || add_fetch(rules, request, refusal)) &&
           content_rules_add_tools(rules, grant->credential->tools, request, refusal);
}

bool content_rules_need_json(const struct content_rules *rules)
{
    return rules->tools || rules->checks_fetch || rules->git_body == GIT_BODY_LFS_BATCH ||
           rules->git_body == GIT_BODY_GRAPHQL;
}
