/* A sandbox's folder in the state, which its launcher makes:
 *
 *     sandboxes/NAME/lock          shared by the launchers that are running a command in it
 *     sandboxes/NAME/record.json   what it is; see sandbox_spec.h
 *     sandboxes/NAME/ca.crt        its own CA, which the daemon writes as it starts to serve it
 *     sandboxes/NAME/denied        what it was refused, from one daemon to the next
 *     sandboxes/NAME/notices       what the daemon has to tell its user
 *     sandboxes/NAME/link/         all that it sees: the link's socket, the helper, trust files
 *
 * The daemon clears away a folder that nobody has locked, unless its spec says `is_durable`.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/strvec.h"

#define SANDBOX_CA_NAME "ca.crt"

/* The name of a sandbox, or of another holder of tokens, is also a folder's and a container's. */
bool holder_name_is_valid(struct bytes name);

/* `name` may be NULL, for the folder itself. */
char *sandbox_path(const char *sandbox, const char *name);
char *sandbox_link_path(const char *sandbox, const char *name);

/* Adds the name of each that has a folder. */
void sandbox_folders(struct strvec *out);

/* Makes the folder and returns its lock, which is held until it is closed. */
int sandbox_folder_claim(const char *sandbox, struct error *error);
bool sandbox_folder_is_claimed(const char *sandbox);

/* The time since a launcher last held it. */
void sandbox_folder_note_use(const char *sandbox);
millis sandbox_folder_idle_time(const char *sandbox);

/* A folder may hold any number of files, so under the state's lock it is only renamed. The first
 * then closes that lock and deletes it. After the second, the third does. */
void sandbox_folder_remove(const char *sandbox, int *state_lock);
void sandbox_folder_discard(const char *sandbox);
void sandbox_folders_delete_discarded(void);

/* A line from the daemon for the user, which a launcher of that sandbox shows. The second appends
 * those that are waiting. */
void sandbox_notice_leave(const char *sandbox, const char *text);
void sandbox_notices_take(const char *sandbox, struct buf *out);
