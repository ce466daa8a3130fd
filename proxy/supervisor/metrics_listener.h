/* The `metrics:` listener, for Prometheus and for health checks. */
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "proxy/supervisor/handover.h"

/* The socket that a config asks for, or -1 if it asks for none. Nothing changes until it is given
 * to monitor_serve(), which takes it. */
MUST_CHECK bool monitor_bind(const struct config *config, int *fd, struct error *error);
void monitor_serve(const struct config *config, int fd);
void monitor_offer(struct handover *handover);
void monitor_close(void);

/* Adds `metrics`. */
void monitor_describe(cJSON *status);
