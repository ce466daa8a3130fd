#include "sandbox-glue/copy/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/platform.h"
#include "sandbox-glue/workspace/beneath.h"
#include "sandbox-glue/workspace/key_search.h"

enum { THREADS = 4, ITEMS_PER_TURN = 128, QUIET_TIME = 1000, PROGRESS_INTERVAL = 200 };

/* Dependency folders hold gigabytes of programs, and a key would be in a setting or a script. */
#define LARGEST_SEARCHED_DEPENDENCY MIB
#define SPARE_DISK                  (16 * MIB)

struct transfer {
    const struct copy *copy;
    struct listing *listing;
    atomic_size_t next, done;
    atomic_bool has_failed;

    pthread_mutex_t lock; /* for the rest */
    struct git_pipe blobs;
    struct path_set *with_keys;
    millis next_progress;
    bool shows_progress;
    struct error *error;
};

/* One thread's share. */
struct copier {
    struct transfer *transfer;
    struct beneath project, work, store;
    struct buf data;
    struct key_search search;
    struct strvec unstored; /* the files that wait for the search, since the store holds no key */
    struct error error;
};

static bool fail_to_copy(struct copier *copier, const struct item *item)
{
    return fail_errno(&copier->error, "cannot copy %s", item->source ? item->source : item->path);
}

static bool store_data(struct copier *copier)
{
    struct transfer *transfer = copier->transfer;
    pthread_mutex_lock(&transfer->lock);
    bool is_added =
        store_add_blob(transfer->copy, &transfer->blobs, buf_view(&copier->data), &copier->error);
    pthread_mutex_unlock(&transfer->lock);
    return is_added;
}

/* The store has the project's objects, so only a file that git has not seen is added to it. */
static bool record(struct copier *copier, struct item *item, const struct stat *status,
                   bool may_hold_key)
{
    struct transfer *transfer = copier->transfer;
    struct version *version = &item->copied.version;
    *version = (struct version){version_mode(status),
                                store_blob_id(transfer->copy, buf_view(&copier->data))};
    if (table_get(&transfer->listing->indexed, bytes_of(version->id.hex)))
        return true;
    if (may_hold_key)
        STRVEC_ADD(&copier->unstored, item->path);
    return may_hold_key || store_data(copier);
}

static bool copy_link(struct copier *copier, struct item *item)
{
    struct stat status;
    if (!beneath_read_link(&copier->project, item->path, &copier->data))
        return beneath_is_absent() || fail_to_copy(copier, item);
    int folder = beneath_parent(&copier->work, item->path, true);
    if (folder < 0 || symlinkat(buf_string(&copier->data), folder, path_name(item->path)) != 0 ||
        !beneath_stat(&copier->work, item->path, &status))
        return fail_to_copy(copier, item);
    item->copied = (struct manifest_entry){item->path, .stamp = stamp_of(&status)};
    return item->kind != ITEM_PROJECT || record(copier, item, &status, false);
}

/* It is the copy that is read, since the original may be changing. The time of modification is
 * kept, or `make` and Python would build everything again. */
static bool copy_file(struct copier *copier, struct item *item)
{
    struct stat status;
    AUTO_FD from = beneath_open_file(&copier->project, item->path);
    if (from < 0)
        return beneath_is_absent() || fail_to_copy(copier, item);
    AUTO_FD to = beneath_create(&copier->work, item->path, item->mode & 0777);
    if (to < 0 || !platform_copy_file(from, to) ||
        futimens(to, (struct timespec[]){item->modified, item->modified}) != 0 ||
        fstat(to, &status) != 0)
        return fail_to_copy(copier, item);

    size_t size = (size_t)status.st_size;
    item->copied = (struct manifest_entry){item->path, .stamp = stamp_of(&status)};
    if (size > (item->kind == ITEM_PROJECT ? LARGEST_STORED_FILE : LARGEST_SEARCHED_DEPENDENCY))
        return true;
    buf_clear(&copier->data);
    if (pread(to, buf_reserve(&copier->data, size + 1), size, 0) != (ssize_t)size)
        return fail_to_copy(copier, item);
    buf_commit(&copier->data, size);
    size_t searched = copier->search.size;
    key_search_add_data(&copier->search, item->path, buf_view(&copier->data));
    return item->kind != ITEM_PROJECT ||
           record(copier, item, &status, copier->search.size != searched);
}

static bool copy_to(struct beneath *tree, const char *path, const char *source)
{
    AUTO_FD from = open(source, O_RDONLY | O_CLOEXEC);
    AUTO_FD to = from >= 0 ? beneath_create(tree, path, 0444) : -1;
    return to >= 0 && platform_copy_file(from, to);
}

/* The store may share the project's files, since no sandbox can reach it. */
static bool copy_objects(struct copier *copier, const struct item *item)
{
    const char *stored = strstr(item->path, ".git/objects/") + strlen(".git/");
    int folder = beneath_parent(&copier->store, stored, true);
    return (copy_to(&copier->work, item->path, item->source) && folder >= 0 &&
            (linkat(AT_FDCWD, item->source, folder, path_name(stored), AT_SYMLINK_FOLLOW) == 0 ||
             errno == EEXIST || copy_to(&copier->store, stored, item->source))) ||
           fail_to_copy(copier, item);
}

static bool copy_item(struct copier *copier, struct item *item)
{
    if (item->kind == ITEM_DOTENV)
        return true;
    if (item->kind == ITEM_OBJECTS)
        return copy_objects(copier, item);
    if (S_ISDIR(item->mode))
        return beneath_force_folder(&copier->work, item->path) || fail_to_copy(copier, item);
    return S_ISLNK(item->mode) ? copy_link(copier, item) : copy_file(copier, item);
}

/* Those that held a key are gone by now. */
static bool store_searched(struct copier *copier)
{
    for (strv path = strvec_items(&copier->unstored); *path; path++) {
        bool is_read = beneath_read(&copier->work, *path, LARGEST_STORED_FILE, &copier->data);
        if (!is_read && !beneath_is_absent())
            return fail_errno(&copier->error, "cannot copy %s", *path);
        if (is_read && !store_data(copier))
            return false;
    }
    strvec_assign(&copier->unstored, STRV(NULL));
    return true;
}

static bool remove_keys(struct copier *copier)
{
    AUTO_STRVEC found = {0};
    if (!key_search_run(&copier->search, &found, &copier->error))
        return false;
    key_search_free(&copier->search);
    for (strv path = strvec_items(&found); *path; path++)
        if (!beneath_remove(&copier->work, *path))
            return fail_errno(&copier->error, "cannot leave %s out", *path);
    pthread_mutex_lock(&copier->transfer->lock);
    path_set_add_all(copier->transfer->with_keys, strvec_items(&found));
    pthread_mutex_unlock(&copier->transfer->lock);
    return store_searched(copier);
}

/* On a terminal, one line that is rewritten; elsewhere it is said once. */
static void show_progress(struct transfer *transfer)
{
    pthread_mutex_lock(&transfer->lock);
    if (clock_steady() >= transfer->next_progress) {
        size_t done = transfer->done, count = transfer->listing->count;
        transfer->shows_progress = isatty(STDERR_FILENO);
        transfer->next_progress =
            transfer->shows_progress ? clock_steady() + PROGRESS_INTERVAL : INT64_MAX;
        fprintf(stderr, "hermes-egress: copying the project: %zu%% of %zu files%c",
                100 * done / count, count, transfer->shows_progress ? '\r' : '\n');
    }
    pthread_mutex_unlock(&transfer->lock);
}

static bool copy_share(struct copier *copier)
{
    struct transfer *transfer = copier->transfer;
    size_t count = transfer->listing->count;
    for (size_t first; (first = atomic_fetch_add(&transfer->next, ITEMS_PER_TURN)) < count;) {
        for (size_t i = first; i < size_min(first + ITEMS_PER_TURN, count); i++, transfer->done++)
            if (transfer->has_failed || !copy_item(copier, &transfer->listing->items[i]) ||
                (key_search_is_full(&copier->search) && !remove_keys(copier)))
                return false;
        show_progress(transfer);
    }
    return remove_keys(copier);
}

static void *run_copier(void *argument)
{
    struct transfer *transfer = argument;
    const struct copy *copy = transfer->copy;
    struct copier copier = {transfer, NO_BENEATH, NO_BENEATH, NO_BENEATH, .data.care = BUF_WIPED};
    if (!(beneath_open(&copier.project, copy->project, &copier.error) &&
          beneath_open(&copier.work, copy->work, &copier.error) &&
          beneath_open(&copier.store, copy->store, &copier.error) && copy_share(&copier)) &&
        !atomic_exchange(&transfer->has_failed, true))
        *transfer->error = copier.error;

    beneath_close(&copier.project);
    beneath_close(&copier.work);
    beneath_close(&copier.store);
    buf_free(&copier.data);
    key_search_free(&copier.search);
    strvec_free(&copier.unstored);
    return NULL;
}

static bool shares_blocks(const struct copy *copy, const struct listing *listing)
{
    for (const struct item *item = listing->items; item < listing->items + listing->count; item++)
        if (item->kind != ITEM_OBJECTS && S_ISREG(item->mode) && item->size) {
            AUTO_STRING *source = path_join(copy->project, item->path);
            AUTO_STRING *trial = copy_path(copy, "reflink");
            AUTO_FD from = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
            AUTO_FD to = open(trial, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
            unlink(trial);
            return platform_reflink(from, to);
        }
    return false;
}

/* Without a history, the store holds each file a second time. */
static bool check_disk(const struct copy *copy, const struct listing *listing, struct error *error)
{
    struct statvfs disk;
    uint64_t needed = SPARE_DISK + (shares_blocks(copy, listing) ? 0 : listing->disk_needed);
    for (size_t i = 0; i < listing->count && !listing->repository_count; i++)
        needed += listing->items[i].kind == ITEM_PROJECT ? listing->items[i].size : 0;
    if (statvfs(copy->work, &disk) != 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= needed)
        return true;
    return fail(error,
                "the copy needs %" PRIu64 " MiB, and the disk of %s has %" PRIu64
                " MiB free. Make room there, or work on the project itself with --workspace",
                needed / MIB + 1, copy->work, (uint64_t)disk.f_bavail * disk.f_frsize / MIB);
}

bool transfer_files(const struct copy *copy, struct listing *listing, struct path_set *with_keys,
                    struct error *error)
{
    struct transfer transfer = {copy,
                                listing,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .with_keys = with_keys,
                                .next_progress = clock_steady() + QUIET_TIME,
                                .error = error};
    pthread_t threads[THREADS - 1];
    size_t started = 0;
    if (!check_disk(copy, listing, error))
        return false;
    while (started < size_min(COUNT(threads), listing->count / ITEMS_PER_TURN) &&
           pthread_create(&threads[started], NULL, run_copier, &transfer) == 0)
        started++;
    run_copier(&transfer);
    while (started)
        pthread_join(threads[--started], NULL);

    if (transfer.shows_progress)
        fputs("\033[K", stderr);
    if (transfer.has_failed)
        git_pipe_abandon(&transfer.blobs);
    return !transfer.has_failed && git_pipe_close(&transfer.blobs, error);
}
