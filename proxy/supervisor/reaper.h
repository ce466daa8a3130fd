/* Removes sandboxes that have been idle for too long. The daemon knows no container engine, so it
 * runs `sandbox rm` for that, one at a time. */
#pragma once

/* Does nothing while an earlier removal is under way, or has just failed. */
void reaper_remove(const char *sandbox);

void reaper_collect(void);
