#include "cli/hermes/gateway.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "state/folder.h"

cJSON *gateway_load(const char *home)
{
    AUTO_STRING *path = path_join(home, "gateway_state.json");
    cJSON *gateway = json_load(path);
    int64_t pid = json_number(gateway, "pid");
    if (string_is(json_text(gateway, "gateway_state"), "stopped") ||
        (pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) != 0 && errno == ESRCH))
        json_release(&gateway);
    return gateway;
}

static char *notes_path(void)
{
    return path_join(state_path(STATE_FOLDER), "outdated-gateways.json");
}

/* In a container, each gateway may have the same pid. */
static char *identify(const cJSON *gateway)
{
    return string_format("%" PRId64 " %" PRId64, json_number(gateway, "pid"),
                         json_number(gateway, "start_time"));
}

bool gateway_note_outdated(const char *home, const cJSON *gateway, struct error *error)
{
    if (!json_number(gateway, "pid"))
        return true;

    AUTO_FD lock = state_lock(error);
    AUTO_STRING *path = notes_path();
    AUTO_STRING *identity = identify(gateway);
    AUTO_JSON *notes = json_load(path);
    if (!notes)
        notes = must(cJSON_CreateObject());
    json_add_text(notes, home, identity);
    return lock >= 0 && json_save(path, notes, error);
}

bool gateway_is_outdated(const char *home, const cJSON *gateway)
{
    AUTO_STRING *path = notes_path();
    AUTO_STRING *identity = identify(gateway);
    AUTO_JSON *notes = json_load(path);
    return string_is(json_text(notes, home), identity);
}
