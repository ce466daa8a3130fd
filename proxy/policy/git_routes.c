#include "proxy/policy/git_routes.h"

#include "config/values.h"
#include "proxy/policy/scope.h"

#define OTHER_REPOSITORY "it is not for a granted repository"
#define UNKNOWN_ROUTE    "this route is not known to leave every ref alone"
#define NO_PUSH          "no push is granted"

void git_rule_explain(const struct git_rule *rule, const char *cause, struct refusal *refusal)
{
    AUTO_BUF grant = {0};
    strv_join(rule->repositories, ", ", &grant);
    buf_add_text(&grant, strv_count(rule->branches) ? ", and push to " : "");
    strv_join(rule->branches, ", ", &grant);
    AUTO_STRING *origin =
        rule->line ? string_format("`git` in egress.yaml, line %u", rule->line) : NULL;
    refusal_set(refusal, REFUSAL_GIT_NOT_ALLOWED, "Refused, as %s. By %s, this token may read %s.",
                cause, origin ? origin : "--push", buf_string(&grant));
}

static void add_lower(struct bytes text, struct buf *out)
{
    for (size_t i = 0; i < text.len; i++)
        buf_add_byte(out, to_lower(bytes_peek(text, i)));
}

bool git_rule_has_repository(const struct git_rule *rule, struct bytes name)
{
    AUTO_BUF lower = {0};
    add_lower(name, &lower);
    for (strv each = rule->repositories; *each && value_is_repository(name); each++) {
        AUTO_BUF pattern = {0};
        add_lower(bytes_of(*each), &pattern);
        if (path_matches(buf_view(&pattern), buf_view(&lower)))
            return true;
    }
    return false;
}

static bool is_read(const struct head *request)
{
    return strv_has(STRV("GET", "HEAD"), request->method) && !request_has_body(request);
}

static bool is_post(const struct head *request)
{
    return bytes_is(request->method, "POST") && request_query(request).len == 0;
}

static const char *judge_lfs(const struct git_rule *rule, const struct head *request,
                             struct bytes route, enum git_body *body)
{
    if (is_post(request) && bytes_is(route, "objects/batch")) {
        *body = GIT_BODY_LFS_BATCH;
        return NULL;
    }
    if (is_read(request) || (is_post(request) && bytes_is(route, "locks/verify")))
        return NULL;
    if (!bytes_starts(route, "objects/") || !(is_post(request) || bytes_is(request->method, "PUT")))
        return UNKNOWN_ROUTE;
    return strv_count(rule->branches) ? NULL : NO_PUSH;
}

/* `route` is what follows the repository in a URL of git's own. */
static const char *judge_git(const struct git_rule *rule, const struct head *request,
                             struct bytes route, enum git_body *body)
{
    bool pushes = bytes_is(route, "/git-receive-pack") ||
                  bytes_is(request_query(request), "service=git-receive-pack");
    if (pushes && !strv_count(rule->branches))
        return NO_PUSH;
    if (bytes_skip(&route, "/info/lfs/"))
        return judge_lfs(rule, request, route, body);
    if (is_read(request))
        return NULL;
    if (!is_post(request) || !(pushes || bytes_is(route, "/git-upload-pack")))
        return UNKNOWN_ROUTE;
    *body = pushes ? GIT_BODY_PUSH : GIT_BODY_ANY;
    return NULL;
}

static struct bytes take_two_segments(struct bytes *path)
{
    struct bytes start = *path;
    bytes_cut(path, '/');
    bytes_take_until(path, "/");
    return bytes_first(start, start.len - path->len);
}

/* Such a path may also be a page or a file of a repository, as on raw.githubusercontent.com. */
static const char *judge_site(const struct git_rule *rule, const struct head *request,
                              struct bytes path, enum git_body *body)
{
    struct bytes route = path;
    size_t end = size_min(bytes_find(path, BYTES("/info/")), bytes_find(path, BYTES(".git/")));
    if (bytes_ends(path, "/git-upload-pack") || bytes_ends(path, "/git-receive-pack"))
        end = size_min(end, (size_t)(bytes_last_of(path, '/') - path.ptr));
    struct bytes name = end == NOT_FOUND ? take_two_segments(&route) : bytes_take(&route, end);
    bytes_skip(&route, ".git");
    if (git_rule_has_repository(rule, name))
        return judge_git(rule, request, route, body);
    return is_read(request) && git_rule_has_repository(rule, take_two_segments(&path))
               ? NULL
               : OTHER_REPOSITORY;
}

static bool opens_pull_request_or_comment(struct bytes route)
{
    bool is_pulls = bytes_skip(&route, "/pulls");
    if (is_pulls && route.len == 0)
        return true;
    if (!(is_pulls || bytes_skip(&route, "/issues")) || !bytes_skip(&route, "/") ||
        !bytes_take_while(&route, is_digit).len || !bytes_skip(&route, "/comments"))
        return false;
    return route.len == 0 || (bytes_skip(&route, "/") && bytes_take_while(&route, is_digit).len &&
                              bytes_is(route, "/replies"));
}

static const char *judge_api(const struct git_rule *rule, const struct head *request,
                             struct bytes path, enum git_body *body)
{
    if (bytes_is(path, "graphql") && is_post(request)) {
        *body = GIT_BODY_GRAPHQL;
        return NULL;
    }
    if (!bytes_skip(&path, "repos/"))
        return is_read(request) && strv_has(STRV("", "user", "meta", "rate_limit"), path)
                   ? NULL
                   : OTHER_REPOSITORY;
    if (!git_rule_has_repository(rule, take_two_segments(&path)))
        return OTHER_REPOSITORY;
    return is_read(request) || (is_post(request) && opens_pull_request_or_comment(path))
               ? NULL
               : UNKNOWN_ROUTE;
}

static const char *judge(const struct git_rule *rule, const struct host *host,
                         const struct head *request, enum git_body *body)
{
    struct bytes path = request_path(request);
    if (!path_is_plain(path) || !bytes_skip(&path, "/") || request->upgrades ||
        fields_find(&request->fields, FIELD_METHOD_OVERRIDE))
        return UNKNOWN_ROUTE;

    /* GitHub Enterprise Server has its API on the site's own host. */
    bool is_api = bytes_starts(bytes_of(host->name), "api.") && !bytes_has(path, ".git/info/") &&
                  !bytes_has(path, ".git/git-");
    if (is_api || bytes_skip(&path, "api/v3/") ||
        (bytes_is(path, "api/graphql") && bytes_skip(&path, "api/")))
        return judge_api(rule, request, path, body);
    return judge_site(rule, request, path, body);
}

bool git_route_admits(const struct git_rule *rule, const struct host *host,
                      const struct head *request, enum git_body *body, struct refusal *refusal)
{
    *body = GIT_BODY_ANY;
    const char *cause = judge(rule, host, request, body);
    if (cause)
        git_rule_explain(rule, cause, refusal);
    return !cause;
}
