/* From the flags of `run` and the config to a plan. */
#pragma once

#include "cli/common/command.h"
#include "sandbox-glue/backends/backend.h"
#include "state/sandbox_spec.h"

/* The flags that shape a sandbox, as FLAG=VALUE with absolute paths. A named sandbox keeps those of
 * its spec that are not given again; the user is told of the mounts among them. */
void run_lasting_flags(const struct arguments *arguments, const struct sandbox_spec *spec,
                       struct strvec *out, struct strvec *notices);

/* Lays the flags over `config`, fills in the plan, and returns its backend. */
const struct backend *run_plan(const struct arguments *arguments, strv lasting,
                               struct config *config, struct plan *plan, struct error *error);

/* Writes what the daemon and later launchers need to know. */
MUST_CHECK bool run_fill_spec(const struct arguments *arguments, strv lasting,
                              const struct plan *plan, struct sandbox_spec *spec,
                              struct error *error);

/* Adds the values of one of the lasting flags. */
void run_lasting_values(strv lasting, const char *flag, struct strvec *out);

/* The rows of the flags that `run` and `agent` share. */
/* clang-format off */
#define RUN_FLAGS \
    {"--backend", NULL, "NAME", \
     "docker, podman, bwrap, apptainer, ssh, exec, kubernetes, modal, daytona, " \
     "vercel_sandbox, or local (no isolation)"}, \
    {"--ssh-host", NULL, "[USER@]HOST", "with --backend ssh: the remote machine"}, \
    {"--via", NULL, "PREFIX", "with --backend exec: what runs a command in the sandbox"}, \
    {"--link", NULL, "auto|stream", \
     "stream: carry a container's link over the engine's `exec`"}, \
    {"--image", NULL, "IMAGE", "default: Hermes' configured image, else python:3"}, \
    {"--name", NULL, "NAME", "one long-lived sandbox that later runs share"}, \
    {"--workdir", "-w", "DIR", "the folder that the command starts in"}, \
    {"--only", NULL, "NAME,...", \
     "grant just these credentials, or `none`; the others' hosts close"}, \
    {"--allow", NULL, "HOST", "let this sandbox reach a further host"}, \
    {"--ask", NULL, NULL, "let a request for any other host wait for `approve`"}, \
    {"--budget", NULL, "USD", "the most that it may spend on models"}, \
    {"--token-ttl", NULL, "DURATION", "its tokens stop working after this long"}, \
    {"--env", "-e", "NAME[=VALUE]", "pass a variable on; keys in it become tokens"}, \
    {"--expose", NULL, "NAME", "pass an unprotected secret on as it is"}, \
    {"--workspace", NULL, "DIR", "mount a project at /workspace, and run as you"}, \
    {"--copy", NULL, "DIR", "the same with a private copy; see `diff` and `apply`"}, \
    {"--include", NULL, "PATH", "bring an ignored path into the copy"}, \
    {"--volume", "-v", "SRC:DST[:ro]", "mount a file or folder"}, \
    {"--unsafe-mount", NULL, "PATH", "lift the refusal of this one path"}, \
    {"--publish", "-p", "[HOSTPORT:]PORT", "open a port of the sandbox on the host's loopback"}, \
    {"--host-port", NULL, "PORT", "let the sandbox reach this port of the host's loopback"}, \
    {"--no-network", NULL, NULL, "an air gap: no link, and no tokens"}, \
    {"--cpus", NULL, "N", "default 1; 0 is no limit"}, \
    {"--memory", NULL, "MB", "default 5120; 0 is no limit"}, \
    {"--disk", NULL, "MB", "default 51200; 0 is no limit"}, \
    {"--timeout", NULL, "DURATION", "end the command after this long, with exit code 124"}, \
    {"--host-user", NULL, NULL, "run with your user and group ids"}, \
    {"--ephemeral", NULL, NULL, "with --name: keep no files, and go away when idle"}, \
    {"--lifetime", NULL, "DURATION", "how long idle; default 300s"}
/* clang-format on */
