/* A session's command, with standard streams that travel over the stream link. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "sandbox-glue/helper/exec_request.h"

/* We get it when a command on a terminal is suspended. */
#define COMMAND_STOPPED_SIGNAL SIGUSR1

struct command {
    pid_t pid;      /* our child, which ends with the command */
    pid_t group;    /* the command's */
    int streams[3]; /* its own ends */
    int terminal;   /* our end of its terminal, or -1 */
    struct mux_stream *output, *errors;
};

/* Opens the streams. From here on, our own complaints go where the command's will. */
MUST_CHECK bool command_connect(struct command *command, const struct exec_request *exec_request);

/* In a session of its own. */
MUST_CHECK bool command_start(struct command *command, const struct exec_request *exec_request);

/* Collects the children that have ended. True once the command is among them. */
bool command_collect(struct command *command, int *exit_code);

/* Ends every process that the command has left behind. */
void command_clear_away(void);
