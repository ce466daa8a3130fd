/* The variables that send a client through the proxy and make it trust our CA. */
#pragma once

#include "base/strvec.h"
#include "config/config.h"

void environment_for_proxy(const char *proxy_url, const char *bundle, struct strvec *out);

/* Sets each NAME=VALUE of `more`. */
void environment_merge(struct strvec *environment, strv more);

/* Adds the base URL of each credential whose token is there, unless that variable is set. */
void environment_add_base_urls(struct strvec *environment);

/* Those for a sandbox behind a link, Java's and git's too, which add to the image's own. */
void environment_for_link(const struct config *config, strv images_own, struct strvec *out);

/* Merges the tokens and the user's variables, with the base URLs that go with the tokens. Java's
 * options keep our trust store. */
void environment_admit(struct strvec *environment, strv variables);
