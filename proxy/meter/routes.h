/* Says whether a request can cost money, and in which dialect its usage is then reported. */
#pragma once

#include "proxy/meter/prices.h"
#include "proxy/policy/destination.h"

enum dialect {
    DIALECT_CHAT,
    DIALECT_RESPONSES,
    DIALECT_EMBEDDINGS,
    DIALECT_MESSAGES,
    DIALECT_GEMINI,
};

struct billing {
    enum { BILLS_NOTHING, BILLS_BY_USAGE, BILLS_UNSEEN } kind;
    const char *objection; /* why a budget cannot admit it as it is; or NULL */
    bool lacks_api;        /* the credential's `api` would make it one that can be metered */

    enum dialect dialect;
    struct model_name model; /* if the path names it */
    const char *variable;    /* as in `struct seller` */
    bool is_gateway;
};

void billing_find(const struct credential *credential, const struct destination *destination,
                  const struct head *request, struct billing *out);
