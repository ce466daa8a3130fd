/* The script that Hermes gives `bash -c` for each command. It sources a snapshot of the last
 * command's variables, if it has one, changes the folder with `builtin cd`, and runs the command
 * with `eval`. Newer releases put lines of their own before the `source`. */
#pragma once

#include "base/strvec.h"

/* Copies the script, with a step that keeps the snapshot from bringing back tokens that have been
 * rotated since. `tokens` are NAME=VALUE. */
void hermes_script_renew_tokens(struct bytes script, strv tokens, struct buf *out);

/* Whether Hermes keeps the script's output from the model: it drops that of the script which makes
 * the snapshot, and may take that of its file tools for the contents of a file. */
bool hermes_script_is_internal(struct bytes script);
