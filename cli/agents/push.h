/* `agent --push`: finds the repository of the project's `origin`, and the credential for it. */
#pragma once

#include "config/config.h"

/* It starts zeroed. */
struct push {
    struct host host;
    char *repository, *credential;
};

MUST_CHECK bool push_find_origin(struct push *push, const char *project, struct error *error);

/* For GitHub or GitLab, it protects a token that is found in the usual places. */
MUST_CHECK bool push_choose_key(struct push *push, struct error *error);

/* Says what is granted, and warns of any other of the sandbox's credentials for that host. */
void push_announce(const struct push *push, const char *sandbox, const struct config *config,
                   strv credentials);

void push_free(struct push *push);
