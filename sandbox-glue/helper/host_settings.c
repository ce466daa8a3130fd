/* A TERM or a LANG that this system has no files for would break more programs than it serves. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"

static bool exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0;
}

static bool knows_terminal(const char *type)
{
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%c/%s", *type, type);
    return exists("/etc/terminfo", name) || exists("/lib/terminfo", name) ||
           exists("/usr/share/terminfo", name);
}

/* With no terminfo at all, programs go by the name. */
static void adopt_terminal(const char *type)
{
    bool stays = knows_terminal(type) || !knows_terminal("xterm");
    setenv("TERM", stays ? type : knows_terminal("xterm-256color") ? "xterm-256color" : "xterm", 1);
}

/* glibc spells UTF-8 as utf8, and lists the names near the start of its archive. musl takes any. */
static bool knows_language(const char *language)
{
    static char start[128 * KIB];
    char name[NAME_MAX];
    const char *set = strstr(language, ".UTF-8");
    snprintf(name, sizeof name, "%.*s%s", (int)(set ? (size_t)(set - language) : strlen(language)),
             language, set ? ".utf8" : "");
    size_t size = read_file("/usr/lib/locale/locale-archive", start, sizeof start);
    return exists("/usr/lib/locale", language) || exists("/usr/lib/locale", name) ||
           memmem(start, size, name, strlen(name) + 1) || exists("/etc", "alpine-release");
}

static void adopt_language(const char *language)
{
    if (knows_language(language))
        setenv("LANG", language, 1);
    else if (strcasestr(language, ".utf") && knows_language("C.UTF-8"))
        setenv("LANG", "C.UTF-8", 0);
}

static void adopt_zone(const char *zone)
{
    const char *rule = getenv(OFFERED_ZONE_RULE);
    setenv("TZ", !rule || exists("/usr/share/zoneinfo", zone) ? zone : rule, 1);
}

void host_settings_adopt(void)
{
    static const struct {
        const char *variable;
        void (*adopt)(const char *value);
    } settings[] = {
        {OFFERED_TERMINAL, adopt_terminal},
        {OFFERED_LANGUAGE, adopt_language},
        {OFFERED_ZONE, adopt_zone},
    };
    for (size_t i = 0; i < COUNT(settings); i++) {
        const char *value = getenv(settings[i].variable);
        if (value)
            settings[i].adopt(value);
        unsetenv(settings[i].variable);
    }
    unsetenv(OFFERED_ZONE_RULE);
}
