#include "sandbox-glue/backends/synced_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/thread.h"

static void *keep_in_step(void *owner)
{
    struct synced_folders *folders = owner;
    bool is_sent = sync_send(&folders->sender, SYNC_ROUND);
    sync_sender_free(&folders->sender);
    for (int end; is_sent && folders->last_round != SYNC_LAST_ROUND &&
                  (end = sync_receive(&folders->receiver));)
        folders->last_round = end;
    fd_write(fileno(folders->sender.out), BYTES("."));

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
    }
    if (!folders->roots[0].name)
        return true;
    if (!platform_socket_pair(ends, BLOCKING))
        return fail_errno(error, "cannot send the copy");

    *stream = ends[1];
    folders->receiver = (struct sync_receiver){must(fdopen(ends[0], "r")), folders->roots,
                                               (int64_t)limits->returned_bytes,
                                               .room_entries = (int64_t)limits->returned_files};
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
