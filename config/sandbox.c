/* The `sandbox` section: Hermes' `terminal:` keys by the same names, and a few of our own. */
#include <stdlib.h>

#include "config/schema.h"
#include "config/values.h"

static bool read_cores(struct reader *reader, const struct yaml *node, void *target)
{
    char *end;
    double cores = *(double *)target = strtod(node->text, &end);
    return (is_digit(*node->text) && !*end && cores <= 4096 && (cores == 0 || cores >= 0.01)) ||
           schema_fail(reader, node, "write a number of cores, such as 2 or 0.5; 0 is no limit");
}

/* Hermes writes a bare number, of megabytes. */
static bool read_megabytes(struct reader *reader, const struct yaml *node, void *target)
{
    size_t size, *megabytes = target;
    if (!schema_expect_text(reader, node))
        return false;
    if (!value_size(node->text, &size, reader->error))
        return schema_locate(reader, node);

    *megabytes = bytes_all(bytes_of(node->text), is_digit) ? size : size / MIB;
    return size == 0 || *megabytes >= 6 ||
           schema_fail(reader, node,
                       "write megabytes, such as 5120, or a size such as 5GiB; 0 is no limit");
}

static bool read_time_limit(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_duration(node->text, target, reader->error) || schema_locate(reader, node));
}

bool read_variables(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_variable, target);
}

static bool read_only(struct reader *reader, const struct yaml *node, void *target)
{
    reader->config->sandbox.only_line = node->key->line;
    return read_variables(reader, node, target);
}

bool check_only(struct reader *reader)
{
    const struct config *config = reader->config;
    AUTO_STRVEC known = {0};
    return config_name_credentials(config, config->sandbox.only, &known, reader->error) ||
           fail_in(reader->error, "%s:%u: only", config->file, config->sandbox.only_line);
}

static bool read_port(struct reader *reader, const struct yaml *node, void *target)
{
    size_t port;
    return read_text(reader, node, target) &&
           (value_number(node->text, 1, 65535, &port, reader->error) ||
            schema_locate(reader, node));
}

static bool read_ports(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_strv(reader, node, read_port, target);
}

bool read_environment(struct reader *reader, const struct yaml *node, void *target)
{
    if (!schema_expect_map(reader, node, "NAME"))
        return false;

    const char **entries = ARENA_NEW(&reader->config->arena, const char *, node->count + 1);
    *(strv *)target = entries;
    YAML_EACH (value, node) {
        const char *name;
        if (!read_variable(reader, value->key, &name) ||
            (value->first && !schema_expect_text(reader, value)))
            return false;
        AUTO_STRING *entry = string_format("%s=%s", name, value->text);
        *entries++ = arena_copy(&reader->config->arena, bytes_of(entry));
    }
    return true;
}

static bool read_link(struct reader *reader, const struct yaml *node, void *target)
{
    if (!schema_expect_text(reader, node))
        return false;
    *(bool *)target = string_is(node->text, "stream");
    return strv_has(STRV("auto", "stream"), bytes_of(node->text)) ||
           schema_fail(reader, node, "write auto or stream");
}

static bool read_modal_mode(struct reader *reader, const struct yaml *node, void *target)
{
    return read_text(reader, node, target) &&
           (strv_has(STRV("auto", "direct", "managed"), bytes_of(node->text)) ||
            schema_fail(reader, node, "write auto or direct"));
}

static bool read_probe(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_listen_address(node->text, target, reader->error) || schema_locate(reader, node));
}

static bool read_probes(struct reader *reader, const struct yaml *node, void *target)
{
    struct sandbox_settings *sandbox = target;
    return SCHEMA_ARRAY(reader, node, read_probe, &sandbox->probes) &&
           ((sandbox->probes.count && sandbox->probes.count <= MOST_NETWORK_PROBES) ||
            schema_fail(reader, node, "write from 1 to %d addresses with their ports",
                        MOST_NETWORK_PROBES));
}

#define AT(member) offsetof(struct sandbox_settings, member)

/* Hermes' own come first, up to `backend`, whose values differ from ours. */
static const struct setting settings[] = {
    {"docker_image", read_text, AT(docker_image)},
    {"cwd", read_text, AT(cwd)},
    {"container_cpu", read_cores, AT(cores)},
    {"container_memory", read_megabytes, AT(memory_mb)},
    {"container_disk", read_megabytes, AT(disk_mb)},
    {"container_persistent", read_flag, AT(is_persistent)},
    {"lifetime_seconds", read_time_limit, AT(lifetime)},
    {"timeout", read_time_limit, AT(timeout)},
    {"docker_network", read_flag, AT(has_network)},
    {"docker_mount_cwd_to_workspace", read_flag, AT(mounts_cwd)},
    {"docker_run_as_host_user", read_flag, AT(runs_as_host_user)},
    {"docker_volumes", read_texts, AT(volumes)},
    {"docker_forward_env", read_variables, AT(forwarded)},
    {"docker_env", read_environment, AT(environment)},
    {"docker_extra_args", read_texts, AT(extra_args)},
    {"modal_image", read_text, AT(modal_image)},
    {"modal_mode", read_modal_mode, AT(modal_mode)},
    {"daytona_image", read_text, AT(daytona_image)},
    {"vercel_image", read_text, AT(vercel_image)},
    {"vercel_runtime", read_text, AT(vercel_runtime)},
    {"backend", read_text, AT(backend)},
    {"engine", read_text, AT(engine)},
    {"link", read_link, AT(forces_stream)},
    {"ssh_host", read_text, AT(ssh_host)},
    {"via", read_text, AT(via)},
    {"python", read_text, AT(python)},
    {"max_lifetime", read_time_limit, AT(max_lifetime)},
    {"network_probes", read_probes, 0},
    {"budget", read_dollars, AT(budget)},
    {"only", read_only, AT(only)},
    {"host_ports", read_ports, AT(host_ports)},
    {"expose", read_variables, AT(exposed)},
    {"unsafe_mounts", read_texts, AT(unsafe_mounts)},
    {0},
};

bool read_sandbox(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_map(reader, node, settings, target);
}

void config_hermes_keys(struct strvec *out)
{
    for (const struct setting *setting = settings; !string_is(setting->key, "backend"); setting++)
        strvec_add(out, bytes_of(setting->key));
}

bool config_override_sandbox(struct config *config, const char *key, const char *value,
                             struct error *error)
{
    const struct yaml node = {YAML_TEXT, .text = arena_copy(&config->arena, bytes_of(value))};
    const struct setting *setting = settings;
    while (!string_is(setting->key, key))
        setting++;
    return setting->read(&(struct reader){config, error}, &node,
                         (char *)&config->sandbox + setting->offset);
}
