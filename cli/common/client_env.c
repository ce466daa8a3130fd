#include "cli/common/client_env.h"

#include <stdio.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/say.h"
#include "ca/roots.h"
#include "cli/output/terminal.h"
#include "config/values.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/link/inside.h"
#include "state/folder.h"
#include "tokens/kinds/kind.h"
#include "tokens/store/store.h"

static void print_for_shell(strv variables)
{
    for (; *variables; variables++) {
        struct bytes value = bytes_of(*variables), name = bytes_cut(&value, '=');
        AUTO_BUF quoted = {0};
        shell_quote(value, &quoted);
        printf("export %.*s=%s\n", BYTES_ARG(name), buf_string(&quoted));
    }
}

static void print_env_file(strv variables)
{
    for (; *variables; variables++)
        puts(*variables);
}

static void print_as_json(strv variables)
{
    AUTO_JSON *object = must(cJSON_CreateObject());
    for (; *variables; variables++) {
        struct bytes value = bytes_of(*variables);
        AUTO_STRING *name = bytes_copy(bytes_cut(&value, '='));
        json_add_text(object, name, value.ptr);
    }
    print_json(object);
}

const struct client_env_format *client_env_format(const char *name, struct error *error)
{
    static const struct client_env_format formats[] = {
        {"sh", print_for_shell}, {"docker", print_env_file}, {"json", print_as_json}};
    for (size_t i = 0; i < COUNT(formats); i++)
        if (!name || string_is(formats[i].name, name))
            return &formats[i];
    error_set(error, true, "--format takes sh, docker or json");
    return NULL;
}

/* On loopback no password is needed, but a minted one tells the proxy whose requests these are. */
static char *proxy_url(const struct client_env *client_env, struct address address, bool is_secure)
{
    bool is_local = address_is_loopback(&address);
    const char *token = *client_env->tokens ? strchr(*client_env->tokens, '=') + 1 : NULL;
    AUTO_BUF url = {0};
    buf_add_text(&url, is_secure && !is_local ? "https://" : "http://");
    if (token && !string_is(client_env->holder, SHARED_HOLDER)) {
        buf_add_text(&url, "token:");
        percent_encode(bytes_of(token), "", &url);
        buf_add_byte(&url, '@');
    }

    struct host host = client_env->proxy;
    if (!*host.name)
        snprintf(host.name, sizeof host.name, "%s",
                 !address_is_unspecified(&address) ? address_format_ip(&address).text
                 : address_is_v4(&address)         ? "127.0.0.1"
                                                   : "::1");
    host.port = host.port ? host.port : address.port;
    return string_format("%s%s", buf_string(&url), host_format(&host).text);
}

/* Of the listeners, the first that suits: the shared tokens get in on loopback alone, and a client
 * that needs --proxy to find us is not there. */
static bool find_listener(const cJSON *status, const struct client_env *client_env,
                          struct address *address, struct error *error)
{
    const cJSON *first = json_first(json_get(status, "listen"));
    bool is_shared = string_is(client_env->holder, SHARED_HOLDER);
    if (json_text(status, "problem"))
        return fail(error, "%s", json_text(status, "problem"));
    if (!first && json_text(status, "listen_error"))
        return fail(error, "there is no shared listener: %s", json_text(status, "listen_error"));
    if (!first)
        return fail(error, "there is no shared listener, as `listen` is empty in egress.yaml; set "
                           "it, or use `hermes-egress run`");

    for (const cJSON *each = first; each; each = each->next)
        if (value_listen_address(each->valuestring, address, error) &&
            address_is_loopback(address) == !*client_env->proxy.name)
            return true;
    return is_shared ? fail(error, "no address of `listen` is on loopback, and the others serve "
                                   "only minted tokens; run `hermes-egress token mint NAME`")
                     : value_listen_address(first->valuestring, address, error);
}

bool client_env_check(const cJSON *status, const struct client_env *client_env, struct error *error)
{
    return find_listener(status, client_env, &(struct address){0}, error);
}

/* There is at most one Google account. */
static const cJSON *google_account(const cJSON *status)
{
    JSON_EACH (credential, json_get(status, "credentials"))
        if (json_text(credential, "project"))
            return credential;
    return NULL;
}

/* A folder with all that a client elsewhere has to see, and nothing else of the state. */
static bool export_bundle(const char *folder, struct error *error)
{
    AUTO_STRING *path = path_join(folder, BUNDLE_NAME);
    AUTO_BUF bundle = {0};
    AUTO_CONFIG *config = config_load(error);
    struct roots roots = {0};
    bool is_made = config && roots_load(&roots, config, error) &&
                   file_read(state_path(STATE_CA_CERTIFICATE), MIB, &bundle, error);
    buf_add(&bundle, buf_view(&roots.pem));
    roots_free(&roots);
    return is_made && folder_make(folder, 0755, error) &&
           file_replace(path, buf_view(&bundle), 0644, error);
}

bool client_env_prepare(const cJSON *status, const struct client_env *client_env,
                        struct strvec *out, struct error *error)
{
    struct address address;
    AUTO_STRING *folder = client_env->files
                              ? path_resolve(client_env->files, NULL)
                              : path_join(state_path(STATE_STAND_INS), client_env->holder);
    struct stand_in_place place = {folder, client_env->files ? INSIDE_FOLDER : folder};
    const cJSON *account = google_account(status);
    strvec_add_all(out, client_env->tokens);
    if (json_text(account, "quota_project") && strv_value(client_env->tokens, GOOGLE_VARIABLE))
        strvec_printf(out, GOOGLE_QUOTA_VARIABLE "=%s", json_text(account, "quota_project"));
    if (!find_listener(status, client_env, &address, error) ||
        (client_env->files && !export_bundle(folder, error)) ||
        !stand_ins_complete(out, json_text(account, "project"), place, error))
        return false;
    if (!json_flag(status, "running") && !*client_env->proxy.name)
        say("the daemon is not running; start it with `hermes-egress start`");

    AUTO_STRING *url = proxy_url(client_env, address, json_flag(status, "listen_tls"));
    const char *bundle =
        client_env->files ? INSIDE_FOLDER "/" BUNDLE_NAME : state_path(STATE_BUNDLE);
    environment_add_base_urls(out);
    environment_for_proxy(url, bundle, out);
    if (bytes_starts(bytes_of(url), "https:"))
        strvec_printf(out, "GIT_PROXY_SSL_CAINFO=%s", bundle);
    return true;
}
