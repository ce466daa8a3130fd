#include "sandbox-glue/launch/injected_files.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/platform.h"
#include "ca/stores.h"
#include "proxy/net/link_protocol.h"
#include "sandbox-glue/link/helper_path.h"
#include "sandbox-glue/link/inside.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "state/sandbox_spec.h"
#include "tokens/kinds/google_stand_in.h"

#define LARGEST_FILE       (32 * MIB)
#define END_OF_CERTIFICATE "-----END CERTIFICATE-----\n"

const char *const injected_file_names[] = {
    BUNDLE_NAME, CERTIFICATE_NAME, JAVA_STORE_NAME, RESOLVER_NAME, ACCOUNT_NAME, GIT_CONFIG_NAME,
    NULL,
};

/* No container is running on these at present, so they need not change atomically. */
static bool place(const char *sandbox, const char *name, struct bytes data, mode_t mode,
                  struct error *error)
{
    AUTO_STRING *path = sandbox_link_path(sandbox, name);
    unlink(path);
    return file_create(path, data, mode, error);
}

/* The daemon's bundle starts with its CA, whose place the sandbox's own takes. */
static bool read_trust(const char *sandbox, struct buf *ca, struct buf *bundle, struct error *error)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    AUTO_STRING *own = sandbox_path(sandbox, SANDBOX_CA_NAME);
    AUTO_BUF shared = {0};
    if (!file_read(spec->has_own_ca && !spec->is_air_gap ? own : state_path(STATE_CA_CERTIFICATE),
                   MIB, ca, error) ||
        !file_read(state_path(STATE_BUNDLE), LARGEST_FILE, &shared, error))
        return false;

    struct bytes roots = buf_view(&shared);
    bytes_take(&roots, bytes_find(roots, BYTES(END_OF_CERTIFICATE)));
    bytes_skip(&roots, END_OF_CERTIFICATE);
    buf_add(bundle, buf_view(ca));
    buf_add(bundle, roots);
    return true;
}

bool injected_bundle_write(const char *sandbox, struct error *error)
{
    AUTO_BUF bundle = {0};
    AUTO_BUF ca = {0};
    return read_trust(sandbox, &ca, &bundle, error) &&
           place(sandbox, BUNDLE_NAME, buf_view(&bundle), 0644, error);
}

/* Sandboxes have it read-only, so they can share one file, and with it their memory for it. */
static bool place_helper(const char *sandbox, struct bytes program, struct error *error)
{
    AUTO_STRING *path = sandbox_link_path(sandbox, HELPER_NAME);
    AUTO_STRING *shared = path_join(state_path(STATE_IMAGES), HELPER_NAME);
    AUTO_BUF present = {0};
    struct error absent;
    unlink(path);
    if (link(shared, path) == 0 && file_read(path, LARGEST_FILE, &present, &absent) &&
        bytes_equal(buf_view(&present), program))
        return true;
    if (!place(sandbox, HELPER_NAME, program, 0755, error) ||
        !folder_make(state_path(STATE_IMAGES), 0700, error))
        return false;
    unlink(shared);
    return link(path, shared) == 0 || file_exists(path);
}

/* They are copies, so that SELinux labels go on our own files alone. */
bool injected_files_write(const char *sandbox, struct error *error)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    AUTO_STRING *helper_path = helper_find(spec->machine, error);
    AUTO_BUF helper = {0};
    AUTO_BUF bundle = {0};
    AUTO_BUF ca = {0};
    AUTO_BUF java = {0};
    AUTO_BUF chromium = {0};
    if (!helper_path || !file_read(helper_path, LARGEST_FILE, &helper, error) ||
        !read_trust(sandbox, &ca, &bundle, error))
        return false;
    store_for_java(buf_view(&bundle), &java);
    store_for_chromium(buf_view(&ca), &chromium);

    return place_helper(sandbox, buf_view(&helper), error) &&
           place(sandbox, BUNDLE_NAME, buf_view(&bundle), 0644, error) &&
           place(sandbox, CERTIFICATE_NAME, buf_view(&ca), 0644, error) &&
           place(sandbox, JAVA_STORE_NAME, buf_view(&java), 0644, error) &&
           place(sandbox, BROWSER_POLICY_NAME, buf_view(&chromium), 0644, error) &&
           place(sandbox, RESOLVER_NAME, BYTES("nameserver " LINK_ADDRESS "\n"), 0644, error);
}

static bool is_under_mount(const struct mounts *mounts, const char *path)
{
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (path_beneath(path, mount->target))
            return true;
    return false;
}

/* Inside a mount of the user's, it would be put on the host, or fail to. */
static void add(const char *sandbox, const char *name, strv targets, const struct mounts *others,
                struct mounts *out)
{
    AUTO_STRING *path = sandbox_link_path(sandbox, name);
    for (; *targets; targets++)
        if (!others || !is_under_mount(others, *targets))
            mounts_add(out, path, *targets, true);
}

static void list_trust(const char *sandbox, const struct injection *how, struct mounts *out)
{
    add(sandbox, CERTIFICATE_NAME,
        STRV("/etc/ssl/certs/hermes-egress-ca.crt",
             how->keeps_usr ? NULL : "/usr/local/share/ca-certificates/hermes-egress.crt",
             "/etc/pki/ca-trust/source/anchors/hermes-egress.crt"),
        how->others, out);
    add(sandbox, BROWSER_POLICY_NAME,
        STRV("/etc/chromium/policies/managed/hermes-egress.json",
             "/etc/opt/chrome/policies/managed/hermes-egress.json",
             "/etc/opt/chrome_for_testing/policies/managed/hermes-egress.json"),
        how->others, out);
    if (how->covers_stores)
        add(sandbox, BUNDLE_NAME, STRV(DEBIAN_STORE, RED_HAT_STORE, SUSE_STORE), how->others, out);
}

void injected_files_list(const char *sandbox, const struct injection *how, struct mounts *out)
{
    add(sandbox, NULL, STRV(INSIDE_FOLDER), NULL, out);
    if (how->is_air_gap)
        return;
    add(sandbox, RESOLVER_NAME, STRV("/etc/resolv.conf"), NULL, out);
    list_trust(sandbox, how, out);
}

/* The ustar format of POSIX's pax. */
struct tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char kind, link[100], magic[6], version[2], unused[247];
};

static void pack(const char *target, struct bytes data, unsigned mode, struct buf *out)
{
    static const struct tar_header zeroes;
    struct tar_header header = {.kind = '0', .magic = "ustar", .version = {'0', '0'}};
    unsigned checksum = 0;
    snprintf(header.name, sizeof header.name, "%s", target + 1);
    snprintf(header.mode, sizeof header.mode, "%07o", mode & 0777);
    snprintf(header.size, sizeof header.size, "%011o", (unsigned)data.len);
    snprintf(header.time, sizeof header.time, "%011o", (unsigned)(clock_wall() / 1000));
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        checksum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", checksum & 0777777);

    buf_add(out, bytes_at(&header, sizeof header));
    buf_add(out, data);
    buf_add(out, bytes_at(&zeroes, -data.len % sizeof zeroes));
}

bool injected_files_pack(const char *sandbox, const struct injection *how, struct buf *out,
                         struct error *error)
{
    AUTO_MOUNTS files = {0};
    add(sandbox, HELPER_NAME, STRV(INSIDE_HELPER), NULL, &files);
    for (strv name = injected_file_names; *name; name++) {
        AUTO_STRING *target = path_join(INSIDE_FOLDER, *name);
        add(sandbox, *name, STRV(target), NULL, &files);
    }
    if (!how->is_air_gap)
        list_trust(sandbox, how, &files);

    LIST_EACH (struct mount, file, &files.all, node) {
        AUTO_BUF data = {0};
        if (!file_read_optional(file->source, LARGEST_FILE, &data, error))
            return false;
        if (buf_len(&data))
            pack(file->target, buf_view(&data),
                 string_is(file->target, INSIDE_HELPER) ? 0755 : 0644, out);
    }
    memset(buf_reserve(out, 2 * sizeof(struct tar_header)), 0, 2 * sizeof(struct tar_header));
    buf_commit(out, 2 * sizeof(struct tar_header));
    return true;
}
