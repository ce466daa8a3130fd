#include "cli/output/notify.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/say.h"

static bool notify_desktop(const char *text)
{
    AUTO_CAPTURE capture = {SECONDS(2), .most_output = KIB};
    struct error absent;
    struct child child = {STRV("notify-send", "--", "hermes-egress", text), .own_group = true};
    return getenv("DBUS_SESSION_BUS_ADDRESS") && capture_run(&child, &capture, &absent);
}

void notify(const char *text)
{
    AUTO_BUF safe = {0};
    for (const char *c = text; *c; c++)
        buf_add_byte(&safe, is_visible(*c) && !is_one_of(*c, "<&\\") ? *c : ' ');

    AUTO_STRING *sequences = string_format("\033]9;hermes-egress: %s\033\\\033]2;%s\033\\\a",
                                           buf_string(&safe), buf_string(&safe));
    if (isatty(STDERR_FILENO))
        fd_write(STDERR_FILENO, bytes_of(sequences));
    else
        say("%s", text);
    notify_desktop(buf_string(&safe));
}
