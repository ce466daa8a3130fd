/* Signs workers' leaves. Any name gets one, so that a refusal can be read inside TLS. But each
 * worker has its own key, and each sandbox its own CA, so a leaf is worth nothing anywhere else. */
#pragma once

#include "base/wire.h"
#include "proxy/supervisor/worker_slot.h"

void leaf_signer_begin(struct worker *worker);
void leaf_signer_end(struct worker *worker);

/* Has it forget its leaves. */
void leaf_signer_renew(struct worker *worker);

/* False if the request is malformed. */
MUST_CHECK bool leaf_signer_serve(struct worker *worker, struct wire *in);

/* For a state change's thread. Writes the certificate that the sandbox is to trust. */
MUST_CHECK bool leaf_signer_save_authority(const char *sandbox, const struct sandbox_spec *spec,
                                           struct error *error);
