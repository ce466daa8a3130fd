#include "sandbox-glue/launch/host_settings.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "config/catalogue.h"
#include "sandbox-glue/link/inside.h"
#include "sandbox-glue/workspace/git.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "state/sandbox_folder.h"

#define ZONE_FOLDER "/zoneinfo/"

static bool is_setting_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "-+_.,:/@<>");
}

static void offer(struct strvec *variables, const char *name, const char *offered_as,
                  struct bytes value)
{
    if (value.len && bytes_all(value, is_setting_byte) && !text_has_key(value) &&
        !strv_value(strvec_items(variables), name))
        strvec_set(variables, bytes_of(offered_as), value);
}

/* A zone's file ends with its present rule, on a line of its own (RFC 8536 §3.3). */
static struct bytes rule_in(struct bytes file)
{
    struct bytes rule = NO_BYTES;
    while (file.len)
        rule = bytes_cut(&file, '\n');
    return rule;
}

static void offer_zone(struct strvec *variables)
{
    struct bytes zone = bytes_of(getenv("TZ"));
    bytes_skip(&zone, ":");
    AUTO_STRING *named =
        path_resolve(zone.len ? zone.ptr : "/etc/localtime", "/usr/share" ZONE_FOLDER);
    AUTO_STRING *path = realpath(named, NULL);
    AUTO_BUF file = {0};
    struct bytes rule =
        path && regular_file_read(path, MIB, &file) ? rule_in(buf_view(&file)) : NO_BYTES;
    if (!zone.len && bytes_is(rule, "UTC0"))
        return;

    if (!zone.len || bytes_starts(zone, "/"))
        zone = path && strstr(path, ZONE_FOLDER)
                   ? bytes_of(strstr(path, ZONE_FOLDER) + strlen(ZONE_FOLDER))
                   : rule;
    offer(variables, "TZ", OFFERED_ZONE, zone);
    offer(variables, "TZ", OFFERED_ZONE_RULE, rule);
}

/* As the system's settings, so that whatever is set inside still wins. */
static bool offer_git_identity(const char *sandbox, const char *project, struct strvec *variables,
                               struct error *error)
{
    AUTO_STRING *path = sandbox_link_path(sandbox, GIT_CONFIG_NAME);
    AUTO_BUF config = {0};
    git_write_identity(project ? project : "/", &config);
    if (buf_len(&config) == 0)
        return true;
    git_write_setting(BYTES("include.path"), BYTES("/etc/gitconfig"), &config);
    offer(variables, "GIT_CONFIG_SYSTEM", "GIT_CONFIG_SYSTEM",
          BYTES(INSIDE_FOLDER "/" GIT_CONFIG_NAME));
    unlink(path);
    return file_create(path, buf_view(&config), 0644, error) || file_exists(path);
}

bool host_settings_offer(const char *sandbox, const char *project, struct strvec *variables,
                         struct error *error)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
        offer(variables, "TERM", OFFERED_TERMINAL,
              bytes_of(getenv("TERM") ? getenv("TERM") : "xterm"));
        offer(variables, "COLORTERM", "COLORTERM", bytes_of(getenv("COLORTERM")));
    }
    offer(variables, "LANG", OFFERED_LANGUAGE,
          bytes_of(bytes_of(getenv("LC_ALL")).len ? getenv("LC_ALL") : getenv("LANG")));
    offer_zone(variables);
    return offer_git_identity(sandbox, project, variables, error);
}
