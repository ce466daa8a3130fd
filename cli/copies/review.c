#include "cli/copies/review.h"

#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/say.h"
#include "cli/copies/report.h"
#include "cli/output/terminal.h"
#include "sandbox-glue/copy/apply.h"
#include "sandbox-glue/copy/branch.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/store/store.h"

enum { MOST_ROWS = 20 };

/* Those of the nearest folder, from ours upwards, that has any. */
static void list_nearest(const char *folder, struct strvec *names)
{
    AUTO_STRING *parent = path_folder(folder);
    copy_list(folder, names);
    if (!names->count && !string_is(parent, folder))
        list_nearest(parent, names);
}

static bool has_unapplied(const char *name)
{
    struct error unreadable;
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = copy_open(name, &unreadable);
    return !copy || !changes_find(copy, &changes, &unreadable) || changes.has_unapplied;
}

struct copy *review_choose(const char *name, struct error *error)
{
    if (name && !holder_name_is_valid(bytes_of(name))) {
        error_set(error, true, "that is no copy's name; `hermes-egress sandbox ls` lists them");
        return NULL;
    }
    if (name)
        return copy_open(name, error);

    AUTO_STRING *here = realpath(".", NULL);
    AUTO_STRVEC names = {0};
    AUTO_STRVEC changed = {0};
    AUTO_BUF list = {0};
    list_nearest(here ? here : "/", &names);
    for (size_t i = 0; names.count > 1 && i < names.count; i++)
        if (has_unapplied(names.items[i]))
            STRVEC_ADD(&changed, names.items[i]);
    if (names.count == 1 || changed.count == 1)
        return copy_open(changed.count ? changed.items[0] : names.items[0], error);

    strv_join(strvec_items(&names), ", ", &list);
    if (names.count)
        error_set(error, true, "this project has several copies; name one of %s",
                  buf_string(&list));
    else
        error_set(error, false,
                  "this project has no copy. One without changes is removed by itself; "
                  "`hermes-egress sandbox ls` lists those of other projects");
    return NULL;
}

static bool fail_in_conflict(const struct copy *copy, strv conflicts, struct error *error)
{
    for (; *conflicts; conflicts++)
        say("conflict: %s", *conflicts);
    return fail(error,
                "nothing is applied, since those files changed in the project too. Undo that, or "
                "run `hermes-egress apply %s --branch NAME` and merge with git",
                copy->name);
}

/* What `apply` cannot bring keeps the copy. */
static void conclude_apply(const struct copy *copy, const struct changes *changes, bool was_idle)
{
    const struct commits *commits = &changes->commits;
    struct error error;
    if (commits->count)
        printf("The commits are not in the project. Until the next run here, `hermes-egress apply "
               "%s --branch NAME` brings them.\n",
               copy->name);
    if (commits->elsewhere || commits->why_unread || changes->held_back.count)
        printf("What was not applied stays in %s until `hermes-egress discard %s`.\n", copy->work,
               copy->name);
    else if (!commits->count && !copy->is_named && was_idle && !copy_remove(copy, &error))
        say("%s", error.text);
}

static bool apply_to_working_tree(struct copy *copy, struct error *error)
{
    AUTO_STRVEC conflicts = {0};
    AUTO_CHANGES changes = {0};
    bool was_pending = copy->pending_to, was_idle = !copy_is_in_use(copy);
    if (!apply_finish_pending(copy, &conflicts, error) || !changes_find(copy, &changes, error) ||
        (!conflicts.count && !apply_changes(copy, &changes, &conflicts, error)))
        return false;
    if (conflicts.count)
        return fail_in_conflict(copy, strvec_items(&conflicts), error);

    size_t count = changes.files.count;
    report_warnings(&changes, true);
    if (was_pending)
        puts("Finished the `apply` that was interrupted.");
    if (count)
        printf("Applied the changes to %zu file%s.\n", count, count == 1 ? "" : "s");
    else if (!was_pending)
        puts("There is nothing to apply.");
    conclude_apply(copy, &changes, was_idle);
    return true;
}

static bool apply_to_branch(struct copy *copy, const char *branch, struct error *error)
{
    AUTO_STRVEC notices = {0};
    AUTO_CHANGES changes = {0};
    if (!changes_find(copy, &changes, error) ||
        !branch_apply(copy, &changes, branch, &notices, error))
        return false;
    report_warnings(&changes, true);
    say_each(strvec_items(&notices));
    printf("The branch %s has the work. The copy stays until `hermes-egress discard %s`.\n", branch,
           copy->name);
    return true;
}

bool review_apply(struct copy *copy, const char *branch, struct error *error)
{
    if (!folder_exists(copy->project))
        return fail(error,
                    "the project is no longer at %s; put it back, or a link to it. The work stays "
                    "in %s",
                    copy->project, copy->work);
    return branch ? apply_to_branch(copy, branch, error) : apply_to_working_tree(copy, error);
}

bool review_discard(const struct copy *copy, struct error *error)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(copy->name);
    if (spec->is_durable)
        return fail(error,
                    "the sandbox %s has this copy mounted; `hermes-egress sandbox rm --purge %s` "
                    "removes both",
                    copy->name, copy->name);
    if (!copy_remove(copy, error))
        return false;
    printf("The copy %s is discarded.\n", copy->name);
    return true;
}

static void say_kept(const char *name)
{
    say("the work is kept in the copy. Next: `hermes-egress diff %s`, `hermes-egress apply %s` or "
        "`hermes-egress discard %s`",
        name, name, name);
}

/* The copy is not locked while we wait, so each answer looks at it anew. True once it is settled.
 */
static bool act_on(const char *name, struct bytes answer)
{
    struct error error;
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = copy_open(name, &error);
    bool is_done = false, is_sound = copy;
    if (copy && (bytes_is_nocase(answer, "a") || bytes_is_nocase(answer, "apply")))
        is_sound = is_done = review_apply(copy, NULL, &error);
    else if (copy && bytes_is_nocase(answer, "discard"))
        is_sound = is_done = review_discard(copy, &error);
    else if (copy && (bytes_is_nocase(answer, "d") || bytes_is_nocase(answer, "diff")))
        is_sound = changes_find(copy, &changes, &error) && report_patch(copy, &changes, &error);
    if (!is_sound)
        say("%s", error.text);
    return is_done || !copy;
}

/* What is waiting in the terminal is dropped first. The user typed it for the sandbox, or the
 * sandbox made the terminal send it, as the reply to a query. */
static void ask_until_settled(const char *name)
{
    for (;;) {
        AUTO_BUF answer = {0};
        struct error ended;
        tcflush(STDIN_FILENO, TCIFLUSH);
        if (!ask("[a]pply, show the [d]iff, [k]eep for later, or discard? [k] ", &answer, &ended) ||
            buf_len(&answer) == 0 || bytes_is_nocase(buf_view(&answer), "k") ||
            bytes_is_nocase(buf_view(&answer), "keep")) {
            say_kept(name);
            return;
        }
        if (act_on(name, buf_view(&answer)))
            return;
    }
}

/* Without a terminal, standard output is the command's alone. */
static bool show_outcome(const char *name, bool *has_work, struct error *error)
{
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = copy_exists(name) ? copy_open(name, error) : NULL;
    bool was_idle = copy && !copy_is_in_use(copy);
    if (!copy || !changes_find(copy, &changes, error))
        return !copy_exists(name);
    if (!(*has_work = changes.has_unapplied))
        return copy->is_named || !was_idle || copy_remove(copy, error);

    AUTO_STRING *summary = report_summary(&changes);
    if (!terminal_is_interactive())
        say("%s: %s", name, summary);
    else if (!report_files(copy, &changes, MOST_ROWS, error))
        return false;
    report_warnings(&changes, false);
    return true;
}

void review_after_command(const char *name)
{
    struct error error;
    bool has_work = false;
    if (!show_outcome(name, &has_work, &error)) {
        say("%s", error.text);
        say_kept(name);
    } else if (has_work && terminal_is_interactive()) {
        ask_until_settled(name);
    } else if (has_work) {
        say_kept(name);
    }
}
