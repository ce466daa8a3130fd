#include "sandbox-glue/backends/synced_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/say.h"
#include "base/thread.h"

/* False if the stream ends before the last. */
static bool receive_rounds(struct synced_folders *folders)
{
    for (int end; (end = sync_receive(&folders->receiver));)
        if ((folders->last_round = end) == SYNC_LAST_ROUND)
            return true;
    return false;
}

static void answer(const struct synced_folders *folders, char byte)
{
    fd_write(fileno(folders->sender.out), bytes_at(&byte, 1));
}

static void *keep_in_step(void *owner)
{
    struct synced_folders *folders = owner;
    bool is_whole = sync_send(&folders->sender, SYNC_ROUND);
    sync_sender_free(&folders->sender);
    is_whole = is_whole && receive_rounds(folders);

    /* There may be room by now. */
    if (is_whole && folders->receiver.lost) {
        folders->receiver.lost = 0;
        folders->last_round = SYNC_ROUND;
        answer(folders, SYNC_SEND_AGAIN);
        is_whole = receive_rounds(folders);
    }
    answer(folders, is_whole && !folders->receiver.lost ? SYNC_COMPLETE : SYNC_INCOMPLETE);

    /* A helper that has said nonsense is not left waiting to be heard. */
    while (fgetc(folders->receiver.in) != EOF)
        ;
    return NULL;
}

bool synced_folders_start(struct synced_folders *folders, const struct plan *plan, int *stream,
                          struct error *error)
{
    const struct limits *limits = &plan->config->limits;
    int ends[2];
    *stream = -1;
    for (size_t i = 0; plan->synced[i].name; i++) {
        const char *source = plan->synced[i].source;
        folders->roots[i] = (struct sync_root){plan->synced[i].name,
                                               open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
        if (folders->roots[i].fd < 0)
            return fail_errno(error, "cannot read %s", source);
        if (flock(folders->roots[i].fd, LOCK_EX | LOCK_NB) != 0)
            return fail(error,
                        "another command is using that copy; a remote one takes one at a time");
    }
    if (!folders->roots[0].name)
        return true;
    if (!platform_socket_pair(ends, BLOCKING))
        return fail_errno(error, "cannot send the copy");

    *stream = ends[1];
    struct sync_room room = {(int64_t)limits->returned_bytes, (int64_t)limits->returned_files};
    folders->remote_path = plan->synced_path;
    folders->receiver =
        (struct sync_receiver){must(fdopen(ends[0], "r")), folders->roots, .rooms = {room, room}};
    folders->sender = (struct sync_sender){must(fdopen(fcntl(ends[0], F_DUPFD_CLOEXEC, 0), "w")),
                                           .roots = folders->roots};
    folders->is_running = thread_start(&folders->thread, keep_in_step, folders);
    return folders->is_running || fail(error, "cannot start a thread to send the copy");
}

bool synced_folders_finish(struct synced_folders *folders, struct error *error)
{
    const struct sync_receiver *receiver = &folders->receiver;
    if (folders->is_running)
        pthread_join(folders->thread, NULL);
    if (receiver->in) {
        fclose(receiver->in);
        fclose(folders->sender.out);
    }
    for (struct sync_root *root = folders->roots; root->name; root++)
        release_fd(&root->fd);

    if (receiver->lost || folders->last_round == SYNC_ROUND)
        say("if the far side outlives this command, all its files are in %s until the next one",
            folders->remote_path);
    if (receiver->lost)
        return fail(error, "%zu of the sandbox's changes did not come back, the first being %s: %s",
                    receiver->lost, receiver->first_lost,
                    receiver->first_cause == EFBIG    ? "it is past limits.returned_bytes"
                    : receiver->first_cause == EMLINK ? "it is past limits.returned_files"
                                                      : strerror(receiver->first_cause));
    return folders->last_round != SYNC_ROUND ||
           fail(error,
                "the sandbox's latest changes did not come back; the copy has the earlier ones");
}
