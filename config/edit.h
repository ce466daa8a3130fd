/* A change to egress.yaml: made on its text, under the state's lock, and saved only if the result
 * is a valid config. */
#pragma once

#include "config/config.h"
#include "config/yaml_edit.h"

struct config_edit {
    int turn, lock;
    struct buf original;   /* the file as it was; empty if there was none */
    struct config *before; /* parsed; the starting text if there was none */
    struct yaml_text doc;
};

#define AUTO_EDIT CLEANUP(config_edit_end) struct config_edit
#define NO_EDIT   ((struct config_edit){.turn = -1, .lock = -1})

MUST_CHECK bool config_edit_begin(struct config_edit *edit, struct error *error);

/* The same, but it fails before the first `setup`. */
MUST_CHECK bool config_edit_begin_existing(struct config_edit *edit, struct error *error);

/* `hosts` may be NULL for a credential of the catalogue. */
MUST_CHECK bool config_edit_add_credential(struct config_edit *edit, const char *name, strv hosts,
                                           bool optional, struct error *error);
MUST_CHECK bool config_edit_add_allowance(struct config_edit *edit, const struct host *host,
                                          bool read_only, struct error *error);

/* The config as edited so far, which the caller owns. */
struct config *config_edit_result(const struct config_edit *edit, struct error *error);

MUST_CHECK bool config_edit_save(const struct config_edit *edit, struct error *error);

/* Puts the file back as it was before config_edit_save(), once the edit is unlocked. */
MUST_CHECK bool config_edit_undo(const struct config_edit *edit, struct error *error);

void config_edit_unlock(struct config_edit *edit);
void config_edit_end(struct config_edit *edit);
