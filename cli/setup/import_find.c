/* Sorts Hermes' `terminal:` and `proxy:` settings into those that can be copied, and the rest. */
#include "base/encoding.h"
#include "base/json.h"
#include "cli/setup/setup.h"
#include "config/hermes.h"
#include "config/values.h"

/* A word would read as another type to Hermes, but to us every scalar is text. */
static void write_node(const struct yaml *node, struct buf *out)
{
    if (node->kind == YAML_TEXT || node->kind == YAML_EMPTY) {
        yaml_write_scalar(bytes_of(node->text), out);
        return;
    }
    buf_add_byte(out, node->kind == YAML_MAP ? '{' : '[');
    YAML_EACH (child, node) {
        if (node->kind == YAML_MAP) {
            write_node(child->key, out);
            buf_add_text(out, ": ");
        }
        write_node(child, out);
        buf_add_text(out, child->next ? ", " : "");
    }
    buf_add_byte(out, node->kind == YAML_MAP ? '}' : ']');
}

/* No secret is copied into the config, nor shown. */
static bool may_hold_secret(const struct yaml *node)
{
    struct bytes text = bytes_of(node->text);
    bool holds = (node->key && name_looks_secret(bytes_of(node->key->text))) ||
                 (bytes_has(text, "=") && name_looks_secret(bytes_take_until(&text, "="))) ||
                 text_may_hold_secret(bytes_of(node->text));
    YAML_EACH (child, node)
        holds |= may_hold_secret(child);
    return holds;
}

struct import {
    const struct sources *sources;
    const struct yaml *ours;
    const char *section; /* of Hermes' config */
    struct imports *out;
};

static void leave_out(const struct import *import, const struct yaml *setting, const char *reason)
{
    AUTO_BUF key = {0};
    json_escape(bytes_of(value_shown(setting->key->text)), &key);
    strvec_printf(&import->out->left_out, "%s.%s (line %u) is not copied, as %s", import->section,
                  buf_string(&key), setting->key->line, reason);
}

static bool is_printable(int c)
{
    return is_visible(c) || c == ' ';
}

static void leave_out_item(const struct import *import, const struct yaml *setting,
                           const struct yaml *item, const char *reason)
{
    AUTO_BUF text = {0};
    json_escape(bytes_of(reason), &text);
    strvec_printf(&import->out->left_out, "%s.%s (line %u): %s", import->section,
                  setting->key->text, item->line,
                  bytes_all(bytes_of(reason), is_printable) ? reason : buf_string(&text));
}

static bool is_blank_value(const struct yaml *node)
{
    return !*node->text && !node->first;
}

/* A single value counts as a list of one. */
static const struct yaml *next_item(const struct yaml *list, const struct yaml *item)
{
    if (list->kind == YAML_TEXT)
        return item ? NULL : list;
    return item ? item->next : list->first;
}

static void consider_terminal(const struct import *import, const struct yaml *node)
{
    const char *key = node->key->text;
    const struct yaml *ours = yaml_get(yaml_get(import->ours, "sandbox"), key);
    AUTO_STRVEC shared_keys = {0};
    AUTO_BUF value = {0};
    AUTO_BUF our_value = {0};
    config_hermes_keys(&shared_keys);
    write_node(node, &value);
    if (ours)
        write_node(ours, &our_value);
    if (is_blank_value(node) || string_is(node->text, ".") ||
        bytes_equal(buf_view(&value), buf_view(&our_value)))
        return;

    AUTO_STRING *trial = string_format("sandbox: {%s: %s}", key, buf_string(&value));
    struct error problem;
    AUTO_CONFIG *valid = config_parse(bytes_of(trial), "config.yaml", &problem);
    if (string_is(key, "backend"))
        leave_out(import, node, "`run` chooses its own; set sandbox.backend to choose for it");
    else if (!strv_has(strvec_items(&shared_keys), bytes_of(key)))
        leave_out(import, node, "only Hermes has such a setting");
    else if (ours)
        leave_out(import, node, "egress.yaml has a value of its own");
    else if (!valid || may_hold_secret(node))
        leave_out(import, node, valid ? "it may hold a secret" : "it is not valid");
    else
        STRVEC_ADD(&import->out->settings, key, buf_string(&value));
}

static void add_host(const struct import *import, const struct host *host)
{
    const struct config *config = import->sources->config;
    for (size_t i = 0; i < config->allow.count; i++)
        if (host_equal(&config->allow.items[i].host, host))
            return;
    strvec_add_once(&import->out->hosts, bytes_of(host_format(host).text));
}

static void consider_hosts(const struct import *import, const struct yaml *node)
{
    for (const struct yaml *item = NULL; (item = next_item(node, item));) {
        struct host host;
        struct error problem;
        if (!value_host_pattern(item->text, &host, &problem)) {
            leave_out_item(import, node, item, problem.text);
            continue;
        }
        add_host(import, &host);

        /* For Hermes, *.x.test matches x.test too. */
        struct bytes parent = bytes_trim(bytes_of(item->text));
        if (bytes_skip(&parent, "*.") && host_parse(parent, &host))
            add_host(import, &host);
    }
}

static void consider_port(const struct import *import, const struct yaml *node)
{
    const struct config *config = import->sources->config;
    struct address address;
    struct error problem;
    if (!value_listen_address(node->text, &address, &problem))
        leave_out(import, node, "it is not valid");
    else if (config->listen.count && address_equal(&address, &config->listen.items[0]))
        return;
    else if (yaml_get(import->ours, "listen"))
        leave_out(import, node, "egress.yaml has a `listen` of its own");
    else
        import->out->listen = address_format(&address);
}

static bool covers(const struct cidr *outer, const struct cidr *inner)
{
    return outer->bits <= inner->bits && cidr_contains(outer, &inner->base);
}

static void add_denied_range(const struct import *import, const struct cidr *range,
                             struct bytes text)
{
    const struct upstream_settings *upstream = &import->sources->config->upstream;
    for (size_t i = 0; i < upstream->deny_cidrs.count; i++)
        if (upstream->deny_cidrs.items[i].bits == range->bits &&
            covers(&upstream->deny_cidrs.items[i], range))
            return;
    strvec_add_once(&import->out->denied_ranges, text);
}

/* Hermes' list replaces its default ranges, so one that lacks a range opens it. Ours only adds. */
static void name_ranges_kept_closed(const struct import *import, const struct yaml *node)
{
    AUTO_BUF closed = {0};
    for (strv text =
             STRV("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15",
                  "127.0.0.0/8", "169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10");
         *text; text++) {
        struct cidr usual, listed;
        bool is_listed = !cidr_parse(bytes_of(*text), &usual);
        for (const struct yaml *item = NULL; (item = next_item(node, item));)
            is_listed |= cidr_parse(bytes_trim(bytes_of(item->text)), &listed) &&
                         bytes_has(bytes_of(item->text), ":") == bytes_has(bytes_of(*text), ":") &&
                         covers(&listed, &usual);
        if (!is_listed)
            buf_printf(&closed, "%s%s", buf_len(&closed) ? ", " : "", *text);
    }
    if (buf_len(&closed))
        strvec_printf(&import->out->left_out,
                      "proxy.%s (line %u) leaves open what stays closed here: %s. To open a range, "
                      "add it to upstream.allow_cidrs in egress.yaml",
                      node->key->text, node->key->line, buf_string(&closed));
}

static void consider_denied_ranges(const struct import *import, const struct yaml *node)
{
    for (const struct yaml *item = NULL; (item = next_item(node, item));) {
        struct bytes text = bytes_trim(bytes_of(item->text));
        struct cidr range;
        if (!cidr_parse(text, &range))
            leave_out_item(import, node, item,
                           "this is not a range like 203.0.113.0/24, so it denies nothing here");
        else if (bytes_has(text, ":") && range.bits == 96 && address_is_v4(&range.base))
            leave_out_item(import, node, item,
                           "this would deny all of IPv4 here, where a mapped address is judged as "
                           "the IPv4 address that it holds");
        else
            add_denied_range(import, &range, text);
    }
    name_ranges_kept_closed(import, node);
}

static void consider_source(const struct import *import, const struct yaml *node)
{
    bool uses_bitwarden = import->sources->bitwarden.state == BITWARDEN_LOADED;
    if (!string_is(node->text, uses_bitwarden ? "bitwarden" : "env"))
        leave_out(import, node,
                  "keys keep their sources; `setup --from-bitwarden` and `--no-bitwarden` move "
                  "them");
}

static const struct {
    const char *key;
    void (*consider)(const struct import *import, const struct yaml *node);
    const char *reason; /* for one that is never copied */
} proxy_settings[] = {
    {"extra_allowed_hosts", .consider = consider_hosts},
    {"tunnel_port", .consider = consider_port},
    {"upstream_deny_cidrs", .consider = consider_denied_ranges},
    {"credential_source", .consider = consider_source},
    {"enabled", .reason = "it is for Hermes' own proxy; `hermes-egress hermes enable` switches "
                          "Hermes to this one"},
    {"auto_install", .reason = "there is nothing to download"},
    {"enforce_on_docker", .reason = "no container ever starts without the proxy"},
    {"allow_env_fallback",
     .reason = "a key that Bitwarden lacks is never taken from elsewhere; give that credential "
               "`source: env`"},
};

static void consider_proxy(const struct import *import, const struct yaml *node)
{
    size_t i = 0;
    while (i < COUNT(proxy_settings) && !string_is(proxy_settings[i].key, node->key->text))
        i++;
    if (i == COUNT(proxy_settings))
        leave_out(import, node, "only Hermes has such a setting");
    else if (proxy_settings[i].reason)
        leave_out(import, node, proxy_settings[i].reason);
    else
        proxy_settings[i].consider(import, node);
}

static bool consider_section(struct import *import, const struct hermes_settings *hermes,
                             const char *name,
                             void (*consider)(const struct import *, const struct yaml *))
{
    const struct yaml *section = hermes_node(hermes, STRV(name));
    import->section = name;
    if (section && section->kind != YAML_MAP)
        strvec_printf(&import->out->left_out, "%s (line %u) is not copied, as it is not valid",
                      name, section->key->line);
    if (!section || section->kind != YAML_MAP)
        return false;

    /* Of a repeated key, the last counts. */
    YAML_EACH (node, section)
        if (node->kind != YAML_EMPTY && yaml_get(section, node->key->text) == node)
            consider(import, node);
    return true;
}

void imports_find(const struct sources *sources, struct imports *out)
{
    AUTO_HERMES_SETTINGS hermes = {0};
    AUTO_ARENA arena = {0};
    struct error problem;
    if (!hermes_settings_load(&hermes, &problem)) {
        strvec_printf(&out->left_out, "nothing is copied: %s", problem.text);
        return;
    }

    const struct config *config = sources->config;
    struct import import = {sources, yaml_parse(config->text, config->file, &arena, &problem),
                            .out = out};
    consider_section(&import, &hermes, "terminal", consider_terminal);
    if (consider_section(&import, &hermes, "proxy", consider_proxy))
        STRVEC_ADD(
            &out->left_out,
            "Hermes' proxy also allows the large model providers without a key. Here a provider "
            "opens with its key, or with `hermes-egress allow HOST`");
}
