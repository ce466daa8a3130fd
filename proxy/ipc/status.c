#include "proxy/ipc/status.h"

#include <errno.h>

#include "proxy/ipc/control.h"

static void describe_credential(cJSON *entry, const struct credential *credential)
{
    AUTO_STRVEC hosts = {0};
    for (size_t i = 0; i < credential->hosts.count; i++)
        strvec_add(&hosts, bytes_of(host_format(&credential->hosts.items[i]).text));

    json_add_text(entry, "name", credential->name);
    json_add_strv(entry, "variables", credential->variables);
    json_add_strv(entry, "hosts", strvec_items(&hosts));
}

void status_add_credentials(cJSON *status, const struct config *config,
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

static cJSON *status_when_stopped(const struct config *config, const struct holder *shared,
                                  bool shows_tokens)
{
    AUTO_STRVEC addresses = {0};
    for (size_t i = 0; config && i < config->listen.count; i++)
        strvec_add(&addresses, bytes_of(address_format(&config->listen.items[i]).text));

    cJSON *status = must(cJSON_CreateObject());
    json_add_flag(status, "running", false);
    json_add_text(status, "pid", NULL);
    json_add_text(status, "version", VERSION);
    json_add_text(status, "listen_error", NULL);
    json_add_strv(status, "workers", NULL);
    json_add_strv(status, "listen", strvec_items(&addresses));
    json_add_flag(status, "listen_tls", config && config->listen_tls.is_on);
    json_add_text(status, "metrics",
                  config && config->metrics ? address_format(config->metrics).text : NULL);
    status_add_credentials(status, config, NULL, shared, shows_tokens);
    json_add_strv(status, "sandboxes", NULL);
    return status;
}

static cJSON *status_from_files(bool shows_tokens)
{
    struct error error;
    AUTO_CONFIG *config = config_load(&error);
    AUTO_TOKEN_STORE *store = config ? token_store_load(&error) : NULL;
    cJSON *status = status_when_stopped(
        config, store ? token_store_find(store, SHARED_HOLDER) : NULL, shows_tokens);
    json_add_text(status, "problem", store ? NULL : error.text);
    return status;
}

cJSON *daemon_status(bool shows_tokens, struct error *error)
{
    struct buf request = {0};
    AUTO_BUF reply = {0};
    wire_put_number(&request, shows_tokens);
    if (control_call(CONTROL_STATUS, &request, &reply, error))
        return must(json_parse(buf_view(&reply)));
    return error->number == ESRCH ? status_from_files(shows_tokens) : NULL;
}

bool daemon_speaks(const cJSON *status, int protocol)
{
    return json_number(status, "protocol") >= protocol;
}
