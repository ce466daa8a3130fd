#include <errno.h>
#include <stdio.h>

#include "base/json.h"
#include "cli/commands/commands.h"
#include "cli/common/client_env.h"
#include "cli/common/daemon.h"
#include "cli/common/flag_values.h"
#include "cli/output/terminal.h"
#include "config/values.h"
#include "proxy/ipc/control.h"
#include "proxy/ipc/status.h"
#include "state/daemon_lock.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"
#include "tokens/store/minting.h"
#include "tokens/store/store.h"

static void describe(const struct holder *holder, cJSON *entry)
{
    AUTO_STRVEC credentials = {0};
    AUTO_BUF expiry = {0};
    LIST_EACH (struct issued_token, issued, &holder->tokens, node)
        strvec_add_once(&credentials, bytes_of(issued->credential));
    clock_format(holder->expires, &expiry);

    json_add_text(entry, "name", holder->name);
    json_add_text(entry, "kind",
                  holder->backend            ? "sandbox"
                  : holder_is_minted(holder) ? "minted"
                                             : "shared");
    json_add_strv(entry, "credentials", strvec_items(&credentials));
    json_add_text(entry, "expires", holder->expires ? buf_string(&expiry) : NULL);
    json_add_flag(entry, "expired", holder_has_expired(holder));
}

static void print_row(const cJSON *entry)
{
    AUTO_STRVEC credentials = {0};
    AUTO_BUF list = {0};
    json_strvec(entry, "credentials", &credentials);
    strv_join(strvec_items(&credentials), ", ", &list);
    const char *expiry = json_flag(entry, "expired") ? "expired" : json_text(entry, "expires");
    printf("%-22s %-8s %-25s %s\n", json_text(entry, "name"), json_text(entry, "kind"),
           expiry ? expiry : "never", credentials.count ? buf_string(&list) : "-");
}

static bool list(const struct arguments *arguments, UNUSED const char *name, struct error *error)
{
    AUTO_TOKEN_STORE *store = token_store_load(error);
    AUTO_JSON *entries = must(cJSON_CreateArray());
    if (!store)
        return false;
    LIST_EACH (struct holder, holder, &store->holders, node)
        describe(holder, json_append_object(entries));

    if (flag_given(arguments, "--json")) {
        print_json(entries);
        return true;
    }
    printf("%-22s %-8s %-25s %s\n", "NAME", "KIND", "EXPIRES", "CREDENTIALS");
    JSON_EACH (entry, entries)
        print_row(entry);
    return true;
}

static const cJSON *credential_in(const cJSON *status, const char *name)
{
    JSON_EACH (credential, json_get(status, "credentials"))
        if (string_is(json_text(credential, "name"), name))
            return credential;
    return NULL;
}

/* Without --only, those that have a key now; a credential that comes later is not added. */
static bool choose_credentials(const struct arguments *arguments, const struct config *config,
                               const cJSON *status, struct strvec *out, struct error *error)
{
    if (!flag_read_only(config, flag_values(arguments, "--only"), out, error))
        return false;
    JSON_EACH (credential, json_get(status, "credentials")) {
        const char *name = json_text(credential, "name");
        bool lacks_key = json_flag(status, "running") && !json_flag(credential, "ready");
        if (lacks_key && strv_has(strvec_items(out), bytes_of(name)))
            return fail(error, "%s has no key: %s", name, json_text(credential, "problem"));
        if (!lacks_key && !flag_given(arguments, "--only") &&
            config_credential(config, bytes_of(name)))
            STRVEC_ADD(out, name);
    }
    for (strv name = strvec_items(out); *name; name++)
        if (!credential_in(status, *name))
            return fail(error, "%s is not in force yet; run `hermes-egress reload`", *name);
    return out->count ||
           fail(error,
                "there is no credential to mint a token for; add one with `hermes-egress protect`");
}

static void list_variables(const struct holder *holder, const struct config *config,
                           struct strvec *out)
{
    LIST_EACH (struct issued_token, issued, &holder->tokens, node) {
        const struct credential *credential =
            config_credential(config, bytes_of(issued->credential));
        for (size_t i = 0; credential && !issued->retires && credential->variables[i]; i++)
            strvec_printf(out, "%s=%s", credential->variables[i], issued->token);
    }
}

/* Each token has the look of the shared listener's, which has that of the key. */
static struct holder *make_holder(const char *name, const struct config *config,
                                  const cJSON *status, strv credentials, millis expires,
                                  struct token_store *edits)
{
    struct holder *holder = token_store_add(edits, name, NULL);
    holder_scope(holder, credentials, expires);
    for (; *credentials; credentials++)
        holder_mint(holder, config_credential(config, bytes_of(*credentials)),
                    json_text(credential_in(status, *credentials), "token"));
    return holder;
}

/* Without a daemon, or with one of an earlier release, the command changes the files itself.
 * `revoked` is the name to revoke; without one, `edits` has a new holder. */
static bool change_files(const char *revoked, struct token_store *edits, bool may_be_done,
                         struct error *error)
{
    AUTO_FD lock = state_lock(error);
    AUTO_TOKEN_STORE *store = lock < 0 ? NULL : token_store_load(error);
    if (!store)
        return false;
    if (revoked && may_be_done && !token_store_find(store, revoked))
        return true;
    if (!(revoked ? minting_revoke(store, revoked, edits, error)
                  : minting_check(store, edits, error)) ||
        !token_store_save_whole(store, edits, &store->files, error))
        return false;
    release_fd(&lock);
    return daemon_apply_tokens(error);
}

static bool add_holder(const cJSON *status, struct token_store *edits, struct error *error)
{
    AUTO_BUF line = {0};
    AUTO_BUF request = {0};
    token_edits_print(edits, &line);
    wire_put_bytes(&request, buf_view(&line));
    if (daemon_speaks(status, PROTOCOL_WITH_MINTING) &&
        control_call(CONTROL_MINT, &request, NULL, error))
        return true;
    return (!daemon_speaks(status, PROTOCOL_WITH_MINTING) || error->number == ESRCH) &&
           change_files(NULL, edits, false, error);
}

/* Whether the daemon that had this status has ended, or has been replaced. */
static bool has_gone(const cJSON *status)
{
    struct error unreachable;
    AUTO_JSON *now = daemon_status(false, &unreachable);
    return now && json_number(now, "pid") != json_number(status, "pid");
}

/* A running daemon is asked without waiting for the turn, which a slow key command may be holding
 * up. One that goes meanwhile may have done it. */
static bool remove_holder(const cJSON *status, const char *name, bool has_turn, struct error *error)
{
    AUTO_TOKEN_EDITS edits = {0};
    AUTO_BUF request = {0};
    bool asks_daemon = daemon_speaks(status, PROTOCOL_WITH_MINTING);
    wire_put_text(&request, name);
    if (asks_daemon && control_call(CONTROL_REVOKE, &request, NULL, error))
        return true;
    if (asks_daemon && !has_gone(status))
        return false;

    AUTO_FD turn = has_turn ? -1 : state_await_turn(error);
    return (has_turn || turn >= 0) && change_files(name, &edits, asks_daemon, error);
}

static bool read_client_env(const struct arguments *arguments, const cJSON *status,
                            const char *name, struct client_env *out, struct error *error)
{
    const char *proxy = flag_value(arguments, "--proxy");
    *out = (struct client_env){name, .files = flag_value(arguments, "--files")};
    if (proxy && !host_parse(bytes_of(proxy), &out->proxy))
        return fail_usage(error,
                          "--proxy takes a host and perhaps a port, as proxy.acme.test:9090");
    return client_env_check(status, out, error);
}

static const struct client_env_format *read_format(const struct arguments *arguments,
                                                   struct error *error)
{
    return client_env_format(
        flag_given(arguments, "--json") ? "json" : flag_value(arguments, "--format"), error);
}

static bool mint(const struct arguments *arguments, const char *name, struct error *error)
{
    const char *lifetime = flag_value(arguments, "--ttl");
    const struct client_env_format *format = read_format(arguments, error);
    millis expires = 0;
    if (lifetime && !flag_read_expiry(lifetime, &expires, error))
        return fail_in(error, "--ttl");
    const char *budget = flag_value(arguments, "--budget");
    if (budget && (!value_dollars(budget, &budget, error) || !daemon_need_budgets(error)))
        return fail_in(error, "--budget");

    AUTO_FD turn = format ? state_await_turn(error) : -1;
    AUTO_CONFIG *config = turn >= 0 ? config_load(error) : NULL;
    AUTO_JSON *status = config ? daemon_status(true, error) : NULL;
    AUTO_STRVEC credentials = {0};
    struct client_env client_env;
    if (!status || !choose_credentials(arguments, config, status, &credentials, error) ||
        !read_client_env(arguments, status, name, &client_env, error))
        return false;

    AUTO_TOKEN_EDITS edits = {0};
    AUTO_STRVEC tokens = {0};
    AUTO_STRVEC variables = {0};
    struct holder *holder =
        make_holder(name, config, status, strvec_items(&credentials), expires, &edits);
    holder->budget = string_copy(budget);
    holder->created = clock_wall();
    list_variables(holder, config, &tokens);
    if (!add_holder(status, &edits, error))
        return false;
    client_env.tokens = strvec_items(&tokens);
    if (client_env_prepare(status, &client_env, &variables, error)) {
        format->print(strvec_items(&variables));
        return true;
    }
    struct error undo_error;
    return !remove_holder(status, name, true, &undo_error) && fail_in(error, "%s", undo_error.text);
}

static bool print_again(const struct arguments *arguments, const char *name, struct error *error)
{
    const struct client_env_format *format = read_format(arguments, error);
    AUTO_CONFIG *config = format ? config_load(error) : NULL;
    AUTO_JSON *status = config ? daemon_status(false, error) : NULL;
    AUTO_TOKEN_STORE *store = status ? token_store_load(error) : NULL;
    if (!store)
        return false;

    const struct holder *holder = token_store_find(store, name);
    if (!holder_is_minted(holder))
        return fail(error, "`token mint` made no tokens named %s; see `hermes-egress token ls`",
                    name);
    if (holder_has_expired(holder))
        return fail(error, "the tokens of %s have expired; run `hermes-egress token mint %s`", name,
                    name);

    AUTO_STRVEC tokens = {0};
    AUTO_STRVEC variables = {0};
    struct client_env client_env;
    if (!read_client_env(arguments, status, name, &client_env, error))
        return false;
    list_variables(holder, config, &tokens);
    client_env.tokens = strvec_items(&tokens);
    if (!client_env_prepare(status, &client_env, &variables, error))
        return false;
    format->print(strvec_items(&variables));
    return true;
}

static bool revoke_tokens(UNUSED const struct arguments *arguments, const char *name,
                          struct error *error)
{
    AUTO_JSON *status = daemon_lock_holder() ? daemon_status(false, error) : NULL;
    if (!remove_holder(status, name, false, error))
        return false;
    printf("The tokens of %s are revoked, and the streams that used them have ended.\n", name);
    return true;
}

static bool token(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    static const struct action actions[] = {
        {"ls", "ls [--json]", 0, list},
        {"mint", "mint NAME [--only NAME,...] [--ttl DURATION]", 1, mint},
        {"env", "env NAME [--format sh|docker|json]", 1, print_again},
        {"revoke", "revoke NAME", 1, revoke_tokens},
        {0},
    };
    const char *name = strvec_items(&arguments->operands)[1];
    const struct action *action = action_find(arguments, actions, error);
    if (action && name && (!holder_name_is_valid(bytes_of(name)) || value_shown(name) != name))
        return fail_usage(error, "give the tokens' name, not a token: up to 63 letters, digits, "
                                 "dots, dashes and underscores");
    if (action && action->run != mint &&
        (flag_given(arguments, "--only") || flag_given(arguments, "--ttl") ||
         flag_given(arguments, "--budget")))
        return fail_usage(error, "--only, --ttl and --budget go with `token mint`");
    return action && action->run(arguments, name, error);
}

const struct command token_command = {
    "token",
    "ls | mint NAME | env NAME | revoke NAME",
    "List, mint or revoke tokens for sandboxes that something else launches",
    "hermes-egress token mint ci --only OPENROUTER_API_KEY --ttl 2h --format docker >ci.env",
    (const struct flag[]){
        {"--only", NULL, "NAME,...", "with mint: just these credentials"},
        {"--ttl", NULL, "DURATION", "with mint: the tokens stop working after this long"},
        {"--budget", NULL, "USD", "with mint: the most that they may spend on models"},
        {"--proxy", NULL, "HOST[:PORT]", "with mint or env: the client's name for the proxy"},
        {"--files", NULL, "DIR", "with mint or env: make a folder for /.hermes-egress"},
        {"--format", NULL, "sh|docker|json", "with mint or env: exports, an --env-file, or JSON"},
        {"--json", .help = "print JSON"},
        {0},
    },
    .least_operands = 1,
    .most_operands = 2,
    .run = token,
};
