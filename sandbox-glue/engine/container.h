/* One call of an engine's client that puts something behind the link: `run`, `create` or `exec`.
 * The launcher and the wrapper both build theirs here. */
#pragma once

#include "base/process.h"
#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/engine/flags.h"
#include "sandbox-glue/launch/admission.h"
#include "sandbox-glue/launch/injected_files.h"
#include "sandbox-glue/workspace/mounts.h"

struct engine_command {
    struct strvec argv;
    struct buf env_file;
    struct strvec environment; /* the client's own */
    int env_fd;
    const char *detach_flag; /* for a client that attaches; or NULL */
    struct injection injection;
    bool streams; /* by the stream link, so the container is created, given our files, then started
                   */
};

#define AUTO_ENGINE_COMMAND CLEANUP(engine_command_free) struct engine_command

struct engine_command engine_command_new(const char *engine, const char *verb);
struct engine_command engine_command_for_container(const char *engine, bool streams);
void engine_command_free(struct engine_command *command);

/* Whether a container needs the stream link. Refuses what it then cannot have. */
MUST_CHECK bool container_choose_link(const struct config *config,
                                      const struct engine_traits *traits,
                                      const struct engine_flags *flags, const struct mounts *mounts,
                                      bool *streams, struct error *error);

/* The label that tells this installation's containers from any other's. */
char *container_home_label(void);

/* No network, our labels, the helper as the entrypoint; and, unless it is an air gap, the link and
 * the trust files. `can_write_stores` says that the helper will be root on a writable system. */
void container_add_isolation(struct engine_command *command, const char *sandbox, bool is_air_gap,
                             bool can_write_stores);

/* Comes before the isolation, whose trust files give way to these. */
void container_add_mounts(struct engine_command *command, const struct mounts *mounts);

/* The variables for the proxy, for trust and for git, unless `admitted` has its own. */
void container_add_link_variables(struct engine_command *command, const struct config *config,
                                  const struct image *image, const struct admitted *admitted);

/* No value stands in an argument. Java's options keep our trust store. */
void container_add_variables(struct engine_command *command, strv variables);

/* The image, and the helper's arguments up to the command that it is to become. */
void container_add_image(struct engine_command *command, const char *image, bool is_lasting);

/* Ready for process_start(); it borrows from `command`. */
MUST_CHECK bool engine_command_child(struct engine_command *command, struct child *out,
                                     struct error *error);

/* Runs the client to its end. With the stream link, the container is then ready to be started. */
MUST_CHECK bool container_create(struct engine_command *command, const char *container,
                                 const char *sandbox, struct buf *id, struct error *error);

/* Runs an engine's client in the foreground, and removes `container` after it, come what may.
 * `can_detach` says that the client may succeed while the container runs on. */
MUST_CHECK bool container_run(struct engine_command *command, const char *container,
                              const char *sandbox, millis time_limit, bool can_detach,
                              int *exit_code, struct error *error);

/* The same, but the caller starts the client and waits for it. */
typedef bool container_client_runner(const void *owner, struct child client, int *exit_code,
                                     struct error *error);
MUST_CHECK bool container_run_with(struct engine_command *command, const char *container,
                                   const char *sandbox, container_client_runner *run_client,
                                   const void *owner, int *exit_code, struct error *error);
