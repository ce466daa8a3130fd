#include "cli/common/daemon.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "base/say.h"
#include "cli/output/terminal.h"
#include "proxy/ipc/control.h"
#include "proxy/ipc/status.h"
#include "state/daemon_lock.h"
#include "state/folder.h"

bool daemon_is_outdated(void)
{
    struct error unreachable;
    AUTO_JSON *status = daemon_status(false, &unreachable);
    return json_flag(status, "running") && !daemon_speaks(status, CONTROL_PROTOCOL);
}

bool daemon_reload(bool is_for_edit, struct error *error)
{
    struct buf request = {0};
    AUTO_BUF reply = {0};
    AUTO_STRVEC warnings = {0};
    wire_put_number(&request, is_for_edit);
    if (!control_call(CONTROL_RELOAD, &request, &reply, error))
        return false;
    wire_strvec(&(struct wire){buf_view(&reply), false}, &warnings);
    say_each(strvec_items(&warnings));
    return true;
}

bool daemon_apply_tokens(struct error *error)
{
    return control_call(CONTROL_RELOAD_TOKENS, NULL, NULL, error) || error->number == ESRCH ||
           fail_in(error, "the change is saved, but may not be in force yet");
}

void daemon_name_sandboxes(const char *heading)
{
    struct error error;
    AUTO_JSON *status = daemon_status(false, &error);
    const cJSON *sandboxes = json_get(status, "sandboxes");
    if (json_first(sandboxes))
        puts(heading);
    JSON_EACH (sandbox, sandboxes)
        printf("  %s\n", json_text(sandbox, "name"));
}

static bool await_end_of(pid_t pid, millis patience)
{
    for (millis deadline = clock_steady() + patience; pid && daemon_lock_holder() == pid;
         clock_sleep(5))
        if (clock_steady() > deadline)
            return false;
    return true;
}

/* A request waits for a daemon that is stopping, and is answered only by another one. */
static bool await_exit(void)
{
    struct error error;
    return control_call(CONTROL_STATUS, NULL, NULL, &error) || error.number == ESRCH;
}

bool daemon_stop(struct error *error)
{
    if (control_call(CONTROL_STOP, NULL, NULL, error) ? await_exit() : error->number == ESRCH)
        return true;

    pid_t pid = daemon_lock_holder();
    if (pid > 0 && kill(pid, SIGTERM) == 0 && await_end_of(pid, SECONDS(10)))
        return true;
    say("the daemon does not stop, and is killed");
    if (pid > 0)
        kill(pid, SIGKILL);
    return await_end_of(pid, SECONDS(5)) || fail(error, "the daemon cannot be stopped from here");
}

bool daemon_apply(struct config_edit *edit, struct error *error)
{
    if (!config_edit_save(edit, error))
        return false;
    config_edit_unlock(edit);
    if (daemon_reload(true, error) || error->number == ESRCH)
        return true;

    struct error undo_error;
    if (!config_edit_undo(edit, &undo_error))
        return fail_in(error, "the edit is saved but not in force (%s)", undo_error.text);
    if (daemon_is_outdated())
        return fail(error, "nothing was changed, as the running daemon is from an earlier release "
                           "and rejected the result. Run `hermes-egress restart`, and try again");
    return fail_in(error, "nothing was changed, as the daemon rejected the result");
}

static bool need(int protocol, const char *lack, struct error *error)
{
    AUTO_JSON *status = daemon_status(false, error);
    return status && (!json_flag(status, "running") || daemon_speaks(status, protocol) ||
                      fail(error,
                           "the running daemon is an older release, which %s; run "
                           "`hermes-egress restart`",
                           lack));
}

bool daemon_need_budgets(struct error *error)
{
    return need(PROTOCOL_WITH_BUDGETS, "keeps no budget", error);
}

bool daemon_need_questions(struct error *error)
{
    return need(PROTOCOL_WITH_QUESTIONS, "cannot ask, and keeps no rules for a project", error);
}
