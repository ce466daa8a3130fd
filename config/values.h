/* The spellings of values that the config and the command line share. Each error says how to
 * write the value correctly. */
#pragma once

#include "config/config.h"

MUST_CHECK bool value_host_pattern(const char *text, struct host *out, struct error *error);
MUST_CHECK bool value_listen_address(const char *text, struct address *out, struct error *error);
MUST_CHECK bool value_duration(const char *text, millis *out, struct error *error);
MUST_CHECK bool value_size(const char *text, size_t *out, struct error *error);
MUST_CHECK bool value_number(const char *text, size_t least, size_t most, size_t *out,
                             struct error *error);
MUST_CHECK bool value_rate(const char *text, struct rate *out, struct error *error);
/* Such as 5, 0.50 or $20. `out` gets the number, within `text`. */
MUST_CHECK bool value_dollars(const char *text, const char **out, struct error *error);

/* The path points into `text`. */
MUST_CHECK bool value_url(const char *text, struct url *out, struct error *error);
/* The same for a URL that sandboxes are given, and that so may hold no secret. No error quotes it.
 */
MUST_CHECK bool value_base_url(const char *text, struct url *out, struct error *error);
MUST_CHECK bool value_flag(const char *text, bool *out, struct error *error);

/* The host and port in what may be a URL. */
struct bytes url_authority(struct bytes text);

/* As `hosts` would name it: without the scheme's usual port. */
struct host url_host_pattern(const struct url *url);

struct proxy_url {
    struct host host;
    struct bytes login; /* user:password, percent-encoded; or empty */
};

MUST_CHECK bool value_proxy_url(struct bytes text, struct proxy_url *out, struct error *error);

struct port_pair {
    uint16_t host, inside;
};

/* [HOSTPORT:]PORT */
MUST_CHECK bool value_port_pair(const char *text, struct port_pair *out, struct error *error);

/* OWNER/NAME, with any groups between them, and without .git. A * counts as a letter. */
bool value_is_repository(struct bytes text);

/* An item of NO_PROXY. */
MUST_CHECK bool value_bypass(struct bytes text, struct bypass *out);

/* `text` for a message, unless it may be a key that was pasted in the wrong place. */
const char *value_shown(const char *text);
