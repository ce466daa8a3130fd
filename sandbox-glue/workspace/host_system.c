#include "sandbox-glue/workspace/host_system.h"

#include <fcntl.h>
#include <glob.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "state/folder.h"

#define PACKAGE_LIST "/var/lib/dpkg/status"
#define CACHE_PREFIX "etc-"
#define CACHE_LIFE   DAYS(30)

static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib*",
    "/etc/alternatives",
    "/etc/ld.so.*",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/os-release",
    "/etc/debian_version",
    "/etc/protocols",
    "/etc/services",
    "/etc/mime.types",
    "/etc/terminfo",
    "/etc/inputrc",
    "/etc/fonts",
    "/etc/python3*",
    "/etc/java*",
    "/etc/chromium.d",
    "/etc/ssl/openssl.cnf",
    "/etc/crypto-policies",
    "/etc/shells",
    "/etc/papersize",
    "/etc/php",
    "/etc/R",
    "/etc/texmf",
    "/etc/xml",
    "/etc/sgml",
};

void host_system_list(struct strvec *out)
{
    for (size_t i = 0; i < COUNT(system_paths); i++) {
        glob_t found = {0};
        if (glob(system_paths[i], 0, NULL, &found) == 0)
            strvec_add_all(out, (strv)found.gl_pathv);
        globfree(&found);
    }
}

/* The sandbox has its own files at these, or we mount something in them, or it has no use for them.
 */
static bool is_taken(strv shown, struct bytes name)
{
    AUTO_STRING *path = string_format("/etc/%.*s", BYTES_ARG(name));
    return strv_has(shown, bytes_of(path)) ||
           strv_has(STRV("ssl", "pki", "opt", "chromium", "passwd", "group", "hosts",
                         "nsswitch.conf", "resolv.conf", "ssh"),
                    name);
}

static bool is_as_installed(struct bytes contents, struct bytes digest)
{
    unsigned char md5[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    AUTO_BUF hex = {0};
    if (EVP_Digest(contents.ptr, contents.len, md5, &size, EVP_md5(), NULL))
        hex_encode(bytes_at(md5, size), &hex);
    return size && bytes_equal(buf_view(&hex), digest);
}

/* Each of a package's settings has a line with its path and its digest (deb-conffiles(5)). */
static bool fill_cache(const char *folder)
{
    AUTO_BUF packages = {0};
    AUTO_BENEATH cache = NO_BENEATH;
    struct error error;
    if (!file_read(PACKAGE_LIST, 64 * MIB, &packages, &error) ||
        !beneath_open(&cache, folder, &error))
        return false;

    for (struct bytes rest = buf_view(&packages); rest.len;) {
        struct bytes line = bytes_cut(&rest, '\n');
        if (!bytes_skip(&line, " /etc/") || bytes_has(line, ".."))
            continue;
        AUTO_STRING *name = bytes_copy(bytes_cut(&line, ' '));
        AUTO_STRING *path = path_join("/etc", name);
        AUTO_BUF file = {.care = BUF_WIPED};
        struct stat status;
        if (stat(path, &status) == 0 && status.st_mode & S_IROTH &&
            regular_file_read(path, MIB, &file) &&
            is_as_installed(buf_view(&file), bytes_cut(&line, ' ')) &&
            !beneath_write(&cache, name, buf_view(&file), status.st_mode & 0755))
            return false;
    }
    return true;
}

static void remove_unused_caches(void)
{
    AUTO_STRVEC all = {0};
    struct stat status;
    folder_list(state_path(STATE_IMAGES), &all);
    for (strv path = strvec_items(&all); *path; path++)
        if (bytes_starts(bytes_of(path_name(*path)), CACHE_PREFIX) && stat(*path, &status) == 0 &&
            SECONDS(status.st_mtime) < clock_wall() - CACHE_LIFE)
            folder_remove(*path);
}

/* Another launcher may be making it at the same time, and then either one will do. */
static void make_cache(const char *folder)
{
    AUTO_STRING *draft = string_format("%s.XXXXXX", folder);
    struct error error;
    remove_unused_caches();
    if (folder_make(state_path(STATE_IMAGES), 0700, &error) && mkdtemp(draft) &&
        (!fill_cache(draft) || rename(draft, folder) != 0))
        folder_remove(draft);
}

char *host_system_default_settings(struct strvec *names)
{
    uint64_t stamp = file_stamp(PACKAGE_LIST);
    AUTO_STRING *folder = string_format("%s/" CACHE_PREFIX "%llx", state_path(STATE_IMAGES),
                                        (unsigned long long)stamp);
    if (stamp && !folder_exists(folder))
        make_cache(folder);
    if (utimensat(AT_FDCWD, folder, NULL, 0) != 0)
        return NULL;

    AUTO_STRVEC shown = {0};
    AUTO_STRVEC paths = {0};
    host_system_list(&shown);
    folder_list(folder, &paths);
    for (strv path = strvec_items(&paths); *path; path++)
        if (!is_taken(strvec_items(&shown), bytes_of(path_name(*path))))
            STRVEC_ADD(names, path_name(*path));
    return string_copy(folder);
}
