#include "sandbox-glue/link/helper_path.h"

#include "base/file.h"
#include "base/platform.h"
#include "base/strvec.h"

char *helper_find(struct error *error)
{
    AUTO_STRING *program = platform_own_path();
    AUTO_STRING *folder = path_folder(program ? program : ".");
    for (strv place = STRV(".", "../libexec/hermes-egress"); *place; place++) {
        char *path = string_format("%s/%s/hermes-egress-helper", folder, *place);
        if (file_exists(path))
            return path;
        release_string(&path);
    }
    error_set(error, false,
              "hermes-egress-helper is neither in %s nor in ../libexec/hermes-egress "
              "from there; install again with `make install`",
              folder);
    return NULL;
}
