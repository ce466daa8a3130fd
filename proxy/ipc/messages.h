/* What the supervisor and a worker say to each other, over their channel. */
#pragma once

#include "base/wire.h"
#include "proxy/meter/cost.h"
#include "proxy/policy/policy.h"
#include "proxy/policy/refusal.h"
#include "proxy/relay/connector.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

/* The argument that the supervisor executes this program with, to make a worker. */
#define WORKER_COMMAND "--worker"

enum to_worker {
    TO_WORKER_HELLO,  /* its own key for leaves; again when the CA changes */
    TO_WORKER_POLICY, /* a number to confirm, the roots, the rules, the keys */
    TO_WORKER_KEYS,   /* a number to confirm, the keys */
    TO_WORKER_TOKENS, /* a number to confirm, then any number of holders' tokens */
    TO_WORKER_LISTEN, /* with the shared listener's sockets: whether it speaks TLS, its identity */
    TO_WORKER_LINK,   /* with a link's socket */
    TO_WORKER_LEAF,   /* a name, a certificate */
    TO_WORKER_CONNECTION, /* its id; as refusal_pack(); with the socket, if it was not refused */
    TO_WORKER_PUBLISH,    /* with listening sockets: the port inside that each leads to */
    TO_WORKER_SYNC,       /* a number to confirm, once the audit records are sent */
    TO_WORKER_PERMIT,     /* its id; as refusal_pack() */
    TO_WORKER_PING,
    TO_WORKER_DRAIN,   /* how many milliseconds it may take */
    TO_WORKER_JOURNAL, /* with the file that it is to keep its audit journal in */
};

enum from_worker {
    FROM_WORKER_CONFIRM,         /* the number of the policy now in force */
    FROM_WORKER_WANT_LEAF,       /* a name */
    FROM_WORKER_WANT_CONNECTION, /* an id, then as connection_request_pack() */
    FROM_WORKER_AUDIT,           /* records */
    FROM_WORKER_LINKED,          /* a flag */
    FROM_WORKER_PONG,
    /* An id; whether rates apply; whether a cost follows, to be reserved; and for each token, any
     * minted holder and its credential. */
    FROM_WORKER_WANT_PERMIT,
    FROM_WORKER_CONFINED, /* the parts that are in force; its first message */
    FROM_WORKER_CHARGES,  /* each a permit's id or 0, any minted holder, a credential and a cost */
    FROM_WORKER_WANT_APPROVAL, /* an id, any minted holder, a host, its port, a method, a path */
    FROM_WORKER_END_APPROVAL,  /* that id; whether a new rule has settled it */
    FROM_WORKER_CANCEL_CONNECTION, /* its id; it is answered all the same */
};

#define LARGEST_TO_WORKER   (128 * MIB)
#define LARGEST_FROM_WORKER (256 * KIB)

/* The config's text, and what a sandbox's spec adds to it. `spec` may be NULL. */
void rules_pack(const struct config *config, const struct sandbox_spec *spec, struct buf *out);
struct policy *rules_unpack(struct wire *in); /* without keys; NULL if the config is malformed */

/* The keys that this holder may use, and no others. Those that `earlier` has too are shared with
 * it. That may be NULL, or the policy itself. */
void keys_pack(const struct config *config, const struct keyring *keyring,
               const struct holder *holder, struct buf *out);
void keys_unpack(struct wire *in, struct policy *policy, const struct policy *earlier);

/* All the tokens of one name. With a NULL holder, it has none any more. */
void tokens_pack(const char *name, const struct holder *holder, struct buf *out);
void tokens_unpack(struct wire *in, struct token_index *index);

/* Takes NULL, for a request that is granted. The second gives `out`, or NULL. */
void refusal_pack(const struct refusal *refusal, struct buf *out);
const struct refusal *refusal_unpack(struct wire *in, struct refusal *out);

/* What is read is a canonical host, and a request line that can hold no other. */
void connection_request_pack(const struct connection_request *request, struct buf *out);
void connection_request_unpack(struct wire *in, struct connection_request *request);

void cost_pack(const struct cost *cost, struct buf *out);
void cost_unpack(struct wire *in, struct cost *cost);
