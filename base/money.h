/* Amounts of US dollars, as whole billionths. */
#pragma once

#include "base/bytes.h"

typedef int64_t money;

#define DOLLARS(count) ((money)(count)*1000000000)

/* No sum is larger, so that each is exact in a double, as JSON and Redis' scripts have it. */
#define MOST_MONEY DOLLARS(1000000)

/* A decimal number such as 5, 0.25 or 3.1e-5. Finer parts are rounded up. */
MUST_CHECK bool money_parse(struct bytes text, money *out);

/* The same for a text that has been checked; -1 for NULL. */
money money_of(const char *text);

struct money_text {
    char text[32];
};

struct money_text money_exact(money amount); /* 0.00031 */
struct money_text money_shown(money amount); /* $12.35, or $0.0003 */

static inline double money_in_dollars(money amount)
{
    return (double)amount / (double)DOLLARS(1);
}

static inline money money_add(money a, money b)
{
    return a + b < MOST_MONEY ? a + b : MOST_MONEY;
}
