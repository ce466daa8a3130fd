#include "sandbox-glue/link/helper_path.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/platform.h"

#define HELPER "hermes-egress-helper"

const char *const helper_machines[] = {"x86_64", "aarch64", NULL};

char *installed_file_find(const char *name, struct error *error)
{
    AUTO_STRING *program = platform_own_path();
    if (!program) {
        error_set(error, false,
                  "hermes-egress is no longer where it was started from; install again with `make "
                  "install`");
        return NULL;
    }
    AUTO_STRING *folder = path_folder(program);
    for (strv place = STRV(".", "../libexec/hermes-egress"); *place; place++) {
        char *path = string_format("%s/%s/%s", folder, *place, name);
        if (file_exists(path))
            return path;
        release_string(&path);
    }
    error_set(error, false,
              "%s is neither in %s nor in ../libexec/hermes-egress from there; install again with "
              "`make install`",
              name, folder);
    return NULL;
}

static struct bytes usual_name(struct bytes machine)
{
    return bytes_is(machine, "amd64")   ? BYTES("x86_64")
           : bytes_is(machine, "arm64") ? BYTES("aarch64")
                                        : machine;
}

static const char *own_machine(void)
{
    static struct utsname own;
    return uname(&own) == 0 ? usual_name(bytes_of(own.machine)).ptr : "unknown";
}

/* The one without a suffix is built with the program, where that is for Linux. */
char *helper_find(const char *machine, struct error *error)
{
    bool is_own = !machine || string_is(machine, own_machine());
    AUTO_STRING *name = string_format(HELPER "-%s", is_own ? own_machine() : machine);
    char *path = is_own ? installed_file_find(HELPER, error) : NULL;
    return path ? path : installed_file_find(name, error);
}

const char *helper_machine(struct bytes named, struct error *error)
{
    named = usual_name(named);
    if (named.len == 0 || bytes_is(named, own_machine()))
        return own_machine();

    strv machine = helper_machines;
    while (*machine && !bytes_is(named, *machine))
        machine++;
    AUTO_STRING *path = *machine ? helper_find(*machine, error) : NULL;
    if (path)
        return *machine;
    error_set(error, false, "the far side is %.*s, and %s", BYTES_ARG(bytes_first(named, 40)),
              *machine
                  ? "our helper is not installed for it; run `make helpers install`"
                  : "our helper runs only on x86_64 and aarch64 Linux, and on this machine's kind");
    return NULL;
}
