/* Keeps the keys in force fresh: those with a `refresh`, those that expire, and those whose file
 * has changed. One that cannot be fetched stays as it was. */
#pragma once

/* Called each second. */
void renewal_tick(void);
