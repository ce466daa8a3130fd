/* Asks the system's resolver for a name's addresses. A worker never does this. */
#pragma once

#include "proxy/net/dial.h"

/* The addresses are not vetted yet. */
struct lookup {
    struct addresses addresses;
    char problem[96]; /* if there are none */
};

/* It blocks. */
void lookup_resolve(const char *name, struct lookup *lookup);
