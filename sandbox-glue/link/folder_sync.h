/* Keeps folders alike at the two ends of a stream. The host sends them whole, and the sandbox then
 * sends back what changes, in rounds. Uses libc alone, since the helper links it. */
#pragma once

#include <stdio.h>

#include "base/core.h"

#define SYNC_WORKSPACE "workspace"
#define SYNC_HOME      "home"

/* On the stream, each path starts with the name of one of these. A list ends with a NULL name. */
struct sync_root {
    const char *name;
    int fd;
};

enum { MOST_SYNC_ROOTS = 2, SYNC_LONGEST_PATH = 4000, SYNC_LARGEST_PAYLOAD = 65536 };

enum sync_kind {
    SYNC_FOLDER = 'd', /* a path */
    SYNC_FILE = 'f',   /* a path; SYNC_DATA follows, up to an empty one */
    SYNC_DATA = 'b',
    SYNC_LINK = 'l',       /* a path, a NUL, and the target */
    SYNC_REMOVE = 'r',     /* a path; a folder is empty by then */
    SYNC_UNREADABLE = 'u', /* a path */
    SYNC_ROUND = '.',      /* the end of a round */
    SYNC_LAST_ROUND = '!', /* the same; the receiver answers with one of the next bytes */
};

enum { SYNC_COMPLETE = '.', SYNC_SEND_AGAIN = '?', SYNC_INCOMPLETE = 'x' };

/* Each record starts with this. Both ends are little-endian. */
struct sync_header {
    uint16_t kind, mode;
    uint32_t length;
    int64_t modified; /* in seconds */
};

/* What the folders held when they were last looked at. It starts zeroed. */
struct sync_listing {
    struct sync_entry *entries;
    size_t count;
};

struct sync_sender {
    FILE *out;
    const struct sync_root *roots;
    struct sync_listing sent;

    /* Optional. Such a path is left out unless it was there before, and such a folder is not looked
     * into. */
    bool (*is_ignored)(const char *path);
};

/* Takes the folders as they are now for sent. */
void sync_assume_sent(struct sync_sender *sender);

/* Sends what has changed since then. False if the stream has ended. */
MUST_CHECK bool sync_send(struct sync_sender *sender, enum sync_kind end);

/* Has the next round repeat all that earlier ones have sent. */
void sync_send_again(struct sync_sender *sender);
void sync_sender_free(struct sync_sender *sender);

struct sync_receiver {
    FILE *in;
    const struct sync_root *roots;
    struct sync_room {
        int64_t bytes, entries;
    } rooms[MOST_SYNC_ROOTS]; /* by how much each may still grow */
    bool keeps_times;

    /* What could not be stored, and of the first of those the path and the errno: EFBIG or EMLINK
     * where the room has run out. */
    size_t lost;
    char first_lost[200];
    int first_cause;
};

/* Stores one round, and returns its end; or 0 if the stream ends first or makes no sense. Trusts
 * the sender in nothing: it follows no link, and a file is replaced whole or not at all. */
int sync_receive(struct sync_receiver *receiver);
