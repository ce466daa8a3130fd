/* Prints the image's /etc/passwd, a NUL, and its /etc/group, each with a line for an id that it
 * lacks. */
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "sandbox-glue/helper/helper.h"

/* In both files the id is the third field. */
static bool print_file(const char *path, const char *id)
{
    static char text[MIB];
    bool has_id = false;
    for (struct bytes rest = bytes_at(text, read_file(path, text, sizeof text)); rest.len;) {
        struct bytes line = bytes_take(&rest, strcspn(rest.ptr, "\n")), fields = line;
        bytes_take(&rest, 1);
        printf("%.*s\n", BYTES_ARG(line));
        for (int i = 0; i < 2; i++)
            bytes_take(&fields, strcspn(fields.ptr, ":") + 1);
        has_id |= bytes_skip(&fields, id) && bytes_starts(fields, ":");
    }
    return has_id;
}

int print_accounts(char **argv)
{
    const char *user = argv[0], *group = argv[1];
    if (!print_file("/etc/passwd", user))
        printf("sandbox:x:%s:%s::/root:/bin/sh\n", user, group);
    putchar('\0');
    if (!print_file("/etc/group", group))
        printf("sandbox:x:%s:\n", group);
    return fflush(stdout) != 0;
}
