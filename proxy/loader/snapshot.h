/* A config with its keys and trusted roots, loaded whole or not at all. So a start can fail before
 * anything has stopped, and a bad reload leaves the old config in force. */
#pragma once

#include "ca/authority.h"
#include "ca/roots.h"
#include "tokens/store/keyring.h"

struct snapshot {
    struct config *config;
    struct keyring keyring;
    struct roots roots;
    struct buf identity;            /* of `listen_tls` */
    struct secret *ledger_password; /* or NULL */
    size_t further_holders;         /* each of whom frees it too */
};

/* `shell` is the environment that `start` had. */
struct snapshot *snapshot_load(const struct variables *shell, struct error *error);

/* The same, with the access tokens of `earlier` that are still good; and, if `reuses_keys`, with
 * its keys from commands and services whose settings have not changed. */
struct snapshot *snapshot_load_after(const struct keyring *earlier, bool reuses_keys,
                                     const struct variables *shell, struct error *error);

/* Only what it takes to reach the ledger: no key is fetched. */
struct snapshot *snapshot_load_for_ledger(const struct variables *shell, struct error *error);

/* Goes on scrubbing the keys that `old`, which may be NULL, had. */
void snapshot_inherit(struct snapshot *snapshot, const struct snapshot *old);

/* A warning for each optional credential that has no key. */
void snapshot_warnings(const struct snapshot *snapshot, struct strvec *out);

struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot); /* takes NULL */
