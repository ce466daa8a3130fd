#include "sandbox-glue/helper/synced_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "sandbox-glue/helper/helper.h"
#include "sandbox-glue/link/folder_sync.h"
#include "sandbox-glue/link/mux.h"
#include "sandbox-glue/link/protocol.h"

/* A round comes this often, but takes no more than that share of the time. */
enum { INTERVAL_MS = 3000, REST_FOR_WORK = 20 };

static struct {
    const char *path;
    struct sync_root roots[MOST_SYNC_ROOTS + 1];
    int stream;
    int bell[2]; /* between the main thread, which has the first, and the other */
    bool is_fetched;

    char **ignored; /* sorted */
    size_t ignored_count;
} folders;

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool is_ignored(const char *path)
{
    struct bytes rest = bytes_of(path);
    if (strcmp(path, SYNC_HOME "/.cache") == 0 || strcmp(path, SYNC_HOME "/.npm") == 0)
        return true;
    return folders.ignored_count && bytes_skip(&rest, SYNC_WORKSPACE "/") &&
           bsearch(&rest.ptr, folders.ignored, folders.ignored_count, sizeof(char *), by_text);
}

/* The main thread collects the process. Without git, nothing counts as ignored. */
static FILE *ask_git(void)
{
    char *folder = NULL;
    int ends[2];
    if (asprintf(&folder, "%s/" SYNC_WORKSPACE, folders.path) < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    char *argv[] = {"git",
                    "-C",
                    folder,
                    "--git-dir=.git",
                    "-c",
                    "core.excludesFile=/dev/null",
                    "ls-files",
                    "-z",
                    "--others",
                    "--ignored",
                    "--exclude-standard",
                    "--directory",
                    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnp(&(pid_t){0}, "git", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    free(folder);
    return fdopen(ends[0], "r");
}

/* New ignored files would not be applied, and may be huge. */
static void list_ignored(void)
{
    FILE *git = ask_git();
    while (folders.ignored_count)
        free(folders.ignored[--folders.ignored_count]);
    for (char *path = NULL; git && getdelim(&path, &(size_t){0}, '\0', git) > 1; path = NULL) {
        char **more = realloc(folders.ignored, (folders.ignored_count + 1) * sizeof *more);
        if (!more)
            abort();
        char *last = path + strlen(path) - 1;
        if (*last == '/')
            *last = '\0';
        (folders.ignored = more)[folders.ignored_count++] = path;
    }
    if (folders.ignored_count)
        qsort(folders.ignored, folders.ignored_count, sizeof(char *), by_text);
    if (git)
        fclose(git);
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void send_rounds(struct sync_sender *sender)
{
    for (int64_t rest = INTERVAL_MS;;) {
        bool is_last = poll(&(struct pollfd){folders.bell[1], POLLIN, 0}, 1, (int)rest) > 0;
        int64_t started = now_ms();
        list_ignored();
        if (!sync_send(sender, is_last ? SYNC_LAST_ROUND : SYNC_ROUND) || is_last)
            return;
        rest = (now_ms() - started) * REST_FOR_WORK;
        rest = rest < INTERVAL_MS                 ? INTERVAL_MS
               : rest > 20 * (int64_t)INTERVAL_MS ? 20 * (int64_t)INTERVAL_MS
                                                  : rest;
    }
}

/* Rings when the folders are here and when the host has all changes, and then hangs up. */
static void *keep_in_step(UNUSED void *unused)
{
    const struct sync_room plenty = {INT64_MAX / 2, INT64_MAX / 2};
    struct sync_receiver receiver = {
        fdopen(folders.stream, "r"), folders.roots, {plenty, plenty}, .keeps_times = true};
    struct sync_sender sender = {fdopen(fcntl(folders.stream, F_DUPFD_CLOEXEC, 0), "w"),
                                 .roots = folders.roots};
    bool is_here = receiver.in && sender.out && sync_receive(&receiver) == SYNC_ROUND;
    if (receiver.lost)
        fprintf(stderr, "hermes-egress: cannot put %s into %s on the far side: %s\n",
                receiver.first_lost, folders.path, strerror(receiver.first_cause));
    if (is_here && !receiver.lost) {
        sync_assume_sent(&sender);
        sender.is_ignored = is_ignored;
        if (sync_send(&sender, SYNC_ROUND) && write(folders.bell[1], "", 1) == 1)
            send_rounds(&sender);
        int answer = fgetc(receiver.in);
        if (answer == SYNC_SEND_AGAIN) {
            sync_send_again(&sender);
            answer = sync_send(&sender, SYNC_LAST_ROUND) ? fgetc(receiver.in) : EOF;
        }
        if (answer == SYNC_COMPLETE)
            send(folders.bell[1], "", 1, MSG_NOSIGNAL);
    }
    close(folders.bell[1]);
    return NULL;
}

static int open_up(const char *path, const struct stat *status, UNUSED int kind,
                   UNUSED struct FTW *walk)
{
    if (S_ISDIR(status->st_mode) && (status->st_mode & 0700) != 0700)
        chmod(path, 0700);
    return 0;
}

static bool empty_root(void)
{
    nftw(folders.path, open_up, 16, FTW_PHYS);
    return empty_folder((char *[]){(char *)folders.path}) == 0;
}

/* The path is known beforehand, so another user may have taken it. */
static bool make_roots(const struct exec_request *exec_request)
{
    struct stat status;
    mkdir(exec_request->synced_path, 0700);
    int fd = open(exec_request->synced_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    errno = EEXIST;
    if (status.st_uid != geteuid() || (status.st_mode & 077) || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return false;

    folders.path = exec_request->synced_path;
    bool is_made = empty_root();
    for (size_t i = 0; is_made && exec_request->synced[i]; i++) {
        const char *name = exec_request->synced[i];
        mkdirat(fd, name, 0755);
        folders.roots[i] =
            (struct sync_root){name, openat(fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
        is_made = folders.roots[i].fd >= 0;
    }
    return is_made;
}

static bool start_thread(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, folders.bell) != 0)
        return false;
    folders.stream = ends[0];
    mux_open(MUX_STREAM_FILES, (struct mux_stream_ends){ends[1], .to = ends[1]});
    return thread_start(&(pthread_t){0}, keep_in_step, NULL);
}

/* True if it rang, and false if it hung up. */
static bool await_thread(bool (*turn)(int own))
{
    ssize_t count;
    while ((count = recv(folders.bell[0], &(char){0}, 1, MSG_DONTWAIT)) < 0 &&
           turn(folders.bell[0]))
        ;
    return count == 1;
}

bool synced_folders_fetch(const struct exec_request *exec_request, bool (*turn)(int own))
{
    if (!exec_request->synced_path)
        return true;
    if (make_roots(exec_request) && start_thread())
        return folders.is_fetched = await_thread(turn);
    fprintf(stderr, "hermes-egress: cannot make %s on the far side: %s\n",
            exec_request->synced_path,
            errno == EWOULDBLOCK ? "another command is using that copy" : strerror(errno));
    return false;
}

/* What the host does not have stays, since it is the only copy. */
void synced_folders_return(bool (*turn)(int own))
{
    bool is_spare = !folders.is_fetched ||
                    (send(folders.bell[0], "", 1, MSG_NOSIGNAL) == 1 && await_thread(turn));
    if (is_spare && folders.path && empty_root())
        rmdir(folders.path);
}
