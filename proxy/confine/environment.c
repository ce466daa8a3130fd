#include <unistd.h>

#include "proxy/confine/confinement.h"

void confinement_environment(struct strvec *out)
{
    strv prefixes = STRV("LD_", "OPENSSL_", "ASAN_", "UBSAN_", "LSAN_", "GCOV_", "TZ=");
    for (char **entry = environ; *entry; entry++)
        for (strv prefix = prefixes; *prefix; prefix++)
            if (bytes_starts(bytes_of(*entry), *prefix))
                STRVEC_ADD(out, *entry);
}
