/* Some programs read no variable, only the system's store. Mounting a file over that would make
 * update-ca-certificates fail, and every package that calls it; so where we can, we write to it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proxy/net/link_protocol.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/inside.h"

#define DEBIAN_STORE_FOLDER "/etc/ssl/certs"

static char text[4 * MIB];

/* Which mount a path is on, or -1. Device numbers would not tell on an overlay. */
static long mount_of(const char *path)
{
    char name[64], info[KIB];
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return -1;
    snprintf(name, sizeof name, "/proc/self/fdinfo/%d", fd);
    read_file(name, info, sizeof info);
    close(fd);
    const char *field = strstr(info, "mnt_id:");
    return field ? strtol(field + strlen("mnt_id:"), NULL, 10) : -1;
}

/* A store that is mounted from the host is the host's, which must never come to trust our CA. */
static bool is_the_images(const char *path)
{
    return mount_of(path) == mount_of("/");
}

static void append(const char *path, const char *certificates)
{
    FILE *store = fopen(path, "ae");
    if (!store)
        return;
    fprintf(store, "\n%s", certificates);
    fclose(store);
}

void trust_install(void)
{
    static const char *const stores[] = {DEBIAN_STORE, RED_HAT_STORE, SUSE_STORE,
                                         "/etc/ssl/cert.pem"};
    static char ca[16 * KIB];
    read_file(INSIDE_FOLDER "/" CERTIFICATE_NAME, ca, sizeof ca);

    struct stat status;
    if (lstat(DEBIAN_STORE, &status) != 0 && is_the_images(DEBIAN_STORE_FOLDER))
        append(DEBIAN_STORE, "");

    /* The bundle has the roots for tunnelled hosts too. */
    for (size_t i = 0; i < COUNT(stores); i++) {
        if (!is_the_images(stores[i]))
            continue;
        read_file(stores[i], text, sizeof text);
        if (!strstr(text, ca) && read_file(INSIDE_FOLDER "/" BUNDLE_NAME, text, sizeof text))
            append(stores[i], text);
    }
}

void resolver_install(void)
{
    FILE *settings = is_the_images("/etc") ? fopen("/etc/resolv.conf", "we") : NULL;
    if (!settings)
        return;
    fputs("nameserver " LINK_ADDRESS "\n", settings);
    fclose(settings);
}
