#include "sandbox-glue/copy/commits.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/platform.h"
#include "sandbox-glue/workspace/beneath.h"

#define MOST_NEW_BYTES (4096 * (uint64_t)MIB)
enum { MOST_FILES = 1000000, DEEPEST_REF = 16 };

struct quarantine {
    struct beneath work, store, own;
    char *path;
    uint64_t bytes, files;
    struct error *error;
};

/* Both paths are the same from .git on. */
static bool copy_in(struct quarantine *quarantine, const char *path)
{
    struct stat status;
    AUTO_FD from = beneath_open_file(&quarantine->work, path);
    if (from < 0 || fstat(from, &status) != 0)
        return true;
    quarantine->bytes += (uint64_t)status.st_size;
    if (quarantine->bytes > MOST_NEW_BYTES || ++quarantine->files > MOST_FILES)
        return fail(quarantine->error, "it has grown by over 4 GiB or a million files");
    AUTO_FD to = beneath_create(&quarantine->own, path + strlen(".git/"), 0600);
    return (to >= 0 && platform_copy_file(from, to)) ||
           fail_errno(quarantine->error, "cannot copy %s", path);
}

static void list_new_objects(struct quarantine *quarantine, const char *git_folder,
                             struct strvec *out)
{
    AUTO_STRVEC folders = {0};
    AUTO_STRING *objects = beneath_join(git_folder, "objects");
    if (!beneath_list(&quarantine->work, objects, &folders))
        return;
    for (strv folder = strvec_items(&folders); *folder; folder++) {
        struct bytes kind = bytes_of(path_name(*folder));
        AUTO_STRVEC files = {0};
        if ((!bytes_is(kind, "pack") && !bytes_all(kind, is_hex)) ||
            !beneath_list(&quarantine->work, *folder, &files))
            continue;
        for (strv file = strvec_items(&files); *file; file++) {
            struct bytes name = bytes_of(path_name(*file));
            struct stat status;
            if ((bytes_all(name, is_hex) || bytes_ends(name, ".pack") ||
                 bytes_ends(name, ".idx")) &&
                !beneath_stat(&quarantine->store, *file + strlen(git_folder) + 1, &status))
                STRVEC_ADD(out, *file);
        }
    }
}

static bool copy_branches(struct quarantine *quarantine, const char *folder, int depth)
{
    AUTO_STRVEC paths = {0};
    if (depth > DEEPEST_REF || !beneath_list(&quarantine->work, folder, &paths))
        return true;
    for (strv path = strvec_items(&paths); *path; path++)
        if (!copy_in(quarantine, *path) || !copy_branches(quarantine, *path, depth + 1))
            return false;
    return true;
}

static bool fill(struct quarantine *quarantine, const struct copy *copy, strv objects)
{
    AUTO_BUF shallow = {0};
    struct beneath *own = &quarantine->own;
    if (!store_init(copy, quarantine->path, true, quarantine->error) ||
        !beneath_open(own, quarantine->path, quarantine->error))
        return false;
    if (!beneath_write(own, "objects/info/alternates", BYTES("../../store/objects\n"), 0600) ||
        (beneath_read(&quarantine->store, "shallow", 64 * MIB, &shallow) &&
         !beneath_write(own, "shallow", buf_view(&shallow), 0600)))
        return fail_errno(quarantine->error, "cannot write in %s", quarantine->path);

    for (; *objects; objects++)
        if (!copy_in(quarantine, *objects))
            return false;
    return copy_in(quarantine, ".git/HEAD") && copy_in(quarantine, ".git/packed-refs") &&
           copy_in(quarantine, ".git/refs/stash") &&
           copy_branches(quarantine, ".git/refs/heads", 0);
}

static bool count_commits(const struct copy *copy, const char *which, size_t *count,
                          struct error *error)
{
    AUTO_STRING *text = git_line(
        copy_git(copy, NO_BYTES),
        STRV("rev-list", "--count", which, NOT_IN_PROJECT, copy->work_start, copy->start), error);
    *count = text ? strtoul(text, NULL, 10) : 0;
    return text;
}

static bool fetch(const struct copy *copy, const char *from, struct commits *out,
                  struct error *error)
{
    AUTO_STRING *head = git_line((struct git){.own = from, .may_say_no = true},
                                 STRV("rev-parse", "-q", "--verify", "HEAD^{commit}"), error);
    if (!head ||
        !git_run(copy_git(copy, NO_BYTES),
                 STRV("-c", "fetch.fsckObjects=true", "fetch", "-q", "--prune", "--no-tags",
                      "--no-recurse-submodules", from, "+refs/heads/*:refs/sandbox/heads/*",
                      "+refs/stash*:refs/sandbox/stash*", *head ? "+HEAD:refs/sandbox/head" : NULL),
                 NULL, error) ||
        (*head && !count_commits(copy, head, &out->count, error)) ||
        !count_commits(copy, "--glob=refs/sandbox/*", &out->elsewhere, error))
        return false;
    out->elsewhere -= size_min(out->count, out->elsewhere);
    out->head = *head ? string_copy(head) : NULL;
    return true;
}

void commits_fetch(const struct copy *copy, bool wants_head, struct commits *out)
{
    struct error error;
    AUTO_STRVEC objects = {0};
    AUTO_STRING *path = copy_path(copy, "quarantine");
    struct quarantine quarantine = {NO_BENEATH, NO_BENEATH, NO_BENEATH, path, .error = &error};
    bool is_read = beneath_open(&quarantine.work, copy->work, &error) &&
                   beneath_open(&quarantine.store, copy->store, &error);
    if (is_read)
        list_new_objects(&quarantine, ".git", &objects);
    folder_remove(path);
    if (is_read && (objects.count || wants_head))
        is_read = fill(&quarantine, copy, strvec_items(&objects)) && fetch(copy, path, out, &error);
    if (!is_read)
        *out = (struct commits){.why_unread = string_copy(error.text)};

    beneath_close(&quarantine.work);
    beneath_close(&quarantine.store);
    beneath_close(&quarantine.own);
    folder_remove(path);
}

/* A new pack is from a fetch or a repack. What was made here is loose. */
static bool has_own_objects(struct quarantine *quarantine, const char *git_folder)
{
    AUTO_STRVEC objects = {0};
    list_new_objects(quarantine, git_folder, &objects);
    for (strv path = strvec_items(&objects); *path; path++)
        if (bytes_all(bytes_of(path_name(*path)), is_hex))
            return true;
    return false;
}

bool commits_find_unfetched(const struct copy *copy, struct strvec *out, struct error *error)
{
    struct quarantine quarantine = {NO_BENEATH, NO_BENEATH, .own = NO_BENEATH};
    AUTO_STRVEC worktrees = {0};
    bool is_read = beneath_open(&quarantine.work, copy->work, error) &&
                   beneath_open(&quarantine.store, copy->store, error);
    if (is_read && beneath_list(&quarantine.work, ".git/worktrees", &worktrees))
        strvec_add_all(out, strvec_items(&worktrees));
    for (strv path = strvec_items(&copy->repositories); is_read && *path; path++) {
        AUTO_STRING *git_folder = beneath_join(*path, ".git");
        if (has_own_objects(&quarantine, git_folder))
            STRVEC_ADD(out, git_folder);
    }
    beneath_close(&quarantine.work);
    beneath_close(&quarantine.store);
    return is_read;
}

void commits_free(struct commits *commits)
{
    release_string(&commits->head);
    release_string(&commits->why_unread);
}
