/* Looks through the sandboxes' folders, off the loop. It clears away those that are abandoned, and
 * has those removed that have been idle for too long. */
#pragma once

/* Called each second. Does nothing while an earlier sweep is under way. */
void sweep_start(void);
