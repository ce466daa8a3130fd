#include "sandbox-glue/copy/listing.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/copy/dotenv_files.h"
#include "sandbox-glue/workspace/beneath.h"

enum { BLOCK_SIZE = 4096 };

struct lister {
    const char *project;
    struct beneath tree;
    struct listing *out;
    struct path_set seen;
    struct table secrets; /* what each is, by its device and inode */
    size_t capacity;
    struct error *error;
};

static bool add_path(struct lister *lister, const char *path, enum item_kind kind);

struct index_entry index_entry_take(struct bytes *entries)
{
    struct bytes rest = bytes_cut(entries, '\0');
    struct index_entry entry = {.is_sparse = bytes_is(bytes_cut(&rest, ' '), "S")};
    entry.record = rest;
    entry.is_submodule = bytes_is(bytes_cut(&rest, ' '), "160000");
    entry.id = bytes_cut(&rest, ' ');
    bytes_cut(&rest, '\t');
    entry.path = rest;
    return entry;
}

static struct item *add_item(struct lister *lister, const char *path, enum item_kind kind,
                             const struct stat *status)
{
    struct listing *out = lister->out;
    if (out->count == lister->capacity)
        out->items = reallocate(out->items, lister->capacity = 2 * lister->capacity + 256,
                                sizeof *out->items);
    out->disk_needed += ((uint64_t)status->st_size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    out->items[out->count] = (struct item){kind, string_copy(path), .mode = status->st_mode,
                                           status->st_mtim, (size_t)status->st_size};
    return &out->items[out->count++];
}

/* Whether the path is, or lies in, a folder that a package manager fills. */
static bool is_dependency(const struct lister *lister, const char *path)
{
    strv names = STRV("node_modules", ".venv", "venv", "vendor", ".yarn", "bower_components",
                      "Pods", "__pypackages__");
    for (struct bytes rest = bytes_of(path); rest.len;)
        if (strv_has(names, bytes_cut(&rest, '/')))
            return true;
    AUTO_STRING *mark = string_format("%s/%s/pyvenv.cfg", lister->project, path);
    return file_exists(mark);
}

static bool add_dependency(struct lister *lister, const char *path)
{
    if (!path_set_covers(&lister->out->dependencies, bytes_of(path)))
        path_set_add(&lister->out->dependencies, bytes_of(path));
    return add_path(lister, path, ITEM_DEPENDENCY);
}

/* Loose objects and packs; but no `info`, where a file can point to other places. */
static void add_objects(struct lister *lister, const char *objects, const char *repository)
{
    AUTO_STRVEC folders = {0};
    folder_list(objects, &folders);
    for (strv folder = strvec_items(&folders); *folder; folder++) {
        const char *kind = path_name(*folder);
        AUTO_STRVEC files = {0};
        if (strlen(kind) == 2 || string_is(kind, "pack"))
            folder_list(*folder, &files);
        for (strv file = strvec_items(&files); *file; file++) {
            struct stat status;
            struct bytes name = bytes_of(path_name(*file));
            AUTO_STRING *path = string_format("%s%s.git/objects/%s/%s", repository,
                                              *repository ? "/" : "", kind, name.ptr);
            if ((bytes_all(name, is_hex) || bytes_ends(name, ".pack") || bytes_ends(name, ".idx") ||
                 bytes_ends(name, ".promisor")) &&
                path_set_add(&lister->seen, bytes_of(path)) && stat(*file, &status) == 0)
                add_item(lister, path, ITEM_OBJECTS, &status)->source = string_copy(*file);
        }
    }
}

/* A repository may borrow objects from others, which git names. */
static bool add_history(struct lister *lister, struct git git, const char *repository,
                        const char *common_folder)
{
    AUTO_STRING *objects = path_join(common_folder, "objects");
    AUTO_STRING *alternates = path_join(objects, "info/alternates");
    AUTO_BUF counts = {0};
    add_objects(lister, objects, repository);
    if (file_exists(alternates) &&
        !git_run(git, STRV("-c", "core.quotePath=false", "count-objects", "-v"), &counts,
                 lister->error))
        return false;
    for (struct bytes rest = buf_view(&counts); rest.len;) {
        struct bytes line = bytes_cut(&rest, '\n');
        AUTO_STRING *other = bytes_skip(&line, "alternate: ") ? bytes_copy(line) : NULL;
        if (other)
            add_objects(lister, other, repository);
    }
    return true;
}

/* git ends a folder's path with a slash. */
static char *path_in(const char *repository, struct bytes listed)
{
    AUTO_STRING *path = bytes_copy(bytes_first(listed, listed.len - bytes_ends(listed, "/")));
    return beneath_join(repository, path);
}

static bool add_ignored(struct lister *lister, const char *repository, struct bytes paths)
{
    AUTO_PATH_SET left_out = {0};
    while (paths.len) {
        struct bytes listed = bytes_cut(&paths, '\0');
        AUTO_STRING *path = path_in(repository, listed);
        if (is_dependency(lister, path) || (dotenv_is_named_so(path) && !bytes_ends(listed, "/"))) {
            if (!add_dependency(lister, path))
                return false;
        } else if (!path_set_covers(&left_out, bytes_of(path)) &&
                   !path_set_has(&lister->seen, bytes_of(path))) {
            path_set_add(&left_out, bytes_of(path));
        }
    }
    strvec_add_all(&lister->out->ignored, strvec_items(&left_out.paths));
    return true;
}

static bool add_tracked(struct lister *lister, const char *repository, struct bytes entries,
                        bool has_history)
{
    struct table *indexed = &lister->out->indexed;
    while (entries.len) {
        struct index_entry entry = index_entry_take(&entries);
        AUTO_STRING *path = path_in(repository, entry.path);
        if (has_history && !entry.is_sparse && !table_get(indexed, entry.id))
            table_add(indexed, entry.id, indexed);
        if (!add_path(lister, path, ITEM_PROJECT))
            return false;
    }
    return true;
}

/* Takes `entries`, and returns the repository's common folder, or NULL. Its references are read
 * before its objects are listed, so that none of them names an object that is not copied. */
static const char *add_repository(struct lister *lister, struct git git, const char *path,
                                  struct buf *entries)
{
    struct listing *out = lister->out;
    AUTO_BUF refs = {0};
    AUTO_STRING *answer =
        git_line(git, STRV("rev-parse", "--show-object-format", "--git-common-dir"), lister->error);
    if (!answer || !git_run(git,
                            STRV("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads",
                                 "refs/remotes", "refs/tags"),
                            &refs, lister->error))
        return NULL;

    struct bytes folder = bytes_of(answer), format = bytes_cut(&folder, '\n');
    struct repository added = {string_copy(path), path_resolve(folder.ptr, git.folder),
                               bytes_copy(format), buf_take(entries), buf_take(&refs)};
    out->repositories = reallocate(out->repositories, out->repository_count + 1, sizeof added);
    out->repositories[out->repository_count++] = added;
    return added.common_folder;
}

/* A folder that lies inside a repository has that one's ignore rules, but none of its history. */
static bool add_what_git_sees(struct lister *lister, const char *repository, bool has_history)
{
    AUTO_STRING *folder = path_join(lister->project, repository);
    struct git git = {.folder = folder};
    AUTO_BUF entries = {0};
    AUTO_BUF others = {0};
    AUTO_BUF ignored = {0};
    if (!git_run(git, STRV("ls-files", "-z", "-s", "-t"), &entries, lister->error) ||
        !git_run(git, STRV("ls-files", "-z", "-o", "--exclude-standard"), &others, lister->error) ||
        !git_run(git, STRV("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard"),
                 &ignored, lister->error))
        return fail_in(lister->error, "cannot list %s", folder);

    struct bytes tracked = buf_view(&entries);
    const char *common_folder =
        has_history ? add_repository(lister, git, repository, &entries) : NULL;
    if (has_history && !common_folder)
        return false;
    if (!add_tracked(lister, repository, tracked, has_history))
        return false;
    for (struct bytes rest = buf_view(&others); rest.len;) {
        AUTO_STRING *path = path_in(repository, bytes_cut(&rest, '\0'));
        if (!add_path(lister, path, ITEM_PROJECT))
            return false;
    }
    return add_ignored(lister, repository, buf_view(&ignored)) &&
           (!has_history || add_history(lister, git, repository, common_folder));
}

static bool add_children(struct lister *lister, const char *folder, enum item_kind kind)
{
    AUTO_STRVEC paths = {0};
    if (!beneath_list(&lister->tree, folder, &paths))
        return fail_errno(lister->error, "cannot read %s/%s", lister->project, folder);
    for (strv path = strvec_items(&paths); *path; path++)
        if (!string_is(path_name(*path), ".git") && !add_path(lister, *path, kind))
            return false;
    return true;
}

static bool add_folder(struct lister *lister, const char *path, enum item_kind kind)
{
    AUTO_STRING *folder = path_join(lister->project, path);
    if (kind == ITEM_DEPENDENCY)
        return add_children(lister, path, kind);
    if (git_is_top(folder))
        return add_what_git_sees(lister, path, true);
    if (lister->out->has_ignore_rules) /* a submodule that is not checked out, or git lists it */
        return true;
    if (!is_dependency(lister, path))
        return add_children(lister, path, kind);
    path_set_add(&lister->out->dependencies, bytes_of(path));
    return add_children(lister, path, ITEM_DEPENDENCY);
}

static bool add_path(struct lister *lister, const char *path, enum item_kind kind)
{
    struct stat status;
    if (!path_set_add(&lister->seen, bytes_of(path)))
        return true;
    if (!beneath_stat(&lister->tree, path, &status))
        return beneath_is_absent() ||
               fail_errno(lister->error, "cannot read %s/%s", lister->project, path);

    struct file_identity identity = file_identity_of(&status);
    const char *secret = table_get(&lister->secrets, bytes_at(&identity, sizeof identity));
    if (S_ISREG(status.st_mode) && dotenv_is_named_so(path) &&
        !bytes_has(bytes_of(path), "node_modules/"))
        add_item(lister, path, ITEM_DOTENV, &status);
    else if (secret)
        STRVEC_ADD(&lister->out->secrets, path, secret);
    else if (S_ISDIR(status.st_mode) || version_mode(&status))
        add_item(lister, path, kind, &status);
    return secret || !S_ISDIR(status.st_mode) || add_folder(lister, path, kind);
}

static bool add_project(struct lister *lister)
{
    AUTO_STRING *top = git_find_top(lister->project);
    bool is_top = string_is(top, lister->project);
    AUTO_STRING *ignored =
        top && !is_top ? git_line((struct git){.folder = lister->project, .may_say_no = true},
                                  STRV("check-ignore", "."), lister->error)
                       : string_copy("");
    if (!ignored)
        return false;
    lister->out->has_ignore_rules = top && !*ignored;
    return lister->out->has_ignore_rules ? add_what_git_sees(lister, "", is_top)
                                         : add_children(lister, "", ITEM_PROJECT);
}

/* A folder may hold the project's files too, so it is left to the ignore rules what comes back. */
static bool add_included(struct lister *lister, strv included)
{
    struct listing *out = lister->out;
    AUTO_STRVEC still_ignored = {0};
    for (; *included; included++)
        if (!add_path(lister, *included, ITEM_DEPENDENCY))
            return false;
    for (strv path = strvec_items(&out->ignored); *path; path++)
        if (!path_set_has(&lister->seen, bytes_of(*path)))
            STRVEC_ADD(&still_ignored, *path);
    strvec_assign(&out->ignored, strvec_items(&still_ignored));
    return true;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(((const struct item *)a)->path, ((const struct item *)b)->path);
}

bool listing_make(const char *project, strv included, strv secrets, struct listing *out,
                  struct error *error)
{
    struct lister lister = {project, NO_BENEATH, out, .error = error};
    struct file_identity *identities =
        reallocate(NULL, strv_count(secrets) + 1, sizeof *identities);
    for (struct file_identity *next = identities; *secrets; secrets += 2) {
        struct stat status;
        if (stat(secrets[0], &status) != 0)
            continue;
        *next = file_identity_of(&status);
        if (!table_get(&lister.secrets, bytes_at(next, sizeof *next)))
            table_add(&lister.secrets, bytes_at(next++, sizeof *identities), (char *)secrets[1]);
    }

    bool is_listed = beneath_open(&lister.tree, project, error) && add_project(&lister) &&
                     add_included(&lister, included);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, compare_items);
    beneath_close(&lister.tree);
    path_set_free(&lister.seen);
    table_free(&lister.secrets);
    free(identities);
    return is_listed;
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->items[i].path);
        free(listing->items[i].source);
    }
    table_free(&listing->indexed);
    for (size_t i = 0; i < listing->repository_count; i++) {
        free(listing->repositories[i].path);
        free(listing->repositories[i].common_folder);
        free(listing->repositories[i].object_format);
        buf_free(&listing->repositories[i].entries);
        buf_free(&listing->repositories[i].refs);
    }
    free(listing->items);
    free(listing->repositories);
    path_set_free(&listing->dependencies);
    strvec_free(&listing->ignored);
    strvec_free(&listing->secrets);
}
