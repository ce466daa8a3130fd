#include "sandbox-glue/copy/scan.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/copy/dotenv_files.h"
#include "sandbox-glue/copy/manifest.h"
#include "sandbox-glue/workspace/beneath.h"
#include "tokens/token.h"

enum { MOST_NEW_PATHS = 1000000, LONGEST_PATH = 2048 };

struct walk {
    struct copy *copy;
    struct scan *out;
    struct manifest manifest;
    struct beneath work;
    struct beneath skeleton; /* the copy's folders and .gitignore files alone, for git to read */
    char *skeleton_path;
    struct path_set tracked; /* beyond the manifest's files: paths that no ignore rule hides */
    struct path_set withheld, dependencies;
    size_t new_paths;

    struct git_pipe blobs;
    struct buf data, edits;
    struct error *error;
};

bool scan_withholds(const struct path_set *withheld, const char *path)
{
    return path_set_covers(withheld, bytes_of(path)) ||
           (dotenv_is_named_so(path) && !dotenv_is_template(path)) ||
           bytes_starts(bytes_of(path), STAGING_FOLDER);
}

static void track(struct walk *walk, const char *repository, struct bytes paths)
{
    while (paths.len) {
        AUTO_STRING *path = beneath_join(repository, bytes_cut(&paths, '\0').ptr);
        if (!table_get(&walk->manifest.by_path, bytes_of(path)))
            path_set_add(&walk->tracked, bytes_of(path));
        path_set_add_parents(&walk->tracked, bytes_of(path));
    }
}

/* For files that were added with `git add -f`. A damaged index adds none. */
static void track_index(struct walk *walk, const char *repository)
{
    AUTO_STRING *theirs = beneath_join(repository, ".git/index");
    AUTO_STRING *ours = path_join(walk->skeleton_path, ".git");
    AUTO_BUF paths = {0};
    struct error damaged;
    if (beneath_read(&walk->work, theirs, LARGEST_STORED_FILE, &walk->data) &&
        beneath_write(&walk->skeleton, ".git", buf_view(&walk->data), 0600) &&
        git_run((struct git){.own = walk->copy->store, .index = ours}, STRV("ls-files", "-z"),
                &paths, &damaged))
        track(walk, repository, buf_view(&paths));
}

/* A file that was applied stays tracked. If a new rule could hide it, it would look deleted. */
static bool find_tracked(struct walk *walk)
{
    const struct copy *copy = walk->copy;
    for (size_t i = 0; i < walk->manifest.count; i++)
        path_set_add_parents(&walk->tracked, bytes_of(walk->manifest.entries[i].path));
    /* A folder that holds a file of the project must be entered, or that would look deleted. */
    for (strv path = strvec_items(&copy->dependencies); *path; path++)
        if (!path_set_has(&walk->tracked, bytes_of(*path)))
            path_set_add(&walk->dependencies, bytes_of(*path));
    for (strv path = strvec_items(&copy->withheld); *path; path++)
        track(walk, "", bytes_at(*path, strlen(*path) + 1));
    track_index(walk, "");
    for (strv repository = strvec_items(&copy->repositories); *repository; repository++)
        track_index(walk, *repository);

    AUTO_BUF applied = {0};
    if (copy->base && !string_is(copy->base, copy->origin) &&
        !git_run(copy_git(copy, NO_BYTES), STRV("ls-tree", "-r", "-z", "--name-only", copy->base),
                 &applied, walk->error))
        return false;
    track(walk, "", buf_view(&applied));
    return true;
}

static bool fail_to_read(struct walk *walk, const char *path)
{
    return fail_errno(walk->error, "cannot read %s/%s", walk->copy->work, path);
}

static bool take_file(struct walk *walk, const char *path, const struct stat *status)
{
    struct manifest_entry *entry = table_get(&walk->manifest.by_path, bytes_of(path));
    if (entry && stamp_proves_unchanged(&entry->stamp, status))
        return entry->is_present = true;

    bool is_large = (size_t)status->st_size > LARGEST_STORED_FILE;
    if (!is_large && !(S_ISLNK(status->st_mode)
                           ? beneath_read_link(&walk->work, path, &walk->data)
                           : beneath_read(&walk->work, path, LARGEST_STORED_FILE, &walk->data)))
        return beneath_is_absent() || fail_to_read(walk, path);
    if (entry)
        entry->is_present = true;
    if (is_large) {
        strvec_printf(&walk->out->held_back, "%lld %s", (long long)status->st_size, path);
        return true;
    }

    struct bytes data = buf_view(&walk->data);
    struct version version = {version_mode(status), store_blob_id(walk->copy, data)};
    if (entry && version_equal(&entry->version, &version))
        return true;
    if (scan_withholds(&walk->withheld, path)) {
        strvec_printf(&walk->out->held_back, "%s %s", version.id.hex, path);
        return true;
    }
    if (token_appears_in(data))
        path_set_add(&walk->out->with_tokens, bytes_of(path));
    store_add_edit(&walk->edits, walk->copy, path, &version);
    return store_add_blob(walk->copy, &walk->blobs, data, walk->error);
}

static bool take(struct walk *walk, const char *path, struct strvec *next_level)
{
    struct stat status;
    if (!beneath_stat(&walk->work, path, &status))
        return beneath_is_absent() || fail_to_read(walk, path);
    if (S_ISDIR(status.st_mode))
        STRVEC_ADD(next_level, path);
    return !version_mode(&status) || take_file(walk, path, &status);
}

/* A rule may be for folders alone, so git must find one there. */
static bool add_to_question(struct walk *walk, const char *path, struct buf *question)
{
    struct stat status;
    if (++walk->new_paths > MOST_NEW_PATHS || strlen(path) > LONGEST_PATH)
        return fail(walk->error,
                    "the copy has over %d new files, or a path of over %d bytes, in %s/%.100s. "
                    "Remove that folder, or name it in the copy's .gitignore",
                    MOST_NEW_PATHS, LONGEST_PATH, walk->copy->work, path);
    if (beneath_stat(&walk->work, path, &status) && S_ISDIR(status.st_mode) &&
        !beneath_force_folder(&walk->skeleton, path))
        return fail_errno(walk->error, "cannot write in %s", walk->skeleton_path);
    buf_printf(question, "./%s", path); /* or a leading colon would be a pathspec's magic */
    buf_add_byte(question, '\0');
    return true;
}

static bool read_folder(struct walk *walk, const char *folder, struct buf *question,
                        struct strvec *next_level)
{
    AUTO_STRVEC paths = {0};
    if (!beneath_list(&walk->work, folder, &paths))
        return beneath_is_absent() || fail_to_read(walk, folder);
    for (strv path = strvec_items(&paths); *path; path++) {
        const char *name = path_name(*path);
        if (string_is(name, ".git") || path_set_has(&walk->dependencies, bytes_of(*path)))
            continue;
        if (string_is(name, ".gitignore") && beneath_read(&walk->work, *path, MIB, &walk->data) &&
            !beneath_write(&walk->skeleton, *path, buf_view(&walk->data), 0600))
            return fail_errno(walk->error, "cannot write in %s", walk->skeleton_path);
        bool is_tracked = table_get(&walk->manifest.by_path, bytes_of(*path)) ||
                          path_set_has(&walk->tracked, bytes_of(*path));
        if (!(is_tracked ? take(walk, *path, next_level) : add_to_question(walk, *path, question)))
            return false;
    }
    return true;
}

/* git names the ignored ones, in the order of the question. */
static bool take_unless_ignored(struct walk *walk, struct bytes question, struct strvec *next_level)
{
    AUTO_BUF answer = {0};
    struct git git = {.own = walk->copy->store,
                      .work_tree = walk->skeleton_path,
                      .input = question,
                      .may_say_no = true};
    if (question.len &&
        !git_run(git, STRV("check-ignore", "--no-index", "-z", "--stdin"), &answer, walk->error))
        return false;
    for (struct bytes ignored = buf_view(&answer); question.len;) {
        struct bytes path = bytes_cut(&question, '\0');
        if (ignored.len && bytes_is(path, ignored.ptr))
            bytes_cut(&ignored, '\0');
        else if (!take(walk, path.ptr + strlen("./"), next_level))
            return false;
    }
    return true;
}

/* One level at a time, so that git is asked once for each, and no ignored folder is entered. */
static bool walk_level(struct walk *walk, strv folders)
{
    AUTO_STRVEC next_level = {0};
    AUTO_BUF question = {0};
    for (; *folders; folders++)
        if (!read_folder(walk, *folders, &question, &next_level))
            return false;
    return take_unless_ignored(walk, buf_view(&question), &next_level) &&
           (!next_level.count || walk_level(walk, strvec_items(&next_level)));
}

bool scan_ensure_origin(struct copy *copy, struct error *error)
{
    AUTO_MANIFEST manifest = {0};
    AUTO_BUF edits = {0};
    if (copy->origin)
        return true;
    if (!manifest_load(copy, &manifest, error))
        return false;
    for (size_t i = 0; i < manifest.count; i++)
        if (manifest.entries[i].version.mode)
            store_add_edit(&edits, copy, manifest.entries[i].path, &manifest.entries[i].version);
    copy->origin = store_make_tree(copy, NULL, buf_view(&edits), error);
    string_assign(&copy->base, copy->origin);
    return copy->origin && copy_save(copy, error);
}

static bool make_tree(struct walk *walk)
{
    struct copy *copy = walk->copy;
    AUTO_BUF edits = {0};
    for (size_t i = 0; i < walk->manifest.count; i++)
        if (!walk->manifest.entries[i].is_present &&
            !path_set_has(&walk->withheld, bytes_of(walk->manifest.entries[i].path)))
            store_add_edit(&edits, copy, walk->manifest.entries[i].path, &(struct version){0});
    buf_add(&edits, buf_view(&walk->edits));
    if (!buf_len(&edits)) {
        walk->out->tree = string_copy(copy->origin);
        return true;
    }
    return git_pipe_close(&walk->blobs, walk->error) && scan_ensure_origin(copy, walk->error) &&
           (walk->out->tree = store_make_tree(copy, copy->origin, buf_view(&edits), walk->error));
}

bool scan_take(struct copy *copy, struct scan *out, struct error *error)
{
    AUTO_STRING *skeleton = copy_path(copy, "skeleton");
    struct walk walk = {copy, out, .work = NO_BENEATH, NO_BENEATH, skeleton, .error = error};
    path_set_add_all(&walk.withheld, strvec_items(&copy->withheld));
    folder_remove(skeleton);
    bool is_taken =
        manifest_load(copy, &walk.manifest, error) && beneath_open(&walk.work, copy->work, error) &&
        folder_make(skeleton, 0700, error) && beneath_open(&walk.skeleton, skeleton, error) &&
        find_tracked(&walk) && beneath_remove(&walk.skeleton, ".git") &&
        walk_level(&walk, STRV("")) && make_tree(&walk);

    git_pipe_abandon(&walk.blobs);
    manifest_free(&walk.manifest);
    beneath_close(&walk.work);
    beneath_close(&walk.skeleton);
    path_set_free(&walk.tracked);
    path_set_free(&walk.withheld);
    path_set_free(&walk.dependencies);
    buf_free(&walk.data);
    buf_free(&walk.edits);
    folder_remove(skeleton);
    return is_taken;
}

void scan_free(struct scan *scan)
{
    release_string(&scan->tree);
    strvec_free(&scan->held_back);
    path_set_free(&scan->with_tokens);
}
