/* No confinement: all of its parts are Linux's. */
#include "proxy/confine/confinement.h"

#define NEEDS "it needs Linux, and a build for it"

const struct confinement_part_name confinement_parts[] = {
    {CONFINED_PRIVILEGES, "no_new_privileges", NEEDS},
    {CONFINED_CALLS, "seccomp", NEEDS},
    {CONFINED_FILES, "landlock", NEEDS},
};

unsigned confinement_enter(UNUSED enum confined_role role)
{
    return 0;
}
