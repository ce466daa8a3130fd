#include "proxy/meter/routes.h"

#include "proxy/policy/scope.h"

static const struct {
    const char *ending;
    enum dialect dialect;
} metered[] = {
    {"/chat/completions", DIALECT_CHAT},
    {"/responses", DIALECT_RESPONSES},
    {"/responses/compact", DIALECT_RESPONSES},
    {"/embeddings", DIALECT_EMBEDDINGS},
    {"/messages", DIALECT_MESSAGES},
    {":generateContent", DIALECT_GEMINI},
    {":streamGenerateContent", DIALECT_GEMINI},
};

static const char *const free_endings[] = {"/messages/count_tokens", ":countTokens",
                                           "/responses/input_tokens", "/moderations", NULL};

static const struct provider *find_provider(const struct credential *credential,
                                            const struct host *host)
{
    const struct provider *own = credential->provider;
    if (own && (own->serves_models || own->kind == KEY_CODEX))
        return own;
    for (size_t i = 0; i < catalogue_size; i++)
        if ((catalogue[i].serves_models || !own) && provider_has_host(&catalogue[i], host))
            return &catalogue[i];
    return own;
}

static bool is_plain_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "-._/");
}

static bool is_version(struct bytes segment)
{
    return bytes_skip(&segment, "v") && bytes_take_while(&segment, is_digit).len &&
           bytes_all(segment, is_alnum);
}

/* A provider has other routes with such an ending, such as a hosted agent's. So what comes before
 * it may have only segments that are known to lead to its API, and a model's name. */
static bool read_start(struct bytes start, bool takes_any, struct model_name *model)
{
    strv known =
        STRV("api", "openai", "anthropic", "paas", "coding", "compatible-mode", "compatibility",
             "inference", "backend-api", "codex", "zen", "go", "gateway", "apps", "step_plan");
    if (!bytes_all(start, is_plain_byte) || bytes_has(start, "//") || !path_is_plain(start))
        return false;
    for (bytes_skip(&start, "/"); start.len;) {
        struct bytes segment = bytes_cut(&start, '/');
        if (bytes_is(segment, "models") || bytes_is(segment, "deployments")) {
            if (start.len && !model_name_read(bytes_cut(&start, '/'), model))
                return false;
        } else if (!takes_any && !is_version(segment) && !strv_has(known, segment)) {
            return false;
        }
    }
    return true;
}

static bool ends_with(struct bytes path, const char *ending, bool takes_any,
                      struct model_name *model)
{
    return bytes_ends(path, ending) &&
           read_start(bytes_first(path, path.len - strlen(ending)), takes_any, model);
}

/* Google's servers take a method, and fields of the body, from the query too. */
static bool has_harmless_query(const struct head *request, bool has_body)
{
    for (struct bytes query = request_query(request); query.len;) {
        struct bytes pair = bytes_cut(&query, '&'), value = pair, name = bytes_cut(&value, '=');
        if (bytes_has(pair, ";") || bytes_has(name, "%") || bytes_has(name, "$") ||
            bytes_is_nocase(name, "_method") ||
            (has_body &&
             !strv_has(STRV("beta", "alt", "key", "api-version", "client_version"), name)))
            return false;
    }
    return !fields_find(&request->fields, FIELD_METHOD_OVERRIDE);
}

static bool is_free_route(const struct head *request, bool takes_any)
{
    struct model_name model;
    if (request->upgrades || !has_harmless_query(request, request_has_body(request)))
        return false;
    if (strv_has(STRV("GET", "HEAD", "OPTIONS", "DELETE"), request->method))
        return !request_has_body(request);
    for (strv ending = free_endings; *ending; ending++)
        if (ends_with(request_path(request), *ending, takes_any, &model))
            return true;
    return false;
}

static bool find_dialect(const struct head *request, bool takes_any, struct billing *out)
{
    for (size_t i = 0; i < COUNT(metered); i++)
        if (ends_with(request_path(request), metered[i].ending, takes_any, &out->model)) {
            out->dialect = metered[i].dialect;
            return request->upgrades ? out->dialect == DIALECT_RESPONSES
                                     : bytes_is(request->method, "POST");
        }
    return false;
}

void billing_find(const struct credential *credential, const struct destination *destination,
                  const struct head *request, struct billing *out)
{
    const struct provider *provider = find_provider(credential, &destination->host);
    bool serves_models =
        credential->api || (provider && (provider->serves_models || provider->kind == KEY_CODEX));
    bool is_gateway = !provider || !provider_has_host(provider, &destination->host);
    *out = (struct billing){.variable = provider ? provider->variables[0] : NULL,
                            .is_gateway = is_gateway};

    if (!provider && !serves_models) {
        out->lacks_api = find_dialect(request, false, out) && out->dialect != DIALECT_MESSAGES;
        out->lacks_api |= bytes_is(request_path(request), "/v1/messages");
        out->kind = out->lacks_api ? BILLS_UNSEEN : BILLS_NOTHING;
    } else if (serves_models && find_dialect(request, is_gateway, out)) {
        out->kind = BILLS_BY_USAGE;
        if (!has_harmless_query(request, true))
            out->objection = "its query or a header could change what it asks for";
    } else if (serves_models ? !is_free_route(request, is_gateway) : !provider->is_free) {
        out->kind = BILLS_UNSEEN;
    }
}
