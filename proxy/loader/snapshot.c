#include "proxy/loader/snapshot.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/mask.h"
#include "ca/identity.h"
#include "proxy/loader/http_client.h"
#include "state/folder.h"

/* Backwards, as the parent proxy's password is needed to mint the others. */
static bool load_keys(struct snapshot *snapshot, const struct keyring *earlier, bool reuses_keys,
                      const struct variables *shell, struct error *error)
{
    const struct config *config = snapshot->config;
    struct keyring *keyring = &snapshot->keyring;
    AUTO_SOURCES sources = {0};
    if (!sources_open(&sources, config, shell, error))
        return false;

    keyring_prepare(keyring, config);
    struct token_route route = token_route(config, &snapshot->roots, keyring_proxy_auth(keyring));
    for (size_t i = keyring->count + 1; i-- > 0;)
        if (!reuses_keys || !keyring_reuse(keyring, i, config, earlier))
            keyring_fetch(keyring, i, &sources, earlier, &route.http_client);
    keyring_mask_messages(keyring);
    return keyring_check(keyring, config, error);
}

static bool load_ledger_password(struct snapshot *snapshot, const struct variables *shell,
                                 struct error *error)
{
    const struct source *source = &snapshot->config->ledger.password;
    AUTO_SOURCES sources = {0};
    CLEANUP(key_free) struct key found = {0};
    struct fetched fetched = {.text = GUARDED_BUF};
    if (source->kind == SOURCE_NONE)
        return true;

    sources_open_lazily(&sources, snapshot->config, shell);
    if (source_fetch(&sources, source, &found, &fetched, error)) {
        snapshot->ledger_password = secret_new(bytes_trim(buf_view(&fetched.text)));
        mask_remember("ledger.password", snapshot->ledger_password);
    }
    buf_free(&fetched.text);
    return snapshot->ledger_password || fail_in(error, "ledger.password");
}

struct snapshot *snapshot_load_for_ledger(const struct variables *shell, struct error *error)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    const struct config *config = snapshot->config = config_load_or_empty(error);
    if (config && (!config->ledger.secure || roots_load(&snapshot->roots, config, error)) &&
        load_ledger_password(snapshot, shell, error))
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}

struct snapshot *snapshot_load_after(const struct keyring *earlier, bool reuses_keys,
                                     const struct variables *shell, struct error *error)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    snapshot->config = config_load(error);
    if (snapshot->config && roots_load(&snapshot->roots, snapshot->config, error) &&
        identity_load(snapshot->config, &snapshot->identity, error) &&
        load_ledger_password(snapshot, shell, error) &&
        load_keys(snapshot, earlier, reuses_keys, shell, error))
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}

struct snapshot *snapshot_load(const struct variables *shell, struct error *error)
{
    return snapshot_load_after(NULL, false, shell, error);
}

void snapshot_inherit(struct snapshot *snapshot, const struct snapshot *old)
{
    for (size_t i = 0; old && i < old->keyring.count; i++) {
        const struct config *config = snapshot->config;
        const struct credential *heir =
            config_credential(config, bytes_of(old->config->credentials.items[i].name));
        if (heir)
            key_inherit(&snapshot->keyring.keys[heir - config->credentials.items],
                        &old->keyring.keys[i]);
    }
}

void snapshot_warnings(const struct snapshot *snapshot, struct strvec *out)
{
    for (size_t i = 0; i < snapshot->keyring.count; i++)
        if (!snapshot->keyring.keys[i].secret)
            strvec_printf(out, "%s has no key, so sandboxes get no token for it: %s",
                          snapshot->config->credentials.items[i].name,
                          snapshot->keyring.keys[i].origin);
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    snapshot->further_holders++;
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot || snapshot->further_holders-- > 0)
        return;
    config_free(snapshot->config);
    keyring_free(&snapshot->keyring);
    roots_free(&snapshot->roots);
    buf_free(&snapshot->identity);
    secret_free(snapshot->ledger_password);
    free(snapshot);
}
