/* The local certificate authority, which signs a certificate for each host that a client asks for.
 * The supervisor and the commands that set it up load its key; workers never do. */
#pragma once

#include <openssl/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"

struct authority;

#define LEAF_LIFETIME DAYS(7)

/* The bundle is what clients trust: our CA, and `roots` in PEM. Whoever calls one of these three
 * holds the state's lock. */

/* Makes ca.crt, ca.key and the bundle, unless there is a CA. */
MUST_CHECK bool authority_ensure(struct bytes roots, bool *created, struct error *error);

/* Makes a new CA in any case. A failure changes nothing; a crash leaves the old CA or the new. */
MUST_CHECK bool authority_replace(struct bytes roots, struct error *error);

/* Writes nothing if the bundle is as it should be. */
MUST_CHECK bool authority_write_bundle(const struct authority *authority, struct bytes roots,
                                       struct error *error);

struct authority *authority_load(struct error *error);

/* A sandbox's own CA, which nobody else trusts. The same CA and `label` always give the same name
 * and key, so no key of it is stored, and it is replaced together with the CA. */
struct authority *authority_derive(const struct authority *authority, const char *label);

void authority_free(struct authority *authority);

/* In PEM. */
struct bytes authority_certificate(const struct authority *authority);
bool authority_owns(const struct authority *authority, struct bytes certificate);

/* A new key for leaves; and any key in DER. */
EVP_PKEY *private_key_new(void);
void private_key_export(const EVP_PKEY *key, struct buf *out);

/* Builds and signs a server certificate for exactly this name, in DER. */
MUST_CHECK bool authority_issue(const struct authority *authority, const struct host *host,
                                EVP_PKEY *leaf_key, struct buf *out);
