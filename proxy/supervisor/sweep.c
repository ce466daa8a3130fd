#include "proxy/supervisor/sweep.h"

#include "proxy/supervisor/context.h"
#include "proxy/supervisor/reaper.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/state_change.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"

static struct {
    struct job survey, deletion;
    bool is_surveying, is_deleting;
    struct strvec holders, abandoned, idle;
} sweep;

static void look_at(const char *name)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(name);
    millis lifetime = spec->lifetime;
    if (sandbox_is_abandoned(name))
        strvec_add_once(&sweep.abandoned, bytes_of(name));
    else if (lifetime && sandbox_folder_idle_time(name) > lifetime)
        STRVEC_ADD(&sweep.idle, name);
}

static void survey(UNUSED struct job *job)
{
    sandbox_folders(&sweep.holders);
    for (strv name = strvec_items(&sweep.holders); *name; name++)
        look_at(*name);
}

static void on_surveyed(UNUSED struct job *job)
{
    bool acts = !supervisor.stopping;
    for (strv name = strvec_items(&sweep.abandoned); acts && *name; name++)
        sandboxes_clear_away(*name);
    for (strv name = strvec_items(&sweep.idle); acts && *name; name++)
        reaper_remove(*name);
    strvec_free(&sweep.holders);
    strvec_free(&sweep.abandoned);
    strvec_free(&sweep.idle);
    sweep.is_surveying = false;
}

static void delete_discarded(UNUSED struct job *job)
{
    sandbox_folders_delete_discarded();
}

static void on_deleted(UNUSED struct job *job)
{
    sweep.is_deleting = false;
}

/* Changes that are under way may be an earlier sweep's, so it waits for them. */
void sweep_start(void)
{
    static struct job_queue queue = {.most_threads = 2};
    if (state_is_read_only() || sweep.is_surveying || state_changes_are_waiting())
        return;

    reaper_collect();
    sandboxes_resume();
    LIST_EACH (struct holder, holder, &supervisor.tokens->holders, node)
        if (holder->backend)
            STRVEC_ADD(&sweep.holders, holder->name);
    sweep.is_surveying = true;
    sweep.survey = (struct job){.work = survey, on_surveyed};
    job_start(&queue, &sweep.survey);

    if (sweep.is_deleting)
        return;
    sweep.is_deleting = true;
    sweep.deletion = (struct job){.work = delete_discarded, on_deleted};
    job_start(&queue, &sweep.deletion);
}
