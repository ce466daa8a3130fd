#include "proxy/policy/issuing_routes.h"

#include <fnmatch.h>

#include "proxy/policy/scope.h"

/* In `paths`, a * also matches slashes, since an ID may hold an escaped one. */
static const struct issuer {
    const char *host;
    strv paths;
    bool issues_on_reads; /* otherwise only a method that writes is closed */
} issuers[] = {
    {"api.github.com", STRV("/copilot_internal/*token"), .issues_on_reads = true},
    {"api.github.com",
     .paths = STRV("/app/installations/*/access_tokens", "/*/actions/runners/registration-token",
                   "/*/actions/runners/generate-jitconfig")},
    {"gitlab.com", .paths = STRV("/api/v4/*access_tokens", "/api/v4/*access_tokens/*/rotate",
                                 "/api/v4/*/deploy_tokens")},
    {"api.openai.com", .paths = STRV("/v1/realtime/client_secrets", "/v1/realtime/*sessions",
                                     "/v1/organization/admin_api_keys",
                                     "/v1/organization/projects/*/service_accounts")},
    {"api.x.ai", .paths = STRV("/v1/realtime/client_secrets")},
    {"openrouter.ai", .paths = STRV("/api/v1/keys", "/api/v1/auth/keys/code")},
    {"generativelanguage.googleapis.com", .paths = STRV("/*/auth_tokens")},
    {"iamcredentials.googleapis.com", .paths = STRV("/*")},
    {"iam.googleapis.com", .paths = STRV("/*/serviceaccounts/*/keys")},
    {"*.elevenlabs.io", .paths = STRV("/v1/single-use-token/*")},
};

/* Servers variously ignore empty segments, `;parameters` and a format such as `.json`. */
static void simplify(struct bytes path, struct buf *out)
{
    while (path.len) {
        struct bytes segment = bytes_cut(&path, '/');
        segment = bytes_trim(bytes_take_until(&segment, path.len ? ";" : ";.?#"));
        if (segment.len)
            buf_printf(out, "/%.*s", BYTES_ARG(segment));
    }
}

static bool has_path(strv patterns, struct bytes path)
{
    AUTO_BUF decoded = {0};
    AUTO_BUF simple = {0};
    if (!path_decode(path, &decoded))
        return true;
    simplify(buf_view(&decoded), &simple);
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, buf_string(&simple), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool route_issues_key(const struct host *host, const struct head *request)
{
    const struct scope reads = {.methods = STRV("GET", "HEAD", "OPTIONS")};
    for (const struct issuer *issuer = issuers; issuer < issuers + COUNT(issuers); issuer++)
        if (host_name_matches(issuer->host, host->name) &&
            (issuer->issues_on_reads || scope_objection(&reads, request)) &&
            has_path(issuer->paths, request_path(request)))
            return true;
    return false;
}
