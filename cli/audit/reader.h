/* Reads the audit log for people: its records in order, from the oldest rotated file on. */
#pragma once

#include "cli/audit/entry.h"

struct audit_reader {
    millis since; /* by the wall clock; earlier records are skipped */
    void (*visit)(struct audit_reader *reader, const struct audit_entry *entry);
    bool (*admits)(struct audit_reader *reader, const struct audit_entry *entry); /* optional */

    /* To begin with only the `last` records that it admits, which are sought from the log's end. */
    bool begins_at_end;
    size_t last;

    bool reads_connections; /* the broker's log, in place of that of the requests */

    bool has_begun;
    int fd;
    struct buf pending; /* the start of a line */
    struct audit_parser parser;
};

/* Visits the records that it has not visited yet, following the log if it was rotated meanwhile. */
MUST_CHECK bool audit_reader_read(struct audit_reader *reader, struct error *error);
void audit_reader_close(struct audit_reader *reader);
