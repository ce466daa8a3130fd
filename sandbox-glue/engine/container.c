#include "sandbox-glue/engine/container.h"

#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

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
    WORDS_ADD(&command.argv, engine, verb);
    words_add_all(&command.environment, (names)environ);
    return command;
}

void engine_command_free(struct engine_command *command)
{
    words_free(&command->argv);
    words_free(&command->environment);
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

static void mount_furnishings(struct engine_command *command, const char *sandbox)
{
    AUTO_MOUNTS own = {0};
    furnishings_list(sandbox, &command->furnishing, &own);
    LIST_EACH (struct mount, mount, &own.all, node)
        mount_add_flags(&(struct mount){.source = mount->source, mount->target, "ro,z", true},
                        &command->argv);
}

void container_add_isolation(struct engine_command *command, const char *sandbox, bool is_air_gap,
                             bool can_write_stores)
{
    struct words *argv = &command->argv;
    AUTO_STRING *home = container_home_label();
    WORDS_ADD(argv, "--network=none", "--entrypoint", INSIDE_HELPER, "--label", home, "--label");
    words_printf(argv, SANDBOX_LABEL "=%s", sandbox);
    command->furnishing.is_air_gap = is_air_gap;
    command->furnishing.covers_stores = !can_write_stores && !command->streams;
    if (!command->streams)
        mount_furnishings(command, sandbox);

    /* Left unset, these are filled in from the host's own settings, with any password. */
    for (names name = NAMES("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY",
                            "all_proxy", "FTP_PROXY", "ftp_proxy");
         *name; name++)
        if (is_air_gap || to_lower(**name) != 'h') {
            WORDS_ADD(argv, "-e");
            words_printf(argv, "%s=", *name);
        }
    if (!is_air_gap)
        WORDS_ADD(argv, "--sysctl", "net.ipv4.ip_unprivileged_port_start=0");
}

void container_add_mounts(struct engine_command *command, const struct mounts *mounts)
{
    command->furnishing.others = mounts;
    LIST_EACH (struct mount, mount, &mounts->all, node)
        mount_add_flags(mount, &command->argv);
}

/* These are no secrets, and only -e overrides the proxies of the client's own settings. */
void container_add_link_variables(struct engine_command *command, const struct config *config,
                                  const struct image *image, const struct admitted *admitted)
{
    AUTO_WORDS own = {0};
    environment_for_link(config, words_list(&image->environment), &own);
    for (names entry = words_list(&own); *entry; entry++) {
        struct bytes rest = bytes_of(*entry);
        AUTO_STRING *name = bytes_copy(bytes_cut(&rest, '='));
        if (!names_value(words_list(&admitted->variables), name))
            WORDS_ADD(&command->argv, "-e", *entry);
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
    words_set(&command->environment, name, value);
    WORDS_ADD(&command->argv, "-e");
    words_add(&command->argv, name);
}

void container_add_variables(struct engine_command *command, names variables)
{
    AUTO_WORDS entries = {0};
    environment_admit(&entries, variables);
    for (names entry = words_list(&entries); *entry; entry++)
        add_variable(command, *entry);
    WORDS_ADD(&command->argv, "--env-file");
    words_printf(&command->argv, "/dev/fd/%d", CHILD_EXTRA_FD);
}

void container_add_image(struct engine_command *command, const char *image, bool is_lasting)
{
    WORDS_ADD(&command->argv, image);
    if (command->furnishing.is_air_gap)
        WORDS_ADD(&command->argv, "exec");
    else if (command->streams)
        WORDS_ADD(&command->argv, "await", is_lasting ? "0" : "40");
    else
        WORDS_ADD(&command->argv, "link");
}

bool engine_command_child(struct engine_command *command, struct child *out, struct error *error)
{
    command->env_fd = platform_memory_file();
    if (command->env_fd < 0 || !fd_write(command->env_fd, buf_view(&command->env_file)))
        return fail_errno(error, "cannot pass the variables on");
    *out =
        (struct child){words_list(&command->argv), .environment = words_list(&command->environment),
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
    *streams = config->sandbox.forces_stream || traits->is_elsewhere ||
               names_have(words_list(&flags->passed), BYTES("runsc"));
    if (*streams && flags->is_read_only)
        return fail_usage(
            error, "--read-only is refused: the stream link copies its helper into the container");
    LIST_EACH (struct mount, mount, &mounts->all, node)
        if (traits->is_remote && mount->shown)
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
    return engine_command_child(command, &client, error) && process_collect(&client, id, error) &&
           (!command->streams || carrier_furnish(command->argv.items[0], container, sandbox,
                                                 &command->furnishing, error));
}

struct container {
    const char *engine, *name;
};

static void remove_container(const void *owner)
{
    const struct container *container = owner;
    struct error error;

    /* Podman's `rm -f` would first wait for it to stop by itself. */
    if (engine_call(container->engine, NAMES("kill", container->name), NULL, &error) ||
        !strcasestr(error.text, "no such container"))
        engine_try(container->engine, NAMES("rm", "-f", "-v", container->name));
}

/* It may still be in the making. */
static void remove_abandoned(const void *container)
{
    for (int i = 0; i < 3; i++, clock_sleep(SECONDS(1)))
        remove_container(container);
}

static bool start_client(struct engine_command *command, const char *container, const char *sandbox,
                         pid_t *pid, struct error *error)
{
    const char *engine = command->argv.items[0];
    struct child client;
    AUTO_BUF id = {0};
    if (!command->streams)
        return engine_command_child(command, &client, error) && process_start(&client, pid, error);
    return container_create(command, container, sandbox, &id, error) &&
           (command->furnishing.is_air_gap ||
            carrier_ensure(engine, container, sandbox, false, error)) &&
           process_start(&(struct child){.argv = NAMES(engine, "start", "-a", "-i", container)},
                         pid, error);
}

bool container_attend(struct engine_command *command, const char *name, const char *sandbox,
                      millis time_limit, bool can_detach, int *exit_code, struct error *error)
{
    struct container container = {command->argv.items[0], name};
    struct attendance attendance = {
        .time_limit = time_limit, .end = remove_container, .what = &container};
    struct janitor janitor = janitor_start(remove_abandoned, &container);
    bool started = start_client(command, name, sandbox, &attendance.pid, error);
    bool finished = started && foreground_wait(&attendance, exit_code, error);

    /* A client that is interrupted or detached leaves its container behind, in spite of --rm. */
    if (attendance.was_signalled)
        clock_sleep(200);
    bool saw_it_end = finished && *exit_code == 0 && !attendance.was_signalled && !can_detach;
    if (!saw_it_end)
        remove_container(&container);
    janitor_dismiss(&janitor);
    return finished;
}
