/* The supervisor's changes to the state folder, and above all to the tokens. They run one at a time
 * and in order: each on a thread and under the state's lock, so that the loop waits neither for the
 * lock nor for the disk. Then the loop puts the result in force.
 *
 * Every change first catches up with the tokens' files, if somebody else has written them, and with
 * the config. Only a change alters `supervisor.tokens`, so its thread may read them meanwhile. */
#pragma once

#include "proxy/loader/snapshot.h"
#include "proxy/supervisor/jobs.h"
#include "proxy/supervisor/waiter.h"
#include "tokens/store/store.h"

struct state_change;

struct state_change_kind {
    /* Optional; on the thread. It may read `tokens`, `snapshot->config` and `keys`, and adds to
     * `edits`. */
    bool (*work)(struct state_change *change, struct error *error);

    /* Optional; on the loop, whether it has succeeded or not. It may still fail it. */
    bool (*finish)(struct state_change *change, bool has_succeeded, struct error *error);

    const char *failure; /* for the log, if nobody waits for it */
    bool ignores_tokens;
    bool takes_away; /* so its edits come into force even if they cannot be saved */
};

/* It stands first in its owner's structure, which is freed after `finish`. */
struct state_change {
    const struct state_change_kind *kind;
    char *name;                /* of the holder that it is about, if any; freed with it */
    struct snapshot *snapshot; /* what the tokens are to agree with; by default the one in force */

    const struct token_store *tokens;
    struct keyring keys;
    struct token_store edits;
    bool has_lock; /* only one that takes away may have to do without */

    /* Private. */
    struct job job;
    struct node node;
    struct list waiters;
    struct token_store *loaded;
    struct token_files files;
    struct strvec differing;
    char *basis;
    bool is_applied, is_saved, has_succeeded;
    struct error error;
};

/* `waiter` may be NULL. */
void state_change_start(struct state_change *change, struct waiter *waiter);

/* The same at once and on this thread, for a daemon that has no loop yet. */
MUST_CHECK bool state_change_run(struct state_change *change, struct error *error);

/* A change that does nothing but catch up: started, or run at once. */
void state_change_reload_tokens(struct waiter *waiter);
MUST_CHECK bool state_change_catch_up(struct error *error);

/* Called each second. A command that was killed between saving and telling us still takes effect,
 * and what could not be saved is tried again. */
void state_changes_tick(void);

bool state_changes_are_over(void);
bool state_changes_are_waiting(void); /* behind the one that runs */
bool state_changes_are_saved(void);

/* With `folds_journal`, leaves all tokens in tokens.json. */
void state_changes_end(bool folds_journal);
