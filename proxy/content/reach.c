#include "proxy/content/reach.h"

#include "proxy/policy/decide.h"

#define ANY_PATH BYTES("/..") /* no rule's `paths` admits it, and every denial's covers it */

static bool is_admitted(const struct requester *requester, const struct destination *to,
                        struct bytes target, enum reach reach)
{
    struct head request = {.method = reach == REACH_TO_CALL ? BYTES("POST") : BYTES("GET"),
                           .target = target,
                           .body = reach == REACH_TO_CALL ? BODY_STREAMED : BODY_NONE};
    struct verdict verdict = {0};
    struct refusal ignored;
    if (!policy_decide(requester->policy, to, &request, &verdict, &ignored) ||
        (requester->login &&
         !policy_admits_minted_holder(requester->login, verdict.host_rules, &to->host, &ignored)))
        return false;

    /* A key could be in what we cannot see. */
    bool is_guarded = verdict.host_rules->grants && !verdict.host_rules->admits_foreign_keys;
    return !verdict.needs_body && !verdict.token_count &&
           !(is_guarded && (reach == REACH_TO_CALL || bytes_equal(target, ANY_PATH)));
}

bool may_reach_url(const struct requester *requester, struct bytes url, bool is_cut,
                   enum reach reach, struct host *host)
{
    struct destination to = {.secure = bytes_skip_nocase(&url, "https://")};
    bool has_scheme = to.secure || bytes_skip_nocase(&url, "http://");
    struct bytes authority = bytes_take_until(&url, "/?#");
    *host = (struct host){0};
    if (!has_scheme || (is_cut && url.len == 0) || !host_parse(authority, &to.host))
        return false;
    to.host.port = to.host.port ? to.host.port : to.secure ? PORT_HTTPS : PORT_HTTP;
    *host = to.host;

    AUTO_BUF target = {0};
    buf_add_text(&target, bytes_starts(url, "/") ? "" : "/");
    buf_add(&target, bytes_take_until(&url, "#"));
    bool is_known = !is_cut && bytes_all(buf_view(&target), is_visible);
    return is_admitted(requester, &to, is_known ? buf_view(&target) : ANY_PATH, reach);
}

static bool has_denial_under(const struct config *config, const struct host *domain)
{
    AUTO_STRING *ending = string_format(".%s", domain->name);
    for (size_t i = 0; i < config->deny.count; i++)
        if (bytes_ends(bytes_of(config->deny.items[i].host.name), ending))
            return true;
    return false;
}

bool may_reach_domain(const struct requester *requester, struct bytes domain, enum reach reach,
                      struct host *host)
{
    struct destination to = {.secure = true};
    *host = (struct host){0};
    if (!host_parse_name(bytes_cut(&domain, '/'), &to.host))
        return false;
    to.host.port = PORT_HTTPS;
    *host = to.host;
    return is_admitted(requester, &to, ANY_PATH, reach) &&
           !has_denial_under(requester->policy->config, host);
}

bool may_read_any_host(const struct requester *requester)
{
    struct destination only_a_star_covers = {{"any-host", PORT_HTTPS}, .secure = true};
    return requester->policy->config->deny.count == 0 &&
           is_admitted(requester, &only_a_star_covers, ANY_PATH, REACH_TO_READ);
}
