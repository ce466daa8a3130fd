#include "proxy/supervisor/renewal.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "proxy/loader/http_client.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/jobs.h"
#include "proxy/supervisor/state_change.h"
#include "proxy/supervisor/worker_pool.h"
#include "state/folder.h"

/* Keys that are fetched together. The thread sees only what is here, and what never changes. */
struct renewal {
    struct job job;
    struct node node;
    struct snapshot *snapshot;
    bool *is_wanted;
    struct keyring earlier, fresh;
    struct error error; /* for a key that was not even tried */
};

static struct job_queue queue = {.most_threads = 32};
static struct list renewals;

static void work(struct job *job)
{
    struct renewal *renewal = OWNER(job, struct renewal, job);
    const struct config *config = renewal->snapshot->config;
    struct token_route route =
        token_route(config, &renewal->snapshot->roots, keyring_proxy_auth(&renewal->earlier));
    AUTO_SOURCES sources = {0};
    sources_open_lazily(&sources, config, &supervisor.shell);

    for (size_t i = 0; i <= renewal->fresh.count; i++)
        if (renewal->is_wanted[i])
            keyring_fetch(&renewal->fresh, i, &sources, &renewal->earlier, &route.http_client);
}

static void note_failure(const char *name, struct key *key, const struct key *failed,
                         const char *cause)
{
    char **told = key->secret ? &key->trouble : &key->origin;
    if (!string_is(*told, cause))
        log_line("%s %s: %s", name, key->secret ? "keeps its last good key" : "has no key", cause);
    free(*told);
    *told = string_copy(cause);

    key->due = failed->origin || !key->due ? failed->due : clock_wall() + SECONDS(15);
    key->dotenv_stamp = failed->dotenv_stamp;

    /* A fetch that failed before it came to the key's file leaves that file watched. */
    if (failed->file) {
        free(key->file);
        key->file = string_copy(failed->file);
    }
    key->file_stamp = failed->file || !key->file ? failed->file_stamp : file_stamp(key->file);
}

/* Says whether the workers have to be told. */
static bool install(struct renewal *renewal, size_t index)
{
    const struct config *config = renewal->snapshot->config;
    const char *name = index < config->credentials.count ? config->credentials.items[index].name
                                                         : "upstream.proxy_auth";
    struct key *key = &renewal->snapshot->keyring.keys[index], *fresh = &renewal->fresh.keys[index];
    if (!fresh->secret) {
        note_failure(name, key, fresh, fresh->origin ? fresh->origin : renewal->error.text);
        return false;
    }

    bool has_changed = !key_equal(key, fresh);
    if (has_changed)
        log_line("%s has a new key, from %s", name, fresh->origin);
    key_inherit(fresh, key);
    key_free(key);
    *key = *fresh;
    *fresh = (struct key){0};
    return has_changed;
}

static void done(struct job *job)
{
    struct renewal *renewal = OWNER(job, struct renewal, job);
    bool is_current = renewal->snapshot == supervisor.snapshot && !supervisor.stopping;
    bool has_changed = false, needs_tokens = false;
    for (size_t i = 0; is_current && i <= renewal->fresh.count; i++) {
        needs_tokens |= renewal->fresh.keys[i].secret && !renewal->earlier.keys[i].secret;
        has_changed |= renewal->is_wanted[i] && install(renewal, i);
    }

    keyring_mask_messages(&renewal->snapshot->keyring);
    if (has_changed)
        worker_pool_update_keys();
    if (needs_tokens)
        state_change_reload_tokens(NULL);

    list_remove(&renewal->node);
    keyring_free(&renewal->earlier);
    keyring_free(&renewal->fresh);
    snapshot_free(renewal->snapshot);
    free(renewal->is_wanted);
    free(renewal);
}

static struct renewal *renewal_new(struct snapshot *snapshot)
{
    struct renewal *renewal = NEW(struct renewal);
    renewal->job = (struct job){.work = work, done};
    renewal->snapshot = snapshot_hold(snapshot);
    renewal->is_wanted = allocate(snapshot->keyring.count + 1);
    keyring_copy(&renewal->earlier, &snapshot->keyring);
    keyring_prepare(&renewal->fresh, snapshot->config);
    error_set(&renewal->error, false, "no thread could be started");
    list_append(&renewals, &renewal->node);
    return renewal;
}

static bool is_due(const struct snapshot *snapshot, size_t index, uint64_t dotenv_stamp)
{
    const struct key *key = &snapshot->keyring.keys[index];
    LIST_EACH (struct renewal, renewal, &renewals, node)
        if (renewal->snapshot == snapshot && renewal->is_wanted[index])
            return false;

    return (key->due && key->due <= clock_wall()) ||
           (key->file && file_stamp(key->file) != key->file_stamp) ||
           (keyring_source(snapshot->config, index)->kind == SOURCE_ENV &&
            key->dotenv_stamp != dotenv_stamp);
}

/* The keys of one kind of source share a job, so that it is read once. What may hang by itself has
 * a job of its own, and so delays no other key. */
void renewal_tick(void)
{
    struct snapshot *snapshot = supervisor.snapshot;
    struct renewal *by_kind[SOURCE_KIND_COUNT] = {0};
    uint64_t dotenv_stamp = file_stamp(state_path(HERMES_DOTENV));

    for (size_t i = 0; i <= snapshot->keyring.count; i++) {
        if (!is_due(snapshot, i, dotenv_stamp))
            continue;
        enum source_kind kind = keyring_source(snapshot->config, i)->kind;
        bool is_alone = kind != SOURCE_BITWARDEN && keyring_is_slow(snapshot->config, i);
        struct renewal *renewal =
            is_alone || !by_kind[kind] ? renewal_new(snapshot) : by_kind[kind];
        renewal->is_wanted[i] = true;
        if (is_alone)
            job_start(&queue, &renewal->job);
        else
            by_kind[kind] = renewal;
    }
    for (size_t kind = 0; kind < COUNT(by_kind); kind++)
        if (by_kind[kind])
            job_start(&queue, &by_kind[kind]->job);
}
