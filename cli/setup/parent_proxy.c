/* `setup` offers the host's own HTTPS_PROXY as the parent proxy. */
#include <stdio.h>

#include "base/encoding.h"
#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "config/dotenv.h"
#include "config/values.h"
#include "state/folder.h"

#define LOGIN_VARIABLE "HERMES_EGRESS_PROXY_AUTH"

/* After `eval "$(hermes-egress env)"` the variable names us. */
static bool is_ourselves(const struct key_environment *env, const struct config *config,
                         const struct host *host)
{
    struct found_variable mark;
    struct address address;
    if (string_is(host->name, "localhost"))
        address = address_loopback(0);
    else if (!host_as_address(host, &address))
        return false;

    address.port = host->port;
    for (size_t i = 0; i < config->listen.count; i++)
        if (address_equal(&address, &config->listen.items[i]))
            return true;
    return key_environment_find(env, STRV("HERMES_EGRESS_PROXY"), &mark);
}

static void find_bypassed(const struct key_environment *env, struct strvec *out)
{
    struct found_variable list;
    if (!key_environment_find(env, STRV("NO_PROXY", "no_proxy"), &list))
        return;
    for (; list.value.len; bytes_take(&list.value, 1)) {
        struct bytes item = bytes_take_until(&list.value, ", ");
        struct bypass valid;
        if (value_bypass(item, &valid))
            strvec_add_once(out, item);
    }
}

void host_proxy_find(const struct key_environment *env, const struct config *config,
                     struct host_proxy *out)
{
    struct found_variable found;
    struct proxy_url url;
    struct error unusable;
    if (*config->upstream.proxy.name ||
        !key_environment_find(env, STRV("HTTPS_PROXY", "https_proxy"), &found) ||
        !value_proxy_url(found.value, &url, &unusable) || is_ourselves(env, config, &url.host))
        return;

    AUTO_BUF login = GUARDED_BUF;
    percent_decode(url.login, &login);
    if (url.login.len && !bytes_has(url.login, ":"))
        buf_add_byte(&login, ':');

    out->variable = found.name;
    out->host = url.host;
    out->login = url.login.len ? secret_new(buf_view(&login)) : NULL;
    find_bypassed(env, &out->bypassed);
}

bool host_proxy_offer(struct host_proxy *proxy, struct error *error)
{
    if (!proxy->variable)
        return true;
    printf("\nThis machine uses the proxy %s (%s).\n", host_format(&proxy->host).text,
           proxy->variable);
    if (proxy->login)
        printf("Its user and password would be saved to %s.\n", state_path(HERMES_DOTENV));
    return ask_yes_no("Send sandboxes' traffic through it too?", true, &proxy->is_chosen, error);
}

/* A list that the user has written is left as it is. */
static bool add_bypassed(const struct host_proxy *proxy, struct config_edit *edit,
                         struct error *error)
{
    const struct upstream_settings *before = &edit->before->upstream;
    for (size_t i = 0; i < before->no_proxy.count; i++)
        if (!string_is(before->no_proxy.items[i].host.name, HOST_LOOPBACK_NAME))
            return true;
    return yaml_edit_append_all(&edit->doc, STRV("upstream", "no_proxy"),
                                strvec_items(&proxy->bypassed), error);
}

bool host_proxy_edit(const struct host_proxy *proxy, struct config_edit *edit, struct error *error)
{
    if (!proxy->is_chosen)
        return true;

    AUTO_STRING *url = string_format("\"http://%s\"", host_format(&proxy->host).text);
    return yaml_edit_set(&edit->doc, STRV("upstream", "proxy"), url, error) &&
           (!proxy->login || yaml_edit_set(&edit->doc, STRV("upstream", "proxy_auth"),
                                           "{env: " LOGIN_VARIABLE "}", error)) &&
           add_bypassed(proxy, edit, error);
}

bool host_proxy_save_login(const struct host_proxy *proxy, struct error *error)
{
    if (!proxy->is_chosen || !proxy->login)
        return true;
    return dotenv_save_secret(state_path(HERMES_DOTENV), LOGIN_VARIABLE, proxy->login, error);
}

void host_proxy_print(const struct host_proxy *proxy)
{
    if (proxy->is_chosen)
        printf("\nParent proxy: %s\n", host_format(&proxy->host).text);
    else if (proxy->variable)
        printf("\n%s names the proxy %s, which sandboxes' traffic will not use. To use it, set "
               "upstream.proxy in the config, or run `hermes-egress setup` in a terminal.\n",
               proxy->variable, host_format(&proxy->host).text);
}

void host_proxy_free(struct host_proxy *proxy)
{
    secret_release(&proxy->login);
    strvec_free(&proxy->bypassed);
}
