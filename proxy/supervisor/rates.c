#include "proxy/supervisor/rates.h"

#include <stdlib.h>

#include "base/list.h"
#include "base/table.h"

struct meter {
    struct node node;
    char *key;
    struct rate rate;
    struct buf times; /* the oldest first */
};

static struct table by_key;
static struct list meters;

static size_t count_of(const struct meter *meter)
{
    return buf_len(&meter->times) / sizeof(millis);
}

static millis time_at(const struct meter *meter, size_t index)
{
    millis time;
    memcpy(&time, buf_view(&meter->times).ptr + index * sizeof time, sizeof time);
    return time;
}

static void forget_the_past(struct meter *meter, millis now)
{
    while (count_of(meter) && time_at(meter, 0) + meter->rate.window <= now)
        buf_consume(&meter->times, sizeof(millis));
}

struct meter *rates_meter(const char *holder, const struct credential *credential)
{
    if (credential->rate.count == 0)
        return NULL;

    AUTO_STRING *key = string_format("%s %s", holder, credential->name);
    struct meter *meter = table_get(&by_key, bytes_of(key));
    if (!meter) {
        meter = NEW(struct meter);
        meter->key = string_copy(key);
        table_add(&by_key, bytes_of(meter->key), meter);
        list_append(&meters, &meter->node);
    }
    meter->rate = credential->rate;
    return meter;
}

millis meter_wait(struct meter *meter)
{
    millis now = clock_steady();
    if (!meter)
        return 0;
    forget_the_past(meter, now);
    size_t count = count_of(meter), most = meter->rate.count;
    return count < most ? 0 : time_at(meter, count - most) + meter->rate.window - now;
}

void meter_count(struct meter *meter)
{
    millis now = clock_steady();
    if (meter)
        buf_add(&meter->times, bytes_at(&now, sizeof now));
}

static void meter_free(struct meter *meter)
{
    table_remove(&by_key, bytes_of(meter->key));
    list_remove(&meter->node);
    buf_free(&meter->times);
    free(meter->key);
    free(meter);
}

void rates_tick(void)
{
    LIST_EACH (struct meter, meter, &meters, node) {
        forget_the_past(meter, clock_steady());
        if (count_of(meter) == 0)
            meter_free(meter);
    }
}

void rates_end(void)
{
    LIST_EACH (struct meter, meter, &meters, node)
        meter_free(meter);
    table_free(&by_key);
}
