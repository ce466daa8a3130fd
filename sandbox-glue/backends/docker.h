/* Shared by the two halves of the Docker and Podman backend: docker.c makes containers, and
 * docker_named.c keeps those that have a name. */
#pragma once

#include "sandbox-glue/backends/backend.h"
#include "sandbox-glue/engine/container.h"
#include "state/sandbox_spec.h"

/* All the flags that make the plan's container, up to the image and the helper's job. */
void docker_add_container(struct engine_command *command, const struct plan *plan,
                          const char *sandbox, const struct admitted *admitted);

/* The folder to start in, which `run` makes if it is missing, and `exec` does not. */
void docker_add_workdir(struct engine_command *command, const struct plan *plan);

/* The same, with the flags that attach our standard streams. */
void docker_add_session(struct engine_command *command, const struct plan *plan);

/* Whether the helper's `session` runs the command: to sync folders, or to give it its terminal. */
bool docker_uses_session(const struct plan *plan);

/* The image's entrypoint with the command, or with its own default. */
void docker_list_command(const struct plan *plan, const struct admitted *admitted,
                         bool with_entrypoint, struct strvec *out);

/* The image that is used when no flag names one. */
char *docker_default_image(const struct config *config, struct error *error);

MUST_CHECK bool named_compare(const struct plan *plan, struct sandbox_spec *spec,
                              struct error *error);
MUST_CHECK bool named_run(const struct plan *plan, struct registration *sandbox,
                          const struct admitted *admitted, int *exit_code, struct error *error);

/* Where a persistent sandbox's files are on the host. `part` may be NULL. */
char *named_data_path(const char *sandbox, const char *part);
char *named_volume(const char *sandbox, const char *part); /* in its place, on a remote engine */

/* These serve the wrapper's containers too. */
extern const struct lasting_ops named_ops;
