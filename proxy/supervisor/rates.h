/* Counts each holder's requests with each credential that has a `rate`. The time of every request
 * in the window is kept, so that no stretch of that length ever has one too many. */
#pragma once

#include "config/config.h"

struct meter;

/* NULL if the credential has no rate; the others take that too. It lasts until the next tick. */
struct meter *rates_meter(const char *holder, const struct credential *credential);

millis meter_wait(struct meter *meter); /* until one more request fits */
void meter_count(struct meter *meter);

void rates_tick(void);
void rates_end(void);
