/* Counters of what this daemon has served, in Prometheus' text format. */
#pragma once

#include "proxy/policy/audit.h"

void metrics_count(const struct audit_record *record, const char *sandbox);
void metrics_print(size_t sandboxes, struct buf *out);
void metrics_end(void);
