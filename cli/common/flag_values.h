/* Reads the values of flags that several commands have. */
#pragma once

#include "config/config.h"
#include "state/sandbox_spec.h"

/* Adds a published port to a sandbox's spec, in place of any other use of that host port. */
MUST_CHECK bool flag_read_publish(struct sandbox_spec *spec, const char *ports,
                                  struct error *error);

/* The values of --only, as the names of credentials. */
MUST_CHECK bool flag_read_only(const struct config *config, strv lists, struct strvec *out,
                               struct error *error);

/* When tokens end that live this long from now. */
MUST_CHECK bool flag_read_expiry(const char *lifetime, millis *out, struct error *error);
