/* Writes and rotates audit.log. A replica writes the records to standard output instead. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "config/config.h"

MUST_CHECK bool audit_log_open(struct error *error);

/* Whole lines. The file is rotated before they would take it past its limit. */
void audit_log_write(struct bytes lines, const struct limits *limits);

/* How many records this daemon could not write. */
uint64_t audit_log_lost(void);

void audit_log_close(void);
