#include "proxy/content/json_check.h"

#include <stdlib.h>

#include "proxy/content/graphql.h"
#include "proxy/content/mcp.h"
#include "proxy/content/provider_fetch.h"

#define LARGEST_GIT_JSON (256 * KIB)

struct json_check {
    struct content_rules rules;
    struct fetch_reader fetch;
    struct mcp_reader mcp;
    struct buf git_json; /* which is small, and is judged as a tree */
};

struct json_check *json_check_new(const struct content_rules *rules, const struct head *request)
{
    struct json_check *check = NEW(struct json_check);
    check->rules = *rules;
    fetch_reader_begin(&check->fetch, request);
    mcp_reader_begin(&check->mcp, rules->tools);
    return check;
}

static bool has_git_json(const struct json_check *check)
{
    return check->rules.git_body == GIT_BODY_GRAPHQL || check->rules.git_body == GIT_BODY_LFS_BATCH;
}

void json_check_feed(struct json_check *check, const struct requester *requester, struct bytes data)
{
    check->fetch.requester = *requester;
    if (check->rules.checks_fetch)
        strict_json_feed(&check->fetch.json, data);
    if (check->rules.tools)
        strict_json_feed(&check->mcp.json, data);
    if (has_git_json(check) && buf_len(&check->git_json) <= LARGEST_GIT_JSON)
        buf_add(&check->git_json, data);
}

static bool visit_top(UNUSED struct strict_json *json, const struct json_value *value,
                      UNUSED struct bytes path)
{
    return value->depth < 2;
}

/* cJSON would end a string at a NUL. */
static cJSON *parse_strictly(struct bytes text)
{
    if (text.len > LARGEST_GIT_JSON || bytes_has(text, "\\u0000"))
        return NULL;
    struct strict_json json = {.visit = visit_top};
    strict_json_feed(&json, text);
    const char *flaw = strict_json_end(&json);
    strict_json_free(&json);
    return flaw ? NULL : json_parse(text);
}

static bool admits_git_json(const struct json_check *check, struct refusal *refusal)
{
    const struct git_rule *rule = check->rules.git;
    AUTO_JSON *body = parse_strictly(buf_view(&check->git_json));
    if (body && check->rules.git_body == GIT_BODY_GRAPHQL)
        return graphql_admits(rule, bytes_of(json_text(body, "query")), json_get(body, "variables"),
                              refusal);
    if (body && (strv_count(rule->branches) || string_is(json_text(body, "operation"), "download")))
        return true;
    git_rule_explain(rule,
                     body ? "no push is granted" : "its body is not plain JSON of at most 256 KiB",
                     refusal);
    return false;
}

bool json_check_end(struct json_check *check, struct refusal *refusal)
{
    return (!check->rules.tools || mcp_reader_end(&check->mcp, refusal)) &&
           (!check->rules.checks_fetch || fetch_reader_end(&check->fetch, refusal)) &&
           (!has_git_json(check) || admits_git_json(check, refusal));
}

bool json_check_respond(const struct json_check *check, const struct refusal *refusal,
                        struct own_response *out)
{
    return refusal->code == REFUSAL_TOOL_NOT_ALLOWED &&
           mcp_reader_respond(&check->mcp, refusal, out);
}

void json_check_free(struct json_check *check)
{
    if (!check)
        return;
    strict_json_free(&check->fetch.json);
    mcp_reader_free(&check->mcp);
    buf_free(&check->git_json);
    free(check);
}
