/* The variables that send a client through the proxy and make it trust our CA. */
#pragma once

#include "base/strvec.h"
#include "config/config.h"

void environment_for_proxy(const char *proxy_url, const char *bundle, struct words *out);

/* Sets each NAME=VALUE of `more`. */
void environment_merge(struct words *environment, names more);

/* Adds the base URL of each credential whose token is there, unless that variable is set. */
void environment_add_base_urls(struct words *environment);

/* Those for a sandbox behind a link, Java's and git's too, which add to the image's own. */
void environment_for_link(const struct config *config, names images_own, struct words *out);

/* Merges the tokens and the user's variables, with the base URLs that go with the tokens. Java's
 * options keep our trust store. */
void environment_admit(struct words *environment, names variables);
