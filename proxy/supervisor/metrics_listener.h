/* The `metrics:` listener, for Prometheus and for health checks. */
#pragma once

#include "base/json.h"
#include "config/config.h"
#include "proxy/supervisor/handover.h"

/* The socket that a config asks for, or -1 if it asks for none. Nothing changes until it is given
 * to metrics_listener_serve(), which takes it. */
MUST_CHECK bool metrics_listener_bind(const struct config *config, int *fd, struct error *error);
void metrics_listener_serve(const struct config *config, int fd);
void metrics_listener_offer(struct handover *handover);
void metrics_listener_close(void);

/* Adds `metrics`. */
void metrics_listener_describe(cJSON *status);
