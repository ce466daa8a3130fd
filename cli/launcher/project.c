#include "cli/launcher/project.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/say.h"
#include "cli/copies/review.h"
#include "cli/output/terminal.h"
#include "sandbox-glue/copy/changes.h"
#include "sandbox-glue/copy/create.h"
#include "sandbox-glue/copy/dotenv_files.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/workspace.h"

void project_recall_copy(struct launch *launch)
{
    strv lasting = strvec_items(&launch->lasting);
    AUTO_COPY *copy = launch->plan.name ? copy_peek(launch->plan.name) : NULL;
    if (copy && !strv_value(lasting, "--copy") && !strv_value(lasting, "--workspace"))
        strvec_printf(&launch->lasting, "--copy=%s", copy->project);
}

static char *unused_name(const char *project)
{
    for (;;) {
        AUTO_STRING *suffix = string_format("%04x", randombytes_uniform(1 << 16));
        AUTO_STRING *name = launch_make_name(NULL, project, suffix);
        if (!copy_exists(name))
            return string_copy(name);
    }
}

/* An image may keep its own programs in a folder at the top, such as /app. */
static bool can_be_at_own_path(const struct plan *plan)
{
    const char *project = plan->project;
    return !path_beneath(project, WORKSPACE) && !path_beneath(project, INSIDE_FOLDER) &&
           !mounts_have_target(&plan->mounts, project) && !path_beneath("/root", project) &&
           (strchr(project + 1, '/') || (project[1] && !(plan->kind->takes & TAKES_IMAGE)));
}

char *project_place(const struct plan *plan)
{
    return plan->synced_path ? path_join(plan->synced_path, SYNC_WORKSPACE)
                             : string_copy(can_be_at_own_path(plan) ? plan->project : WORKSPACE);
}

static bool plan_copy(struct launch *launch, struct error *error)
{
    struct plan *plan = &launch->plan;
    if (!copy_judge_project(plan->project, launch->config, error))
        return false;
    if (!launch->name)
        launch->name = unused_name(plan->project);
    launch->copy = copy_new(launch->name);
    free(plan_add_own_folder(plan, launch->name, SYNC_WORKSPACE, launch->copy->work, WORKSPACE));
    return true;
}

bool project_plan(struct launch *launch, struct error *error)
{
    struct plan *plan = &launch->plan;
    if (plan->has_copy && !plan_copy(launch, error))
        return false;
    AUTO_STRING *place = plan->has_copy || launch->agent ? project_place(plan) : NULL;
    if (place)
        plan->workdir = path_resolve(launch->subfolder ? launch->subfolder : ".", place);
    return true;
}

/* A copy without unapplied work is made anew, so that it has what the project has now. */
static void clear_spent_copies(const struct launch *launch)
{
    AUTO_STRVEC names = {0};
    copy_clear_remains();
    copy_list(launch->plan.project, &names);
    for (strv name = strvec_items(&names); *name; name++) {
        AUTO_COPY *copy = copy_peek(*name);
        if (copy && !copy->is_named)
            changes_remove_if_none(*name);
    }
}

static bool go_on_in_copy(const struct launch *launch, struct error *error)
{
    const struct copy *copy = launch->copy;
    if (!string_is(copy->project, launch->plan.project))
        return fail_usage(error,
                          "%s is a copy of %s; choose another name, or run `hermes-egress discard "
                          "%s`",
                          copy->name, copy->project, copy->name);
    say("going on in the copy %s; later edits in the project%s are not in it until it is "
        "discarded and made anew",
        copy->name,
        flag_given(launch->arguments, "--include") ? ", and what --include names," : "");
    return true;
}

static bool add_included(const char *project, const char *path, struct strvec *out)
{
    AUTO_STRING *real = realpath(path, NULL);
    const char *inner = real ? path_beneath(real, project) : NULL;
    if (!inner || !*inner || path_beneath(inner, ".git"))
        return false;
    strvec_add_once(out, bytes_of(inner));
    return true;
}

/* A flag's path is taken from the project's top, or else from the current folder. One from the
 * project's file need not be there, as in a new clone. */
static bool list_included(const struct launch *launch, struct strvec *out, struct error *error)
{
    const char *project = launch->plan.project;
    AUTO_STRVEC typed = {0};
    run_lasting_values(strvec_items(&launch->lasting), "--include", &typed);
    for (strv each = strvec_items(&typed); *each; each++) {
        AUTO_STRING *from_top = path_resolve(*each, project);
        AUTO_STRING *from_here = path_resolve(*each, NULL);
        if (!add_included(project, file_exists(from_top) ? from_top : from_here, out))
            return fail_usage(error,
                              "--include %s: there is no such file among the project's; "
                              "-v mounts one from elsewhere",
                              *each);
    }
    for (strv each = launch->config->project.include; each && *each; each++) {
        AUTO_STRING *path = path_resolve(*each, project);
        if (file_exists(path) && !add_included(project, path, out))
            say("%s of `include` is left out, as it is not among the project's files", *each);
    }
    return true;
}

static bool open_copy(struct launch *launch, struct error *error)
{
    struct copy *copy = launch->copy;
    AUTO_STRVEC included = {0};
    AUTO_STRVEC notices = {0};
    clear_spent_copies(launch);
    if (!copy_use(copy, error) || !copy_lock(copy, error))
        return false;
    if (copy_exists(copy->name))
        return go_on_in_copy(launch, error);

    string_assign(&copy->project, launch->plan.project);
    string_assign(&copy->agent, launch->agent);
    copy->is_named = launch->plan.name;
    bool is_made = list_included(launch, &included, error) &&
                   copy_create(copy, launch->config, strvec_items(&included), &notices, error);
    say_each(strvec_items(&notices));
    return is_made;
}

bool project_open(struct launch *launch, struct error *error)
{
    struct plan *plan = &launch->plan;
    bool is_open = !launch->copy || open_copy(launch, error);
    if (launch->copy)
        copy_unlock(launch->copy);
    if (plan->project && can_be_at_own_path(plan))
        mounts_mirror(&plan->mounts, WORKSPACE, plan->project);
    return is_open;
}

/* A mount needs a file or a folder to cover, and what we put there for it is no change. */
static bool withhold_mount_points(struct copy *copy, const struct mounts *mounts,
                                  struct error *error)
{
    AUTO_BENEATH work = NO_BENEATH;
    size_t before = copy->withheld.count;
    if (!beneath_open(&work, copy->work, error))
        return false;
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        const char *path = path_beneath(mount->target, WORKSPACE);
        path = path ? path : path_beneath(mount->target, copy->project);
        bool needs_folder = *mount->source != '/' || folder_exists(mount->source);
        struct stat status;
        if (!path || !*path ||
            (beneath_stat(&work, path, &status) ? !S_ISLNK(status.st_mode) : needs_folder))
            continue;
        strvec_add_once(&copy->withheld, bytes_of(path));
        strvec_printf(&copy->acknowledged, "%s %s", store_blob_id(copy, NO_BYTES).hex, path);
    }
    return copy->withheld.count == before || copy_save(copy, error);
}

bool project_furnish(struct launch *launch, strv exposed, struct admitted *admitted,
                     struct error *error)
{
    const struct plan *plan = &launch->plan;
    if (!launch->copy) {
        if (plan->project && git_is_top(plan->project) && launch->sandbox.is_alone)
            STRVEC_ADD(&admitted->notices,
                       "git's config and hooks are read-only here, since git on the host runs what "
                       "they say. Commands such as `git push -u` need --copy in place of "
                       "--workspace");
        return workspace_complete(&plan->mounts, error);
    }

    struct dotenv_grant grant = {plan_is_air_gap(plan) ? NULL : launch->sandbox.name, exposed};
    bool is_written = copy_lock(launch->copy, error) &&
                      withhold_mount_points(launch->copy, &plan->mounts, error) &&
                      dotenv_files_write(launch->copy, grant, &admitted->notices, error);
    copy_unlock(launch->copy);
    return is_written;
}

void project_close(struct launch *launch)
{
    bool was_used = launch->copy && launch->copy->use_lock >= 0;
    copy_release(&launch->copy);
    if (!was_used)
        return;
    foreground_end();
    if (copy_exists(launch->name))
        review_after_command(launch->name);
    else
        copy_clear_remains();
}
