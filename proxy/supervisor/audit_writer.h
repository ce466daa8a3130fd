/* Writes audit.log and connections.log. A replica writes the first to standard output instead, and
 * the second to standard error. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum audit_log { AUDIT_REQUESTS, AUDIT_CONNECTIONS, AUDIT_LOG_COUNT };

MUST_CHECK bool audit_log_open(struct error *error);

/* Whole lines. The file is rotated before they would take it past its limit. They wait
 * in memory if an earlier rotation is not over. */
void audit_log_write(enum audit_log which, struct bytes lines);

/* The same within a tenth of a second, or at audit_log_flush(). */
void audit_log_write_soon(enum audit_log which, struct bytes lines);
void audit_log_flush(void);

/* How many records this daemon could not write. */
uint64_t audit_log_lost(void);

void audit_log_close(void);
