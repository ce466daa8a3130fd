/* A worker's open exchanges, and its records that it has not sent yet, in memory that outlives it.
 * Writing there costs no system call. The supervisor reads it as it would a message. */
#pragma once

#include "proxy/policy/audit.h"

#define AUDIT_BATCH (32 * KIB) /* records are sent once they take this much */

/* The worker's end. A zeroed one keeps nothing. */
struct audit_journal {
    struct journal_file *file;
    uint32_t first_free;
    struct buf packed;
};

void audit_journal_open(struct audit_journal *journal, int fd);
void audit_journal_close(struct audit_journal *journal);

/* `*entry` starts as 0, and is that exchange's place from then on. */
void audit_journal_put(struct audit_journal *journal, uint32_t *entry,
                       const struct audit_record *record);
void audit_journal_remove(struct audit_journal *journal, uint32_t entry);

/* `batch` is the packed records that are unsent. It has only grown, unless it is empty. */
void audit_journal_set_unsent(struct audit_journal *journal, struct bytes batch);

/* The supervisor's end: a new file, or -1; and the packed records of both kinds. */
int audit_journal_create(void);
void audit_journal_read(int fd, struct buf *unsent, struct buf *open);
