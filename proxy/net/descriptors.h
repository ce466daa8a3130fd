/* Descriptors that travel over a Unix socket. Uses libc alone, since the helper links it too. */
#pragma once

#include <sys/types.h>

#include "base/core.h"

enum { MOST_DESCRIPTORS = 64 };

struct descriptors {
    int items[MOST_DESCRIPTORS];
    size_t count;
};

#define AUTO_DESCRIPTORS CLEANUP(descriptors_close) struct descriptors

/* As send() and recv(). Received descriptors are added to `fds`; too many are an error. */
ssize_t descriptors_send(int socket, const void *data, size_t size, const struct descriptors *fds);
ssize_t descriptors_receive(int socket, void *data, size_t size, struct descriptors *fds);

/* The same, but those that this process has no room for are just lost. */
ssize_t descriptors_receive_some(int socket, void *data, size_t size, struct descriptors *fds);

/* Skips those that were taken, and so are -1. */
void descriptors_close(struct descriptors *fds);
