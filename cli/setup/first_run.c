#include "cli/setup/first_run.h"

#include <sodium.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/process.h"
#include "cli/common/daemon.h"
#include "cli/setup/setup.h"
#include "cli/output/terminal.h"
#include "state/folder.h"
#include "config/values.h"

struct config *launch_config(struct error *error)
{
    const char *path = state_path(STATE_CONFIG);
    return file_exists(path) ? config_load(error) : config_parse(NO_BYTES, path, error);
}

/* The daemon is started as `start` would be, so that it inherits none of our arguments. */
bool launch_daemon(bool is_quiet, struct error *error)
{
    if (!file_exists(state_path(STATE_CONFIG)) && !setup_unasked(error))
        return false;

    AUTO_JSON *status = daemon_status(false, error);
    if (!status || json_flag(status, "running"))
        return status;

    AUTO_BUF said = {0};
    struct child start = {NAMES("hermes-egress", "start", "--skip-taken-ports"),
                          .program = platform_own_image()};
    if (!process_collect(&start, &said, error)) {
        struct error cause = *error;
        struct bytes reason = bytes_of(cause.text);
        bytes_skip(&reason, "hermes-egress: ");
        return fail(error, "cannot start the daemon: %.*s", BYTES_ARG(reason));
    }
    if (!is_quiet && !bytes_has(buf_view(&said), "already"))
        say("started the daemon; `hermes-egress stop` stops it");
    return true;
}

bool launch_publish(cJSON *record, const char *spec, struct error *error)
{
    struct port_pair pair, other;
    if (!value_port_pair(spec, &pair, error))
        return false;
    if (json_flag(record, "air_gap"))
        return fail_usage(error, "an air gap has no link, so no port can be published");

    AUTO_WORDS published = {0};
    JSON_EACH (item, json_get(record, "published"))
        if (cJSON_IsString(item) && value_port_pair(item->valuestring, &other, error) &&
            other.host != pair.host)
            WORDS_ADD(&published, item->valuestring);
    words_printf(&published, "%u:%u", pair.host, pair.inside);
    json_add_names(record, "published", words_list(&published));
    return true;
}

bool launch_read_only(const struct config *config, names lists, struct words *out,
                      struct error *error)
{
    AUTO_WORDS listed = {0};
    for (; *lists; lists++)
        if (!string_is(*lists, "none"))
            words_add_split(&listed, bytes_of(*lists));
    return config_name_credentials(config, words_list(&listed), out, error) ||
           fail_in(error, "--only");
}

bool launch_read_expiry(const char *lifetime, millis *out, struct error *error)
{
    if (!value_duration(lifetime, out, error))
        return false;
    if (*out == 0)
        return fail_usage(error, "tokens must live longer than zero; write a duration like 2h");
    *out += clock_wall();
    return true;
}

void hide_arguments(char **argv)
{
    for (; *argv; argv++)
        sodium_memzero(*argv, strlen(*argv));
}
