/* What a model's tokens cost: by the config's `prices`, or else by prices.txt, which is built in.
 *
 * That file has a line `date DAY`, and then for each provider:
 *
 *     provider NAME VARIABLE... [most_output=TOKENS]
 *     model CONTEXT_TOKENS PATTERN...
 *      [from=DAY] [hours=HH:MM-HH:MM] [tier=NAME] [above=INPUT_TOKENS] UNIT=DOLLARS...
 *
 * The first model with a matching pattern counts, in which * is any text and # a digit. Of its
 * rows, the last whose conditions hold counts. A model without rows has no price. Tokens are priced
 * by the million, and other units by the thousand. */
#pragma once

#include "config/config.h"

enum unit {
    UNIT_INPUT, /* all of it, the next four included */
    UNIT_CACHED,
    UNIT_WRITE, /* to the cache, the next one included */
    UNIT_LONG_WRITE,
    UNIT_AUDIO_IN,
    UNIT_OUTPUT, /* with reasoning, and the next one */
    UNIT_AUDIO_OUT,
    UNIT_WEB_SEARCH,
    UNIT_FILE_SEARCH,
    UNIT_REQUEST,
    UNIT_COUNT
};

enum { LONGEST_MODEL = 120, LONGEST_TIER = 15 };

struct model_name {
    char text[LONGEST_MODEL + 1];
};

/* False if it is too long, or has characters that no model's name has. */
MUST_CHECK bool model_name_read(struct bytes text, struct model_name *out);

/* Whose prices apply. */
struct seller {
    const struct config *config;
    const char *variable; /* its catalogue entry's first; or NULL */
    bool is_gateway;      /* it may serve the large vendors' models too */
};

struct price {
    const struct model_price *configured; /* or NULL */
    struct bytes rows;
    uint64_t context, most_output;
};

MUST_CHECK bool price_find(const struct seller *seller, const char *model, struct price *out);

/* Whether it is the usual tier, or has prices of its own. */
bool price_knows_tier(const struct price *price, const char *tier);

money price_cost(const struct price *price, const uint64_t counts[UNIT_COUNT], const char *tier,
                 millis time);

/* The most that so many tokens can cost, whichever kinds they turn out to be. */
money price_worst_case(const struct price *price, const uint64_t counts[UNIT_COUNT],
                       const char *tier, millis time);

millis prices_date(void);
