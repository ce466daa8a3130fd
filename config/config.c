#include "config/config.h"

#include <errno.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "config/compatibility.h"
#include "config/schema.h"
#include "config/values.h"
#include "state/folder.h"

static bool read_version(struct reader *reader, const struct yaml *node, UNUSED void *target)
{
    return string_is(node->text, "1") ||
           schema_fail(reader, node, "this release reads version 1 only; upgrade hermes-egress");
}

static bool read_address(struct reader *reader, const struct yaml *node, void *target)
{
    return schema_expect_text(reader, node) &&
           (value_listen_address(node->text, target, reader->error) || schema_locate(reader, node));
}

static bool read_listen(struct reader *reader, const struct yaml *node, void *target)
{
    struct config *config = target;
    if (!SCHEMA_ARRAY(reader, node, read_address, &config->listen))
        return false;
    if (config->listen.count > MOST_LISTENERS)
        return schema_fail(reader, node, "at most %d addresses fit here", MOST_LISTENERS);

    const struct address *addresses = config->listen.items;
    for (size_t i = 0; i < config->listen.count; i++)
        for (size_t j = 0; j < i; j++)
            if (address_equal(&addresses[i], &addresses[j]))
                return schema_fail(reader, node, "%s is listed twice; remove one",
                                   address_format(&addresses[i]).text);
    return true;
}

static bool read_listen_tls(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"certificate", read_text, offsetof(struct listener_tls, certificate)},
        {"key", read_text, offsetof(struct listener_tls, key)},
        {0},
    };
    struct listener_tls *tls = target;
    if (node->kind != YAML_MAP)
        return read_flag(reader, node, &tls->is_on);
    tls->is_on = true;
    return schema_map(reader, node, settings, tls) &&
           ((tls->certificate && tls->key) ||
            schema_fail(reader, node,
                        "name both files, `certificate` and `key`; or write true, and our own CA "
                        "signs one"));
}

static bool read_metrics(struct reader *reader, const struct yaml *node, void *target)
{
    struct address *address = ARENA_NEW(&reader->config->arena, struct address, 1);
    *(const struct address **)target = address;
    return read_address(reader, node, address);
}

static bool read_number(struct reader *reader, const struct yaml *node, size_t most, size_t *target)
{
    return schema_expect_text(reader, node) &&
           (value_number(node->text, 1, most, target, reader->error) ||
            schema_locate(reader, node));
}

static bool read_workers(struct reader *reader, const struct yaml *node, void *target)
{
    return read_number(reader, node, 64, target);
}

static bool read_count(struct reader *reader, const struct yaml *node, void *target)
{
    return read_number(reader, node, 1000000, target);
}

static bool read_audit_files(struct reader *reader, const struct yaml *node, void *target)
{
    return read_number(reader, node, MOST_AUDIT_FILES, target);
}

static bool read_limits(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"head_bytes", read_size, offsetof(struct limits, head_bytes)},
        {"buffered_body_bytes", read_size, offsetof(struct limits, buffered_body_bytes)},
        {"head_timeout", read_duration, offsetof(struct limits, head_timeout)},
        {"silence_timeout", read_duration, offsetof(struct limits, silence_timeout)},
        {"connections", read_count, offsetof(struct limits, connections)},
        {"memory", read_size, offsetof(struct limits, memory)},
        {"audit_bytes", read_size, offsetof(struct limits, audit_bytes)},
        {"returned_bytes", read_size, offsetof(struct limits, returned_bytes)},
        {"returned_files", read_count, offsetof(struct limits, returned_files)},
        {"audit_files", read_audit_files, offsetof(struct limits, audit_files)},
        {0},
    };
    return schema_map(reader, node, settings, target);
}

static bool read_bitwarden(struct reader *reader, const struct yaml *node, void *target)
{
    static const struct setting settings[] = {
        {"project_id", read_text, offsetof(struct bitwarden_settings, project_id)},
        {"server_url", read_text, offsetof(struct bitwarden_settings, server_url)},
        {"access_token_env", read_variable, offsetof(struct bitwarden_settings, access_token_env)},
        {0},
    };
    return schema_map(reader, node, settings, target);
}

static const struct setting top_level[] = {
    {"version", read_version, 0},
    {"listen", read_listen, 0},
    {"listen_tls", read_listen_tls, offsetof(struct config, listen_tls)},
    {"metrics", read_metrics, offsetof(struct config, metrics)},
    {"workers", read_workers, offsetof(struct config, workers)},
    {"credentials", read_credentials, 0},
    {"allow", read_allow, 0},
    {"deny", read_deny, 0},
    {"unknown_hosts", read_unknown_hosts, offsetof(struct config, asks)},
    {"upstream", read_upstream, offsetof(struct config, upstream)},
    {"sandbox", read_sandbox, offsetof(struct config, sandbox)},
    {"prices", read_prices, 0},
    {"ledger", read_ledger, offsetof(struct config, ledger)},
    {"agents", read_agents, 0},
    {"bitwarden", read_bitwarden, offsetof(struct config, bitwarden)},
    {"limits", read_limits, offsetof(struct config, limits)},
    {0},
};

const char config_defaults[] =
    "listen: 127.0.0.1:9090\n"
    "workers: 1\n"
    "sandbox: {container_cpu: 1, container_memory: 5120, container_disk: 51200,\n"
    "  lifetime_seconds: 300, container_persistent: true, docker_network: true,\n"
    "  python: python3, network_probes: [1.1.1.1:443, 8.8.8.8:443]}\n"
    "limits: {head_bytes: 64KiB, buffered_body_bytes: 16MiB, head_timeout: 30s,\n"
    "  silence_timeout: 15m, connections: 2048, memory: 256MiB, audit_bytes: 64MiB,\n"
    "  audit_files: 4, returned_bytes: 2048MiB, returned_files: 200000}\n";

static bool read_document(struct reader *reader, struct bytes text)
{
    struct config *config = reader->config;
    const struct yaml *root = yaml_parse(text, config->file, &config->arena, reader->error);
    return root && schema_map(reader, root, top_level, config);
}

struct config *config_parse(struct bytes text, const char *file, struct error *error)
{
    AUTO_BUF clean = {0};
    text_normalize(text, &clean);

    struct config *config = NEW(struct config);
    config->file = arena_copy(&config->arena, bytes_of(file));
    config->text = bytes_at(arena_copy(&config->arena, buf_view(&clean)), buf_len(&clean));

    struct reader reader = {config, error};
    bool is_read =
        read_document(&reader, bytes_of(config_defaults)) && read_document(&reader, config->text);
    if (is_read)
        yield_added_hosts(config);
    if (!is_read || !check_tunnels(&reader) || !check_only(&reader))
        config_release(&config);
    return config;
}

struct config *config_load(struct error *error)
{
    const char *path = state_path(STATE_CONFIG);
    AUTO_BUF text = {0};
    if (file_read(path, LARGEST_CONFIG, &text, error))
        return config_parse(buf_view(&text), path, error);

    if (error->number == ENOENT)
        error_set(error, false, "%s does not exist yet; run `hermes-egress setup`", path);
    return NULL;
}

void config_free(struct config *config)
{
    if (config)
        arena_free(&config->arena);
    free(config);
}

void config_release(struct config **config)
{
    config_free(*config);
    *config = NULL;
}

const struct credential *config_credential(const struct config *config, struct bytes variable)
{
    for (size_t i = 0; i < config->credentials.count; i++)
        if (strv_has(config->credentials.items[i].variables, variable))
            return &config->credentials.items[i];
    return NULL;
}

bool credential_serves_models(const struct credential *credential)
{
    return credential->api || credential->kind == KEY_CODEX ||
           (credential->provider && credential->provider->serves_models);
}

bool config_name_credentials(const struct config *config, strv listed, struct strvec *out,
                             struct error *error)
{
    AUTO_STRVEC known = {0};
    for (size_t i = 0; i < config->credentials.count; i++)
        STRVEC_ADD(&known, config->credentials.items[i].name);

    for (; listed && *listed; listed++) {
        const struct credential *credential = config_credential(config, bytes_of(*listed));
        const char *nearest = credential ? NULL : strv_nearest(strvec_items(&known), *listed);
        if (nearest)
            return fail_usage(error, "there is no credential %s; did you mean %s?",
                              value_shown(*listed), nearest);
        if (!credential)
            return fail_usage(error,
                              "there is no credential %s; `hermes-egress status` lists them, and "
                              "`hermes-egress protect` adds one",
                              value_shown(*listed));
        strvec_add_once(out, bytes_of(credential->name));
    }
    return true;
}

char *config_resolve_path(const struct config *config, const char *path)
{
    AUTO_STRING *folder = path_folder(config->file);
    return path_resolve(path, folder);
}

struct config *config_load_or_empty(struct error *error)
{
    const char *path = state_path(STATE_CONFIG);
    return file_exists(path) ? config_load(error) : config_parse(NO_BYTES, path, error);
}
