#include "proxy/supervisor/state_change.h"

#include <stdlib.h>

#include "base/log.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/worker_pool.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

static struct {
    struct list waiting;
    struct state_change *running;
    char *basis;                /* that the tokens in force were reconciled by */
    struct token_store unsaved; /* edits that are in force, but not on disk */
    uint64_t tried_stamp;       /* of the files, when they were last looked at */
    bool were_missing;
} changes;

static void start_next(void);

/* On the thread */

static bool catch_up(struct state_change *change, struct error *error)
{
    const struct token_store *present = supervisor.tokens;
    const struct config *config = change->snapshot->config;
    change->basis = token_store_basis(config, &change->keys);
    if (present && present->files.stamp == token_files_stamp() &&
        string_is(change->basis, changes.basis))
        return true;

    change->loaded = token_store_load(error);
    if (!change->loaded)
        return false;
    token_store_apply(change->loaded, &changes.unsaved);
    change->loaded->changed = false;
    token_store_reconcile(change->loaded, config, &change->keys);
    change->tokens = change->loaded;
    if (present)
        token_store_compare(present, change->loaded, &change->differing);
    return true;
}

/* An earlier change that is still unsaved does not fail one that has nothing to save. */
static bool save(struct state_change *change, struct error *error)
{
    const struct token_store *tokens = change->tokens;
    bool is_reconciled = change->loaded && change->loaded->changed;
    bool is_edited = change->edits.holders.count;
    change->files = tokens->files;
    if (is_reconciled || changes.unsaved.holders.count)
        change->is_saved = token_store_save_whole(tokens, &change->edits, &change->files, error);
    else
        change->is_saved =
            !is_edited || token_store_save_edits(tokens, &change->edits, &change->files, error);
    return change->is_saved || !(is_reconciled || is_edited);
}

/* Taking the lock would make a state folder that has been deleted anew. */
static int take_lock(struct error *error)
{
    if (daemon_lock_is_lost()) {
        error_set(error, false, "the state folder has been deleted");
        return -1;
    }
    return state_lock(error);
}

static void work(struct job *job)
{
    struct state_change *change = OWNER(job, struct state_change, job);
    const struct state_change_kind *kind = change->kind;
    struct error *error = &change->error;
    AUTO_FD lock = take_lock(error);
    change->has_lock = lock >= 0;
    bool is_ready = change->has_lock && (kind->ignores_tokens || catch_up(change, error));
    if ((!is_ready && !kind->takes_away) || (kind->work && !kind->work(change, error)))
        return;

    change->has_succeeded = is_ready && (kind->ignores_tokens || save(change, error));
    change->is_applied = !kind->ignores_tokens && (change->has_succeeded || kind->takes_away);
    if (!change->has_succeeded && change->edits.holders.count && kind->takes_away)
        error_add_context(
            error,
            "the daemon no longer honours the tokens of %s, but that is not saved. It "
            "keeps trying; if it ends first, they work again",
            change->name);
}

/* On the loop */

static void free_tokens(void *tokens)
{
    token_store_free(tokens);
}

static void apply(struct state_change *change)
{
    if (change->loaded) {
        if (supervisor.is_serving)
            job_discard(free_tokens, supervisor.tokens);
        else
            token_store_free(supervisor.tokens);
        supervisor.tokens = change->loaded;
        change->loaded = NULL;
        free(changes.basis);
        changes.basis = string_copy(change->basis);
    }
    token_store_apply(supervisor.tokens, &change->edits);
    supervisor.tokens->files = change->files;

    if (change->is_saved)
        token_store_clear(&changes.unsaved);
    LIST_EACH (struct holder, edit, &change->edits.holders, node) {
        STRVEC_ADD(&change->differing, edit->name);
        if (!change->is_saved)
            token_store_add_copy(&changes.unsaved, edit);
    }
    worker_pool_update_tokens(strvec_items(&change->differing));
}

static void begin(struct state_change *change)
{
    change->snapshot = snapshot_hold(change->snapshot ? change->snapshot : supervisor.snapshot);
    change->tokens = supervisor.tokens;
    change->files = supervisor.tokens ? supervisor.tokens->files : (struct token_files){0};
    keyring_copy(&change->keys, &change->snapshot->keyring);
    error_set(&change->error, false, "no thread could be started");
}

static bool conclude(struct state_change *change, struct error *error)
{
    const struct state_change_kind *kind = change->kind;
    if (change->is_applied)
        apply(change);
    *error = change->error;
    bool has_succeeded =
        kind->finish ? kind->finish(change, change->has_succeeded, error) : change->has_succeeded;
    if (!has_succeeded && kind->failure && change->waiters.count == 0 && !supervisor.stopping)
        log_line("%s: %s", kind->failure, error->text);
    waiters_tell(&change->waiters, has_succeeded ? NULL : error);

    snapshot_free(change->snapshot);
    keyring_free(&change->keys);
    token_store_clear(&change->edits);
    token_store_free(change->loaded);
    strvec_free(&change->differing);
    free(change->basis);
    free(change->name);
    free(change);
    return has_succeeded;
}

static void done(struct job *job)
{
    struct error error;
    conclude(OWNER(job, struct state_change, job), &error);
    changes.running = NULL;
    start_next();
    supervisor_note_progress();
}

/* A daemon that is stopping begins none, since its successor may be serving. */
static void start_next(void)
{
    static struct job_queue queue = {.most_threads = 1};
    while (!changes.running && changes.waiting.first) {
        struct state_change *change = OWNER(changes.waiting.first, struct state_change, node);
        list_remove(&change->node);
        changes.running = change;
        begin(change);
        if (!supervisor.stopping) {
            change->job = (struct job){.work = work, done};
            job_start(&queue, &change->job);
            return;
        }
        struct error error;
        error_set(&change->error, false, "the daemon is stopping");
        conclude(change, &error);
        changes.running = NULL;
    }
}

void state_change_start(struct state_change *change, struct waiter *waiter)
{
    waiters_add(&change->waiters, waiter);
    list_append(&changes.waiting, &change->node);
    start_next();
}

bool state_change_run(struct state_change *change, struct error *error)
{
    begin(change);
    work(&change->job);
    return conclude(change, error);
}

static struct state_change *change_of_nothing(void)
{
    static const struct state_change_kind kind = {.failure = "the old tokens stay in force"};
    struct state_change *change = NEW(struct state_change);
    change->kind = &kind;
    return change;
}

void state_change_reload_tokens(struct waiter *waiter)
{
    state_change_start(change_of_nothing(), waiter);
}

bool state_change_catch_up(struct error *error)
{
    return state_change_run(change_of_nothing(), error);
}

/* A file that is missing for a moment is being replaced, or deleted along with its folder. */
void state_changes_tick(void)
{
    uint64_t stamp = token_files_stamp();
    bool is_settled = stamp || changes.were_missing;
    changes.were_missing = !stamp;
    if (changes.running || !is_settled)
        return;

    bool is_new = stamp != supervisor.tokens->files.stamp && stamp != changes.tried_stamp;
    changes.tried_stamp = stamp;
    if (is_new || (!state_changes_are_saved() && stamp == supervisor.tokens->files.stamp))
        state_change_reload_tokens(NULL);
}

bool state_changes_are_over(void)
{
    return !changes.running;
}

bool state_changes_are_waiting(void)
{
    return changes.waiting.count;
}

bool state_changes_are_saved(void)
{
    return changes.unsaved.holders.count == 0;
}

static void fold_journal(void)
{
    struct error error;
    struct token_store *tokens = supervisor.tokens;
    if (!tokens || (tokens->files.journal_size == 0 && state_changes_are_saved()))
        return;

    AUTO_FD lock = take_lock(&error);
    tokens->changed = tokens->files.stamp == token_files_stamp();
    if (lock < 0 || !token_store_save(tokens, &error))
        log_line("cannot write the tokens anew: %s", error.text);
}

void state_changes_end(bool folds_journal)
{
    if (folds_journal)
        fold_journal();
    token_store_clear(&changes.unsaved);
    release_string(&changes.basis);
}
