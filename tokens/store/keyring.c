#include "tokens/store/keyring.h"

#include <stdlib.h>

#include "base/mask.h"
#include "tokens/kinds/login.h"

#define RETRY_INTERVAL SECONDS(15)

static const struct credential *credential_at(const struct config *config, size_t index)
{
    return index < config->credentials.count ? &config->credentials.items[index] : NULL;
}

const struct source *keyring_source(const struct config *config, size_t index)
{
    const struct credential *credential = credential_at(config, index);
    return credential ? &credential->source : &config->upstream.proxy_auth;
}

bool keyring_is_slow(const struct config *config, size_t index)
{
    const struct credential *credential = credential_at(config, index);
    enum source_kind kind = keyring_source(config, index)->kind;
    return kind == SOURCE_COMMAND || kind == SOURCE_BITWARDEN ||
           (credential && credential_ops(credential->kind)->mint);
}

void keyring_prepare(struct keyring *keyring, const struct config *config)
{
    keyring->count = config->credentials.count;
    keyring->keys = allocate((keyring->count + 1) * sizeof(struct key));
}

/* Every setting that bears on what is fetched, so that two can be compared across configs. */
static char *recipe_for(const struct config *config, size_t index)
{
    const struct credential *credential = credential_at(config, index);
    const struct oauth_settings *oauth =
        credential ? &credential->oauth : &(struct oauth_settings){0};
    const struct source *source = keyring_source(config, index);
    const struct bitwarden_settings *bitwarden = &config->bitwarden;
    const struct url *url = oauth->token_url ? oauth->token_url : &(struct url){0};

    const char *texts[] = {credential ? credential->name : NULL,
                           source->file,
                           source->profile,
                           url->host.name,
                           url->path,
                           oauth->client_id,
                           oauth->audience,
                           bitwarden->project_id,
                           bitwarden->server_url,
                           bitwarden->access_token_env};
    const strv lists[] = {source->variables, source->command, oauth->scopes};
    AUTO_BUF recipe = {0};
    buf_printf(&recipe, "%d %lld %u %d %d", source->kind, (long long)source->refresh,
               url->host.port, url->secure, oauth->secret_in_body);
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_printf(&recipe, "\n%s", texts[i] ? texts[i] : "");
    for (size_t i = 0; i < COUNT(lists); i++) {
        buf_add_byte(&recipe, '\n');
        strv_join(lists[i], "\t", &recipe);
    }
    return string_copy(buf_string(&recipe));
}

static const struct key *find_earlier(const struct keyring *earlier, const char *recipe)
{
    for (size_t i = 0; earlier && earlier->keys && i <= earlier->count; i++)
        if (earlier->keys[i].secret && string_is(earlier->keys[i].recipe, recipe))
            return &earlier->keys[i];
    return NULL;
}

bool keyring_reuse(struct keyring *keyring, size_t index, const struct config *config,
                   const struct keyring *earlier)
{
    AUTO_STRING *recipe = keyring_is_slow(config, index) ? recipe_for(config, index) : NULL;
    const struct key *key = recipe ? find_earlier(earlier, recipe) : NULL;
    if (key)
        keyring->keys[index] = key_copy(key);
    return key;
}

/* The parent proxy's login has no credential. */
static bool read_key(const struct config *config, const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    if (credential)
        return credential_ops(credential->kind)->read(config, credential, fetched, key, error);

    struct bytes login = bytes_trim(buf_view(&fetched->text)), password = login;
    if (!key_check(login, error))
        return false;
    if (!bytes_has(login, ":"))
        return fail(error, "it should have the form USER:PASSWORD");
    key->secret = secret_new(login);

    bytes_cut(&password, ':');
    CLEANUP(secret_release) struct secret *secret = secret_new(password);
    mask_remember("upstream.proxy_auth", secret);
    return true;
}

/* Of what a key is minted from, only the secret parts count: most of a Google account's file is the
 * same in every such file. */
static void remember(const struct credential *credential, const struct key *key)
{
    if (!credential)
        return;
    struct secret *minting[MOST_MINTING_SECRETS];
    credential_list_minting_secrets(credential, key, minting);
    const struct secret *secrets[] = {key->secret, key->session,
                                      credential_ops(credential->kind)->mint ? NULL : key->signing,
                                      minting[0], minting[1]};

    for (size_t i = 0; i < COUNT(secrets); i++)
        if (secrets[i])
            mask_remember(credential->name, secrets[i]);
    for (size_t i = 0; i < COUNT(minting); i++)
        secret_free(minting[i]);
}

static bool mint(const struct credential *credential, const struct key *earlier,
                 const struct http_client *http_client, struct key *key, struct error *error)
{
    if (!earlier || !secret_equal(earlier->signing, key->signing) ||
        earlier->renewal <= clock_wall())
        return !http_client ||
               credential_ops(credential->kind)->mint(credential, http_client, key, error);
    key->secret = secret_copy(earlier->secret);
    key->renewal = earlier->renewal;
    return true;
}

void keyring_fetch(struct keyring *keyring, size_t index, struct sources *sources,
                   const struct keyring *earlier, const struct http_client *http_client)
{
    const struct credential *credential = credential_at(sources->config, index);
    const struct source *source = keyring_source(sources->config, index);
    struct key *key = &keyring->keys[index];
    struct fetched fetched = {.text = GUARDED_BUF};
    struct error error;
    if (source->kind == SOURCE_NONE)
        return;

    key->recipe = recipe_for(sources->config, index);
    const struct key *before = find_earlier(earlier, key->recipe);
    bool is_minted = credential && credential_ops(credential->kind)->mint;
    bool is_good = source_fetch(sources, source, key, &fetched, &error) &&
                   (read_key(sources->config, credential, &fetched, key, &error) ||
                    fail_in(&error, "%s", key->origin));
    buf_free(&fetched.text);
    remember(credential, key);
    if (is_good && is_minted) {
        is_good = mint(credential, before, http_client, key, &error) ||
                  fail_in(&error, "%s", key->origin);
        remember(credential, key);
    }

    key->due = clock_sooner(source->refresh ? clock_wall() + source->refresh : 0, key->renewal);
    if (is_good)
        return;
    free(key->origin);
    key->origin = string_copy(error.text);
    /* Only what is meant to be renewed is tried again unasked: a command may prompt its user. And a
     * server that sees a spent refresh token again may end the whole login. */
    if (error.number == LOGIN_SPENT)
        key->due = 0;
    else if (source->refresh || key->signing || (before && before->renewal))
        key->due = clock_sooner(key->due, clock_wall() + RETRY_INTERVAL);
}

void keyring_mask_messages(struct keyring *keyring)
{
    for (size_t i = 0; i <= keyring->count; i++) {
        struct key *key = &keyring->keys[i];
        char *message = key->secret ? key->trouble : key->origin;
        if (message)
            mask_keys(message, strlen(message));
    }
}

bool keyring_load(struct keyring *keyring, const struct config *config,
                  const struct variables *shell, struct error *error)
{
    AUTO_SOURCES sources = {0};
    if (!sources_open(&sources, config, shell, error))
        return false;
    keyring_prepare(keyring, config);
    for (size_t i = 0; i <= keyring->count; i++)
        keyring_fetch(keyring, i, &sources, NULL, NULL);
    keyring_mask_messages(keyring);
    return true;
}

bool keyring_check(const struct keyring *keyring, const struct config *config, struct error *error)
{
    const struct key *login = keyring_proxy_auth(keyring);
    if (login->origin && !login->secret)
        return fail(error, "upstream.proxy_auth: %s", login->origin);

    for (size_t i = 0; i < keyring->count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        if (!keyring->keys[i].secret && !credential->optional)
            return fail(error, "%s (%s:%u) has no key, and is not `optional: true`: %s",
                        credential->name, config->file, credential->line, keyring->keys[i].origin);
    }
    return true;
}

void keyring_copy(struct keyring *copy, const struct keyring *keyring)
{
    copy->count = keyring->count;
    copy->keys = allocate((keyring->count + 1) * sizeof(struct key));
    for (size_t i = 0; i <= keyring->count; i++)
        copy->keys[i] = key_copy(&keyring->keys[i]);
}

void keyring_free(struct keyring *keyring)
{
    for (size_t i = 0; keyring->keys && i <= keyring->count; i++)
        key_free(&keyring->keys[i]);
    free(keyring->keys);
    *keyring = (struct keyring){0};
}
