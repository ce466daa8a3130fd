#include "proxy/supervisor/tokenizer.h"

#include "base/encoding.h"
#include "proxy/ipc/tokenize.h"
#include "proxy/policy/scrub.h"
#include "proxy/supervisor/context.h"
#include "tokens/kinds/kind.h"
#include "tokens/token.h"

static bool replace_all(struct buf *text, struct bytes key, const char *token)
{
    if (key.len < SHORTEST_SOUGHT_KEY || bytes_find(buf_view(text), key) == NOT_FOUND)
        return false;

    AUTO_BUF before = buf_take(text);
    for (struct bytes rest = buf_view(&before); rest.len;) {
        buf_add(text, bytes_take(&rest, bytes_find(rest, key)));
        if (bytes_take(&rest, key.len).len)
            buf_add_text(text, token);
    }
    return true;
}

/* A key inside a URL is percent-encoded. */
static bool replace_key(struct buf *text, struct bytes key, const char *token)
{
    bool found = replace_all(text, key, token);
    if (buf_len(text) < key.len || !bytes_has(buf_view(text), "%"))
        return found;

    AUTO_BUF encoded = GUARDED_BUF;
    percent_encode(key, "", &encoded);
    return replace_all(text, buf_view(&encoded), token) || found;
}

static bool replace_secret(struct buf *text, const struct secret *secret, const char *token)
{
    return secret && replace_key(text, secret_open(secret), token);
}

static bool replace_minting_secrets(struct buf *text, const struct credential *credential,
                                    const struct key *key)
{
    struct secret *secrets[MOST_MINTING_SECRETS];
    bool found = false;
    credential_list_minting_secrets(credential, key, secrets);
    for (size_t i = 0; i < COUNT(secrets); i++) {
        found |= replace_secret(text, secrets[i], TOKENIZE_WITHHELD);
        secret_free(secrets[i]);
    }
    return found;
}

static strv companions_of(const struct credential *credential)
{
    return credential->provider ? credential->provider->companions : NULL;
}

/* The launcher's own value of a credential is a key too, even if the daemon uses another. A path is
 * none. */
static struct bytes shell_key(const struct credential *credential, const struct variables *shell,
                              const char *variable)
{
    struct bytes value = NO_BYTES;
    if (!credential_ops(credential->kind)->names_file)
        variables_get(shell, bytes_of(variable), &value);
    return token_appears_in(value) ? NO_BYTES : bytes_trim(value);
}

static void tokenize_text(const struct holder *holder, const struct variables *shell,
                          struct bytes original, struct tokenized *out)
{
    const struct snapshot *snapshot = supervisor.snapshot;
    AUTO_BUF text = GUARDED_BUF;
    buf_add(&text, original);

    for (size_t i = 0; i < snapshot->keyring.count; i++) {
        const struct credential *credential = &snapshot->config->credentials.items[i];
        const struct key *key = &snapshot->keyring.keys[i];
        const char *token = key->secret ? holder_token(holder, credential->name) : NULL;
        const char *stand_in = token ? token : TOKENIZE_WITHHELD;
        const char *stand_in_secret = credential_ops(credential->kind)->stand_in_secret;

        bool found = replace_secret(&text, key->secret, stand_in);
        found |= replace_secret(&text, key->signing, stand_in_secret ? stand_in_secret : stand_in);
        found |= replace_secret(&text, key->session, TOKENIZE_WITHHELD);
        found |= replace_minting_secrets(&text, credential, key);
        for (size_t age = 0; age < MOST_RETIRED; age++)
            found |=
                replace_secret(&text, key->retired[age],
                               key_kind_is_static(credential->kind) ? stand_in : TOKENIZE_WITHHELD);
        for (strv variable = credential->variables; *variable; variable++)
            found |= replace_key(&text, shell_key(credential, shell, *variable), stand_in);
        for (strv variable = companions_of(credential); variable && *variable; variable++)
            found |= replace_key(&text, shell_key(credential, shell, *variable), TOKENIZE_WITHHELD);
        if (found)
            strvec_add_once(&out->replaced, bytes_of(credential->name));
    }
    strvec_add(&out->texts, buf_view(&text));
}

static void describe_grant(const struct credential *credential, const struct key *key,
                           const char *token, const struct variables *shell, struct tokenized *out)
{
    struct bytes theirs = shell_key(credential, shell, credential->name);
    strvec_add_all(&out->withheld, companions_of(credential));
    if (!key->secret && theirs.len)
        strvec_printf(&out->warnings,
                      "%s is set in this shell, but the daemon has no key for it; "
                      "run `hermes-egress restart` from here",
                      credential->name);
    if (!key->secret || !token) {
        strvec_add_all(&out->withheld, credential->variables);
        return;
    }

    strvec_add(&out->granted, bytes_of(credential->name));
    STRVEC_ADD(&out->project, key->project);
    if (key->project && key->is_quota_project)
        STRVEC_ADD(&out->project, key->project);
    for (strv variable = credential->variables; *variable; variable++)
        strvec_printf(&out->tokens, "%s=%s", *variable, token);
    if (theirs.len &&
        !secret_matches(credential_ops(credential->kind)->mint ? key->signing : key->secret,
                        theirs))
        strvec_printf(&out->warnings,
                      "%s in this shell differs from the daemon's key, and the "
                      "daemon's is used: %s. To change it, edit Hermes' .env or run `hermes-egress "
                      "restart` from here",
                      credential->name, key->origin);
}

bool tokenize_serve(struct wire *request, struct buf *reply, struct error *error)
{
    const struct snapshot *snapshot = supervisor.snapshot;
    AUTO_STRING *sandbox = bytes_copy(wire_bytes(request));
    const struct holder *holder = token_store_find(supervisor.tokens, sandbox);
    if (!holder && *sandbox)
        return fail(error, "there is no sandbox named %s", sandbox);

    /* The texts and the shell stay in guarded memory until they are free of keys. */
    struct wire texts = *request;
    for (uint64_t n = wire_number(request, UINT32_MAX); n && !request->broken; n--)
        wire_bytes(request);
    AUTO_VARIABLES shell = {0};
    for (uint64_t n = wire_number(request, UINT32_MAX); n && !request->broken; n--) {
        struct bytes value = wire_bytes(request), name = bytes_cut(&value, '=');
        variables_add(&shell, name, value);
    }
    if (!wire_done(request))
        return fail(error, "the running daemon is another release; run `hermes-egress restart`");

    AUTO_TOKENIZED result = {0};
    for (size_t i = 0; i < snapshot->keyring.count; i++) {
        const struct credential *credential = &snapshot->config->credentials.items[i];
        describe_grant(credential, &snapshot->keyring.keys[i],
                       holder_token(holder, credential->name), &shell, &result);
    }
    for (uint64_t n = wire_number(&texts, UINT32_MAX); n; n--)
        tokenize_text(holder, &shell, wire_bytes(&texts), &result);

    reply->care = BUF_GUARDED;
    tokenized_pack(&result, reply);
    return true;
}
