/* Sums of audit records, for `stats`. */
#pragma once

#include "base/table.h"
#include "cli/audit/entry.h"

/* Exact up to 16 ms, and beyond that to within a sixteenth. */
enum { TALLY_BUCKETS = 200 };

struct tally {
    char *name;
    uint64_t requests, denied, errors, bytes_up, bytes_down;
    money cost;
    uint32_t durations[TALLY_BUCKETS]; /* of those that were not denied */
};

void tally_add(struct tally *tally, const struct audit_entry *entry);
uint64_t tally_percentile(const struct tally *tally, unsigned percent); /* in ms */
void tally_describe(const struct tally *tally, cJSON *entry);

/* Tallies by name. A zeroed one is empty. A sandbox can make up hosts without end, so past a limit
 * new names share one tally. */
struct tallies {
    struct tally **items;
    size_t count;
    struct table by_name;
};

struct tally *tallies_find(struct tallies *tallies, const char *name);
void tallies_sort(struct tallies *tallies); /* the busiest first */
void tallies_free(struct tallies *tallies);
