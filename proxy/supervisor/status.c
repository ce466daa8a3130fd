#include "proxy/supervisor/status.h"

#include <unistd.h>

#include "proxy/supervisor/audit_writer.h"
#include "proxy/ipc/control.h"
#include "proxy/supervisor/worker_pool.h"
#include "proxy/supervisor/metrics_listener.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/shared_listener.h"
#include "proxy/supervisor/supervisor.h"

static void describe_credential(cJSON *entry, const struct credential *credential)
{
    AUTO_WORDS hosts = {0};
    for (size_t i = 0; i < credential->hosts.count; i++)
        words_add(&hosts, bytes_of(host_format(&credential->hosts.items[i]).text));

    json_add_text(entry, "name", credential->name);
    json_add_names(entry, "variables", credential->variables);
    json_add_names(entry, "hosts", words_list(&hosts));
}

/* `keyring` is NULL when no daemon has read the keys. */
static void describe_credentials(cJSON *status, const struct config *config,
                                 const struct keyring *keyring, const struct holder *shared,
                                 bool shows_tokens)
{
    cJSON *array = must(cJSON_AddArrayToObject(status, "credentials"));
    for (size_t i = 0; config && i < config->credentials.count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        const struct key *key = keyring ? &keyring->keys[i] : NULL;
        bool lacks_key = key && !key->secret;

        cJSON *entry = json_append_object(array);
        describe_credential(entry, credential);
        json_add_flag(entry, "ready", key && !lacks_key);
        json_add_text(entry, "source", key && !lacks_key ? key->origin : NULL);
        json_add_text(entry, "problem", lacks_key ? key->origin : key ? key->trouble : NULL);
        if (key && key->project)
            json_add_text(entry, "project", key->project);
        if (key && key->project && key->is_quota_project)
            json_add_text(entry, "quota_project", key->project);
        if (shows_tokens)
            json_add_text(entry, "token",
                          lacks_key ? NULL : holder_token(shared, credential->name));
    }
}

cJSON *status_of_daemon(bool shows_tokens)
{
    cJSON *status = must(cJSON_CreateObject());
    json_add_flag(status, "running", true);
    json_add_number(status, "pid", getpid());
    json_add_text(status, "version", VERSION);
    json_add_number(status, "protocol", CONTROL_PROTOCOL);
    json_add_text(status, "problem", NULL);
    json_add_number(status, "audit_lost", (int64_t)audit_log_lost());
    crew_describe(status);
    shared_describe(status);
    json_add_flag(status, "listen_tls", supervisor.snapshot->config->listen_tls.is_on);
    monitor_describe(status);
    describe_credentials(status, supervisor.snapshot->config, &supervisor.snapshot->keyring,
                         token_store_find(supervisor.tokens, SHARED_HOLDER), shows_tokens);
    sandboxes_describe(status);
    return status;
}

cJSON *status_when_stopped(const struct config *config, const struct holder *shared,
                           bool shows_tokens)
{
    AUTO_WORDS addresses = {0};
    for (size_t i = 0; config && i < config->listen.count; i++)
        words_add(&addresses, bytes_of(address_format(&config->listen.items[i]).text));

    cJSON *status = must(cJSON_CreateObject());
    json_add_flag(status, "running", false);
    json_add_text(status, "pid", NULL);
    json_add_text(status, "version", VERSION);
    json_add_text(status, "listen_error", NULL);
    json_add_names(status, "workers", NULL);
    json_add_names(status, "listen", words_list(&addresses));
    json_add_flag(status, "listen_tls", config && config->listen_tls.is_on);
    json_add_text(status, "metrics",
                  config && config->metrics ? address_format(config->metrics).text : NULL);
    describe_credentials(status, config, NULL, shared, shows_tokens);
    json_add_names(status, "sandboxes", NULL);
    return status;
}
