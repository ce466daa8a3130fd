/* Which mounts are refused. */
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "sandbox-glue/workspace/key_search.h"
#include "sandbox-glue/workspace/mounts.h"
#include "sandbox-glue/workspace/sensitive.h"

static bool refuse_mount(const char *source, const char *verb, const char *path, const char *what,
                         const char *fix, struct error *error)
{
    return fail_usage(error,
                      "the mount of %s is refused: it would %s %s (%s). %s, or accept that "
                      "with --unsafe-mount %s (sandbox.unsafe_mounts in egress.yaml)",
                      source, verb, path, what, fix, source);
}

/* Hermes mounts a skill's credential file alone and read-only, in the place that it has at home. */
static bool is_for_a_skill(const struct mounts *mounts, const struct mount *mount)
{
    struct bytes place = bytes_of(mount->target);
    return mounts->are_from_hermes && mount->is_read_only && !folder_exists(mount->shown) &&
           bytes_skip(&place, "/root/.hermes") && bytes_starts(place, "/") &&
           bytes_ends(bytes_of(mount->shown), place.ptr);
}

/* `secret` is the first of the secrets' locations. */
static bool judge_secrets(const struct mounts *mounts, const struct mount *mount, strv secrets,
                          const struct location *secret, struct error *error)
{
    const char *source = mount->shown;
    AUTO_LOCATION shown = location_of(source);
    for (; *secrets && !mounts_is_lifted(mounts, source); secrets += 2, secret++)
        if ((location_is_within(secret, &shown) || location_is_within(&shown, secret)) &&
            !mounts_is_lifted(mounts, secrets[0]) &&
            !(string_is(secrets[1], SKILL_LOGIN) && is_for_a_skill(mounts, mount)))
            return refuse_mount(source, "expose", secrets[0], secrets[1],
                                string_is(mount->target, WORKSPACE)
                                    ? "Use --copy, or mount something narrower"
                                    : "Mount something narrower",
                                error);
    return true;
}

/* No mount can keep a link from being replaced. */
static bool passes_link_in(const char *path, const char *folder)
{
    struct stat status;
    AUTO_STRING *parent = path_folder(path);
    AUTO_STRING *real_parent = realpath(parent, NULL);
    return !string_is(path, "/") && ((lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
                                      real_parent && path_is_within(real_parent, folder)) ||
                                     passes_link_in(parent, folder));
}

/* Each folder on the way is a mount too, or the sandbox could move it aside and make another. */
static void guard_file(struct mounts *mounts, const struct mount *mount, const char *source,
                       const char *file)
{
    struct bytes rest = bytes_of(file);
    if (!bytes_skip(&rest, string_is(source, "/") ? "" : source))
        return;

    for (const char *inner = rest.ptr + 1; bytes_skip(&rest, "/");) {
        bytes_take_until(&rest, "/");
        AUTO_STRING *part = bytes_copy(bytes_at(inner, (size_t)(rest.ptr - inner)));
        AUTO_STRING *path = path_join(source, part);
        AUTO_STRING *target = path_join(mount->target, part);
        if (!mounts_have_target(mounts, target))
            mounts_add(mounts, path, target, rest.len == 0)->is_implied = true;
    }
}

/* Where the user insists, the file itself is still made read-only. */
static bool judge_writable(struct mounts *mounts, const struct mount *mount, const char *source,
                           strv trusted, struct error *error)
{
    for (; *trusted && !mount->is_read_only; trusted += 2) {
        AUTO_STRING *real = realpath(trusted[0], NULL);
        if (!path_is_within(trusted[0], source))
            continue;
        if (string_is(real, source) || passes_link_in(trusted[0], source))
            return fail_usage(error,
                              "the mount of %s is refused: it would let the sandbox change %s "
                              "(%s). Add :ro to it",
                              source, trusted[0], trusted[1]);
        if (!mounts_is_lifted(mounts, source))
            return refuse_mount(source, "let the sandbox change", trusted[0], trusted[1],
                                "Add :ro to it", error);
        if (real)
            guard_file(mounts, mount, source, real);
    }
    return true;
}

/* The folder of the host that a mount shows, or NULL. A volume may be a bind mount in disguise. */
static char *host_path(const struct mount *mount, const char *engine)
{
    AUTO_BUF output = {0};
    struct error is_new;
    if (mount->source[0] == '/')
        return string_copy(mount->source);
    struct child inspect = {
        .argv = STRV(engine, "volume", "inspect", "--format", "{{json .Options}}", mount->source)};
    if (!capture_output(&inspect, &output, &is_new))
        return NULL;

    AUTO_JSON *options = json_parse(buf_view(&output));
    const char *device = json_text(options, "device");
    return device && *device == '/' ? realpath(device, NULL) : NULL;
}

bool mounts_judge(struct mounts *mounts, const struct config *config, const char *engine,
                  struct error *error)
{
    AUTO_STRVEC secrets = {0};
    AUTO_STRVEC trusted = {0};
    if (mounts->all.count == 0)
        return true;
    sensitive_list_secrets(config, &secrets);
    sensitive_list_trusted(config, engine, &trusted);

    size_t count = secrets.count / 2;
    struct location *locations = reallocate(NULL, count, sizeof *locations);
    for (size_t i = 0; i < count; i++)
        locations[i] = location_of(secrets.items[2 * i]);

    bool is_allowed = true;
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        const char *source = mount->shown = mount->is_implied || mount->is_own || mount->is_vetted
                                                ? NULL
                                                : host_path(mount, engine);
        is_allowed =
            !source || (judge_secrets(mounts, mount, strvec_items(&secrets), locations, error) &&
                        judge_writable(mounts, mount, source, strvec_items(&trusted), error));
        if (!is_allowed)
            break;
    }
    for (size_t i = 0; i < count; i++)
        location_free(&locations[i]);
    free(locations);
    return is_allowed;
}

/* Hermes' mounts are searched before each of its commands, so the work for one is bounded. */
enum { MOST_FILES = 1000, DEPTHS = 8 };
#define LARGEST_SMALL_FILE (64 * KIB)

/* nftw() passes nothing along to its callback. */
static struct search {
    const struct mounts *mounts;
    const char *source;
    strv secrets;
    struct key_search files;
    struct strvec small_files[DEPTHS]; /* by depth; the last has the deeper ones too */
    struct error *error;
} search;

static bool judge_hard_link(const char *path, const struct stat *status)
{
    for (strv secret = search.secrets; *secret; secret += 2)
        if (path_is_same_file(status, secret[0]) && !mounts_is_lifted(search.mounts, secret[0]))
            return refuse_mount(search.source, "expose", path, secret[1], "Remove that hard link",
                                search.error);
    return true;
}

/* The sandbox's root can read what we cannot. A link that leads out of the mount shows nothing. */
static bool collect_dotenv(const char *path)
{
    struct stat status;
    AUTO_STRING *real = realpath(path, NULL);
    if (!real || stat(real, &status) != 0 || !S_ISREG(status.st_mode) ||
        !path_is_within(real, search.source) || key_search_add_text(&search.files, path))
        return true;
    return fail_usage(search.error,
                      "the mount of %s is refused: %s cannot be searched for keys, as it is "
                      "unreadable or over 1 MiB. Move it, or accept that with --unsafe-mount %s",
                      search.source, path, path);
}

static int visit(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    const char *name = path + walk->base;
    if ((kind != FTW_F && kind != FTW_SL) || mounts_is_lifted(search.mounts, path))
        return 0;
    if (status->st_nlink > 1 && !judge_hard_link(path, status))
        return 1;

    /* A profile of another installation of Hermes keeps its logins beside its config. */
    AUTO_STRING *sibling = string_is(name, "auth.json") && bytes_has(bytes_of(path), "/profiles/")
                               ? string_format("%.*sconfig.yaml", walk->base, path)
                               : NULL;
    if (sibling && file_exists(sibling))
        return !refuse_mount(search.source, "expose", path, "Hermes' logins",
                             "Mount something narrower", search.error);
    if (bytes_starts(bytes_of(name), ".env"))
        return !collect_dotenv(path);
    if (!S_ISREG(status->st_mode))
        return 0;

    struct strvec *peers = &search.small_files[size_min((size_t)walk->level, DEPTHS - 1)];
    if (walk->level == 0)
        key_search_add_text(&search.files, path);
    else if ((size_t)status->st_size <= LARGEST_SMALL_FILE && peers->count < MOST_FILES)
        STRVEC_ADD(peers, path);
    return 0;
}

/* Settings lie near the top of a folder, and dependencies and caches far below. */
static void collect_small_files(void)
{
    size_t count = 0;
    for (size_t depth = 0; depth < DEPTHS; depth++)
        for (strv path = strvec_items(&search.small_files[depth]); *path && count < MOST_FILES;
             path++, count++)
            key_search_add_words(&search.files, *path);
}

/* Masking the file with a second mount would not hold: an edit on the host detaches the mask. */
static bool judge_contents(void)
{
    AUTO_STRVEC found = {0};
    int result = nftw(search.source, visit, 32, FTW_PHYS);
    if (result < 0)
        return fail_errno(search.error, "cannot search %s for keys", search.source);
    if (result > 0)
        return false;

    collect_small_files();
    return key_search_run(&search.files, &found, search.error) &&
           (!found.count ||
            refuse_mount(
                search.source, "expose", found.items[0], "it holds a protected key",
                "Use --copy, or take the key out of that file, as the sandbox gets a token for it",
                search.error));
}

bool mounts_search(const struct mounts *mounts, const struct config *config, struct error *error)
{
    AUTO_STRVEC secrets = {0};
    sensitive_list_secrets(config, &secrets);

    bool is_clean = true;
    LIST_EACH (struct mount, mount, &mounts->all, node) {
        if (!is_clean || !mount->shown || mounts_is_lifted(mounts, mount->shown))
            continue;
        search = (struct search){mounts, mount->shown, strvec_items(&secrets), .error = error};
        is_clean = judge_contents();
        key_search_free(&search.files);
        for (size_t depth = 0; depth < DEPTHS; depth++)
            strvec_free(&search.small_files[depth]);
    }
    search = (struct search){0};
    return is_clean;
}
