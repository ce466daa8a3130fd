/* What `run` and the wrapper both do before a sandbox starts. */
#pragma once

#include "base/json.h"
#include "config/config.h"

/* The config; or, if there is none yet, the one that `setup --yes` would start from. */
struct config *launch_config(struct error *error);

/* Sets up and starts the daemon, where either is needed. */
MUST_CHECK bool launch_daemon(bool is_quiet, struct error *error);

/* Adds a published port to a sandbox's record, in place of any other use of that host port. */
MUST_CHECK bool launch_publish(cJSON *record, const char *spec, struct error *error);

/* The values of --only, as the names of credentials. */
MUST_CHECK bool launch_read_only(const struct config *config, names lists, struct words *out,
                                 struct error *error);

/* When tokens end that live this long from now. */
MUST_CHECK bool launch_read_expiry(const char *lifetime, millis *out, struct error *error);

/* A key may stand in our own arguments, where a process list would show it. */
void hide_arguments(char **argv);

/* The program's entry when it is called as hermes-egress-docker. */
int wrapper_main(char **argv);
