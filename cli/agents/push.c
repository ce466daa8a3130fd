#include "cli/agents/push.h"

#include "base/say.h"
#include "cli/agents/keys.h"
#include "config/values.h"
#include "sandbox-glue/workspace/git.h"

/* https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH. A port of SSH is not that of HTTPS. */
static bool parse_remote(struct bytes url, struct push *push)
{
    bool is_https = bytes_skip(&url, "https://");
    bool has_scheme = is_https || bytes_skip(&url, "ssh://");
    struct bytes authority = bytes_cut(&url, has_scheme ? '/' : ':');
    while (bytes_has(authority, "@"))
        bytes_cut(&authority, '@');
    bytes_skip(&url, "/");
    url.len -= bytes_ends(url, "/");
    url.len -= bytes_ends(url, ".git") ? strlen(".git") : 0;
    if (!host_parse(authority, &push->host) || !value_is_repository(url) || bytes_has(url, "*"))
        return false;
    push->host.port = is_https ? push->host.port : 0;
    push->repository = bytes_copy(url);
    return true;
}

/* No message quotes the URL, which may hold a password. */
bool push_find_origin(struct push *push, const char *project, struct error *error)
{
    AUTO_STRING *url = git_is_top(project) ? git_line((struct git){.folder = project},
                                                      STRV("config", "remote.origin.url"), error)
                                           : NULL;
    if (!url)
        return fail_usage(error, "--push needs a remote named origin; add one with `git remote add "
                                 "origin URL`");
    return parse_remote(bytes_of(url), push) ||
           fail_usage(error, "--push needs an origin like https://HOST/OWNER/NAME or "
                             "git@HOST:OWNER/NAME; change it with `git remote set-url`");
}

static void list_candidates(const struct config *config, const struct host *host,
                            struct strvec *out)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (credential_has_host(&config->credentials.items[i], host))
            STRVEC_ADD(out, config->credentials.items[i].name);
    for (size_t i = 0; i < catalogue_size && !out->count; i++)
        if (catalogue[i].serves_git && provider_has_host(&catalogue[i], host))
            strvec_add_all(out, catalogue[i].variables);
}

bool push_choose_key(struct push *push, struct error *error)
{
    AUTO_STRVEC candidates = {0};
    AUTO_STRVEC chosen = {0};
    AUTO_CONFIG *config = config_load(error);
    if (!config)
        return false;
    list_candidates(config, &push->host, &candidates);
    if (!candidates.count)
        return fail(error, "--push has no key for %s; add one with `hermes-egress protect NAME %s`",
                    push->host.name, host_format(&push->host).text);

    struct preset wanted = {.settings = {"--push", .keys = strvec_items(&candidates)}};
    return agent_keys_choose(&wanted, &chosen, error) &&
           (push->credential = string_copy(*chosen.items));
}

void push_announce(const struct push *push, const char *sandbox, const struct config *config,
                   strv credentials)
{
    say("%s may push the branches " AGENT_BRANCHES " of %s", sandbox, push->repository);
    for (; *credentials; credentials++) {
        const struct credential *other = config_credential(config, bytes_of(*credentials));
        if (other && !other->git && !string_is(other->name, push->credential) &&
            credential_has_host(other, &push->host))
            say("but %s is for %s too, and is not confined; leave it out, or give it a `git` rule",
                other->name, push->host.name);
    }
}

void push_free(struct push *push)
{
    release_string(&push->repository);
    release_string(&push->credential);
}
