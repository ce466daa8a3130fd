/* What several commands do with the daemon. */
#pragma once

#include "base/json.h"
#include "config/edit.h"

/* Whether a daemon of an earlier release runs. */
bool daemon_is_outdated(void);

/* Says its warnings. */
MUST_CHECK bool daemon_reload(bool is_for_edit, struct error *error);

/* Puts a saved change to tokens.json in force, if the daemon runs. */
MUST_CHECK bool daemon_apply_tokens(struct error *error);

/* Prints the heading and the names of the running sandboxes, if there are any. */
void daemon_name_sandboxes(const char *heading);

/* Returns once it has exited. */
MUST_CHECK bool daemon_stop(struct error *error);

/* Saves an edit and puts it in force. If a running daemon rejects it, the file is put back. */
MUST_CHECK bool daemon_apply(struct config_edit *edit, struct error *error);

/* Fails if the running daemon is of a release that would ignore a budget. */
MUST_CHECK bool daemon_need_budgets(struct error *error);

/* The same for asking, for a project's rules, and for the checks that `agent` turns on. */
MUST_CHECK bool daemon_need_questions(struct error *error);
