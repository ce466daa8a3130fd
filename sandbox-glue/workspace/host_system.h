/* The parts of this machine's own system that a sandbox without an image is given. All of /etc
 * would show secrets, so it gets only what makes programs work. */
#pragma once

#include "base/strvec.h"

#define USUAL_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The paths that are shown as they are. */
void host_system_list(struct strvec *out);

/* A folder with those files of /etc that are still as dpkg installed them, and so hold no secret;
 * or NULL. Adds the names at its top, none of which the list above has. */
char *host_system_default_settings(struct strvec *names);
