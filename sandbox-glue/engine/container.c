#include "sandbox-glue/engine/container.h"

#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/platform.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "state/folder.h"

struct engine_command engine_command_new(const char *engine, const char *verb)
{
    struct engine_command command = {.env_file.care = BUF_WIPED, .env_fd = -1};
    STRVEC_ADD(&command.argv, engine, verb);
    strvec_add_all(&command.environment, (strv)environ);
    return command;
}

void engine_command_free(struct engine_command *command)
{
    strvec_free(&command->argv);
    strvec_free(&command->environment);
    buf_free(&command->env_file);
    release_fd(&command->env_fd);
}

char *container_home_label(void)
{
    struct bytes home = bytes_of(state_path(STATE_FOLDER));
    unsigned char digest[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof digest + 1];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)home.ptr, home.len, NULL, 0);
    return string_format("hermes-egress.home=%.12s",
                         sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}

static void mount_injected_files(struct engine_command *command, const char *sandbox)
{
    AUTO_MOUNTS own = {0};
    injected_files_list(sandbox, &command->injection, &own);
    LIST_EACH (struct mount, mount, &own.all, node)
        mount_add_flags(&(struct mount){.source = mount->source, mount->target, "ro,z", true},
                        &command->argv);
}

void container_add_isolation(struct engine_command *command, const char *sandbox, bool is_air_gap,
                             bool can_write_stores)
{
    struct strvec *argv = &command->argv;
    AUTO_STRING *home = container_home_label();
    STRVEC_ADD(argv, "--network=none", "--entrypoint", INSIDE_HELPER, "--label", home, "--label");
    strvec_printf(argv, SANDBOX_LABEL "=%s", sandbox);
    command->injection.is_air_gap = is_air_gap;
    command->injection.covers_stores = !can_write_stores && !command->streams;
    if (!command->streams)
        mount_injected_files(command, sandbox);

    /* Left unset, these are filled in from the host's own settings, with any password. */
    for (strv name = STRV("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY",
                          "all_proxy", "FTP_PROXY", "ftp_proxy");
         *name; name++)
        if (is_air_gap || to_lower(**name) != 'h') {
            STRVEC_ADD(argv, "-e");
            strvec_printf(argv, "%s=", *name);
        }
    if (!is_air_gap)
        STRVEC_ADD(argv, "--sysctl", "net.ipv4.ip_unprivileged_port_start=0");
}

void container_add_mounts(struct engine_command *command, const struct mounts *mounts)
{
    command->injection.others = mounts;
    LIST_EACH (struct mount, mount, &mounts->all, node)
        mount_add_flags(mount, &command->argv);
}

/* These are no secrets, and only -e overrides the proxies of the client's own settings. */
void container_add_link_variables(struct engine_command *command, const struct config *config,
                                  const struct image *image, const struct admitted *admitted)
{
    AUTO_STRVEC own = {0};
    environment_for_link(config, strvec_items(&image->environment), &own);
    for (strv entry = strvec_items(&own); *entry; entry++) {
        struct bytes rest = bytes_of(*entry);
        AUTO_STRING *name = bytes_copy(bytes_cut(&rest, '='));
        if (!strv_value(strvec_items(&admitted->variables), name))
            STRVEC_ADD(&command->argv, "-e", *entry);
    }
}

static bool fits_env_file(struct bytes entry)
{
    if (entry.len > 32 * KIB || bytes_has(entry, "\n") || bytes_has(entry, "\r"))
        return false;
    for (size_t length = 1; entry.len && length; bytes_take(&entry, length))
        length = utf8_length(entry);
    return entry.len == 0;
}

/* It goes through a file in memory, where it cannot steer the engine's client either; the few
 * that such a file cannot hold go through its environment. */
static void add_variable(struct engine_command *command, const char *entry)
{
    struct bytes value = bytes_of(entry), name = bytes_cut(&value, '=');
    if (fits_env_file(bytes_of(entry))) {
        buf_printf(&command->env_file, "%s\n", entry);
        return;
    }
    strvec_set(&command->environment, name, value);
    STRVEC_ADD(&command->argv, "-e");
    strvec_add(&command->argv, name);
}

void container_add_variables(struct engine_command *command, strv variables)
{
    AUTO_STRVEC entries = {0};
    environment_admit(&entries, variables);
    for (strv entry = strvec_items(&entries); *entry; entry++)
        add_variable(command, *entry);
    STRVEC_ADD(&command->argv, "--env-file");
    strvec_printf(&command->argv, "/dev/fd/%d", CHILD_EXTRA_FD);
}

void container_add_image(struct engine_command *command, const char *image, bool is_lasting)
{
    STRVEC_ADD(&command->argv, image);
    if (command->injection.is_air_gap)
        STRVEC_ADD(&command->argv, "exec");
    else if (command->streams)
        STRVEC_ADD(&command->argv, "await", is_lasting ? "0" : "40");
    else
        STRVEC_ADD(&command->argv, "link");
}

bool engine_command_child(struct engine_command *command, struct child *out, struct error *error)
{
    command->env_fd = platform_memory_file();
    if (command->env_fd < 0 || !fd_write(command->env_fd, buf_view(&command->env_file)) ||
        lseek(command->env_fd, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot pass the variables on");
    *out = (struct child){strvec_items(&command->argv),
                          .environment = strvec_items(&command->environment),
                          .extra = CHILD_FD(command->env_fd)};
    return true;
}

struct engine_command engine_command_for_container(const char *engine, bool streams)
{
    struct engine_command command = engine_command_new(engine, streams ? "create" : "run");
    command.streams = streams;
    return command;
}

bool container_choose_link(const struct config *config, const struct engine_traits *traits,
                           const struct engine_flags *flags, const struct mounts *mounts,
                           bool *streams, struct error *error)
{
    *streams = config->sandbox.forces_stream || traits->is_elsewhere || traits->has_selinux ||
               strv_has(strvec_items(&flags->passed), BYTES("runsc"));
    if (*streams && flags->is_read_only)
        return fail_usage(
            error, "--read-only is refused: the stream link copies its helper into the container");
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (traits->is_remote && (mount->is_own || mount->is_vetted))
            return fail_usage(error, "a remote engine cannot mount a copy, or an agent's files; "
                                     "choose an engine on this machine, or --backend bwrap");
        else if (traits->is_remote && mount->shown)
            return fail_usage(
                error,
                "the mount of %s is refused: a remote engine would take that path on its own "
                "machine, where we cannot judge it. Use a volume of that engine",
                mount->source);
    return true;
}

bool container_create(struct engine_command *command, const char *container, const char *sandbox,
                      struct buf *id, struct error *error)
{
    struct child client;
    return engine_command_child(command, &client, error) && capture_output(&client, id, error) &&
           (!command->streams || exec_transport_inject(command->argv.items[0], container, sandbox,
                                                       &command->injection, error));
}

struct container {
    const char *engine, *name;
};

static void remove_container(const void *owner)
{
    const struct container *container = owner;
    struct error error;

    /* Podman's `rm -f` would first wait for it to stop by itself. */
    if (engine_call(container->engine, STRV("kill", container->name), NULL, &error) ||
        !strcasestr(error.text, "no such container"))
        engine_try(container->engine, STRV("rm", "-f", "-v", container->name));
}

/* It may still be in the making. */
static void remove_abandoned(const void *container)
{
    for (int i = 0; i < 3; i++, clock_sleep(SECONDS(1)))
        remove_container(container);
}

/* With the stream link, the command becomes the one that starts the container. */
static bool prepare_client(struct engine_command *command, const struct container *container,
                           const char *sandbox, struct child *client, struct error *error)
{
    AUTO_BUF id = {0};
    if (!command->streams)
        return engine_command_child(command, client, error);
    if (!container_create(command, container->name, sandbox, &id, error) ||
        (!command->injection.is_air_gap &&
         !exec_transport_ensure(container->engine, container->name, sandbox, false, error)))
        return false;
    strvec_assign(&command->argv,
                  STRV(container->engine, "start", "-a", "-i", command->detach_flag));
    STRVEC_ADD(&command->argv, container->name);
    *client = (struct child){.argv = strvec_items(&command->argv)};
    return true;
}

bool container_run_with(struct engine_command *command, const char *name, const char *sandbox,
                        container_client_runner *run_client, const void *owner, int *exit_code,
                        struct error *error)
{
    AUTO_STRING *engine = string_copy(command->argv.items[0]);
    struct container container = {engine, name};
    struct cleanup_process cleanup_process = cleanup_process_start(remove_abandoned, &container);
    struct child client;
    bool finished = prepare_client(command, &container, sandbox, &client, error) &&
                    run_client(owner, client, exit_code, error);
    remove_container(&container);
    cleanup_process_stop(&cleanup_process);
    return finished;
}

bool container_run(struct engine_command *command, const char *name, const char *sandbox,
                   millis time_limit, bool can_detach, int *exit_code, struct error *error)
{
    AUTO_STRING *engine = string_copy(command->argv.items[0]);
    struct container container = {engine, name};
    struct child client;
    struct foreground_child foreground = {
        .time_limit = time_limit, .end = remove_container, .what = &container};
    struct cleanup_process cleanup_process = cleanup_process_start(remove_abandoned, &container);
    bool started = prepare_client(command, &container, sandbox, &client, error) &&
                   process_start(&client, &foreground.pid, error);
    bool finished = started && foreground_wait(&foreground, exit_code, error);

    /* A client that is interrupted or detached leaves its container behind, in spite of --rm. */
    if (foreground.was_signalled)
        clock_sleep(200);
    bool saw_it_end = finished && *exit_code == 0 && !foreground.was_signalled && !can_detach;
    if (!saw_it_end)
        remove_container(&container);
    cleanup_process_stop(&cleanup_process);
    return finished;
}
