#include "cli/audit/tally.h"

#include <stdlib.h>

#include "base/json.h"
#include "cli/audit/filter.h"

enum { STEPS = 8, MOST_NAMES = 10000 }; /* buckets for each doubling */

static size_t bucket_of(uint64_t duration)
{
    size_t doublings = 0;
    for (; duration >= 2 * (uint64_t)STEPS; duration /= 2)
        doublings++;
    return size_min(doublings * STEPS + (size_t)duration, TALLY_BUCKETS - 1);
}

static uint64_t middle_of(size_t bucket)
{
    size_t doublings = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - doublings * STEPS) << doublings) + ((uint64_t)1 << doublings) / 2;
}

void tally_add(struct tally *tally, const struct audit_entry *entry)
{
    enum audit_outcome outcome = audit_outcome(entry);
    tally->requests++;
    tally->denied += outcome == AUDIT_DENIED;
    tally->errors += outcome == AUDIT_FAILED;
    tally->bytes_up += (uint64_t)entry->bytes_up;
    tally->bytes_down += (uint64_t)entry->bytes_down;
    tally->cost = money_add(tally->cost, entry->cost > 0 ? entry->cost : 0);
    tally->durations[bucket_of((uint64_t)entry->ms)] += outcome != AUDIT_DENIED;
}

uint64_t tally_percentile(const struct tally *tally, unsigned percent)
{
    uint64_t rank = ((tally->requests - tally->denied) * percent + 99) / 100, seen = 0;
    size_t bucket = 0;
    while (bucket < TALLY_BUCKETS - 1 && (seen += tally->durations[bucket]) < rank)
        bucket++;
    return middle_of(bucket);
}

void tally_describe(const struct tally *tally, cJSON *entry)
{
    if (tally->name)
        json_add_text(entry, "name", tally->name);
    json_add_number(entry, "requests", (int64_t)tally->requests);
    json_add_number(entry, "denied", (int64_t)tally->denied);
    json_add_number(entry, "errors", (int64_t)tally->errors);
    json_add_number(entry, "bytes_up", (int64_t)tally->bytes_up);
    json_add_number(entry, "bytes_down", (int64_t)tally->bytes_down);
    json_add_number(entry, "p50_ms", (int64_t)tally_percentile(tally, 50));
    json_add_number(entry, "p95_ms", (int64_t)tally_percentile(tally, 95));
    if (tally->cost)
        json_add_money(entry, "usd", tally->cost);
}

struct tally *tallies_find(struct tallies *tallies, const char *name)
{
    struct tally *tally = table_get(&tallies->by_name, bytes_of(name));
    if (!tally && tallies->count >= MOST_NAMES)
        tally = table_get(&tallies->by_name, bytes_of(name = "(others)"));
    if (tally)
        return tally;

    tally = NEW(struct tally);
    tally->name = string_copy(name);
    table_add(&tallies->by_name, bytes_of(tally->name), tally);
    tallies->items = reallocate(tallies->items, tallies->count + 1, sizeof(struct tally *));
    return tallies->items[tallies->count++] = tally;
}

static int busiest_first(const void *first, const void *second)
{
    const struct tally *a = *(struct tally *const *)first, *b = *(struct tally *const *)second;
    return a->requests == b->requests  ? strcmp(a->name, b->name)
           : a->requests < b->requests ? 1
                                       : -1;
}

void tallies_sort(struct tallies *tallies)
{
    if (tallies->count)
        qsort(tallies->items, tallies->count, sizeof(struct tally *), busiest_first);
}

void tallies_free(struct tallies *tallies)
{
    table_free(&tallies->by_name);
    for (size_t i = 0; i < tallies->count; i++) {
        free(tallies->items[i]->name);
        free(tallies->items[i]);
    }
    free(tallies->items);
}
