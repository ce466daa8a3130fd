/* The helper's jobs. Each gets the arguments after its name, and returns an exit code. */
#pragma once

#include "base/core.h"

int execute(char **argv);            /* COMMAND... */
int serve_exec_request(char **argv); /* ID [READ-ONLY-PATH...] -- COMMAND... */
int send_signal(char **argv);        /* ID NUMBER */
int probe(char **argv);              /* [HOST]: for `doctor` */
int empty_folder(char **argv);       /* FOLDER */
int run_session(char **argv);        /* REACH */
int print_accounts(char **argv);     /* UID GID */
int forward(char **argv);
int frame_as_text(char **argv); /* COMMAND... */
int await_link(char **argv);    /* SECONDS [COMMAND...]; 0 is for ever */
int isolate(char **argv);       /* [COMMAND...]: on the host, before bwrap or Apptainer */

/* A connection to a port of the link's address, or -1. */
int dial_transparent_listener(uint16_t port);

/* Adds our CA to the image's own stores, if we may write to them. */
void trust_install(void);

/* Makes our DNS the container's, where nothing could be mounted. */
void resolver_install(void);

/* Reads up to `size` - 1 bytes of a file and ends them with a NUL. Returns their count. */
size_t read_file(const char *path, char *into, size_t size);

/* As a shell reports a status from waitpid(). */
int exit_code_of(int status);

/* Takes over the host's terminal type, language and time zone, as far as this system has the files
 * for them. */
void host_settings_adopt(void);
