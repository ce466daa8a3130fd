/* Writes a request with the real keys in the places where the policy found tokens. */
#pragma once

#include "proxy/policy/decide.h"

/* A request that holds keys. It lives only while a codec writes it. */
struct injected {
    struct head head;
    struct bytes body;
    struct field fields[MOST_FIELDS + MOST_ADDED_FIELDS];
    struct buf new_body, signature;
};

/* `body` is as much of it as has come: all, if the verdict has a swap there. The head's keys stand
 * in guarded memory that the next call reuses. */
void inject(const struct head *request, struct bytes body, const struct verdict *verdict,
            struct injected *out);
void inject_wipe(struct injected *injected);
