/* The paths of our files and Hermes', and the locks on the state folder. The paths are absolute,
 * and last until state_relocate(). */
#pragma once

#include "base/error.h"

enum state_file {
    STATE_FOLDER,
    STATE_CONFIG,
    STATE_CA_CERTIFICATE,
    STATE_CA_KEY,
    STATE_BUNDLE,
    STATE_TOKENS,
    STATE_TOKEN_JOURNAL,
    STATE_AUDIT_LOG,
    STATE_CONNECTION_LOG,
    STATE_ROTATION_LOCK,
    STATE_LEDGER,
    STATE_DAEMON_LOG,
    STATE_DAEMON_LOCK,
    STATE_CONTROL_SOCKET,
    STATE_EDIT_LOCK,
    STATE_SANDBOXES,
    STATE_DATA,
    STATE_COPIES,
    STATE_TRUSTED,
    STATE_STAND_INS,
    STATE_IMAGES,
    STATE_ENGINES,
    STATE_HERMES,
    STATE_REFUSAL,
    HERMES_FOLDER,
    HERMES_DOTENV,
    HERMES_CONFIG,
    STATE_FILE_COUNT
};

const char *state_path(enum state_file file);

/* 0 is the present file of that log, 1 the one before it. */
char *state_log_path(enum state_file log, size_t age);

/* Reads the variables that name the folders again. Earlier paths are then no longer valid. */
void state_relocate(void);

/* Makes the state folder if it is missing, and makes it private. */
MUST_CHECK bool state_prepare(struct error *error);

/* Waits for the turn. The commands that change the policy or the tokens, and a daemon that is
 * starting, each hold it from reading the files until the result is in force. So none builds on a
 * change that is then undone, and no daemon starts from files that are out of date.
 * Closing the result frees it. */
int state_await_turn(struct error *error);

/* Waits for the lock that every change to the state is made under. Unlike the turn, it is held for
 * moments only. Closing the result frees it. */
int state_lock(struct error *error);

/* For a replica: from now on this process changes nothing in the state, and takes no lock there. */
void state_make_read_only(void);
bool state_is_read_only(void);
