#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/policy/project_file.h"
#include "config/values.h"
#include "config/yaml_edit.h"
#include "proxy/http/h1.h"
#include "proxy/policy/addresses.h"
#include "proxy/policy/decide.h"
#include "proxy/policy/issuing_routes.h"
#include "proxy/policy/scope.h"
#include "tokens/store/store.h"

/* The request that a client would send for this URL, read by the proxy's own parser. */
static struct head *read_request(const char *method, const char *url, struct error *error)
{
    struct bytes rest = bytes_of(url), target = bytes_take_until(&rest, "#");
    AUTO_BUF text = {0};
    for (; *method; method++)
        buf_add_byte(&text, is_letter(*method) ? *method & ~0x20 : *method);
    buf_printf(&text, " %s%.*s HTTP/1.0\r\n\r\n", bytes_has(target, "://") ? "" : "https://",
               BYTES_ARG(target));

    struct h1_parser parser = {.head_limit = MIB};
    struct h1_event event;
    struct bytes input = buf_view(&text);
    if (h1_parse(&parser, &input, &event) == H1_HEAD && input.len == 0)
        return head_copy(&event.head);
    error_set(error, true, "give a method and a URL, as in `%s`", check_command.example);
    return NULL;
}

static bool is_granted_by_default(const struct config *config, const struct credential *credential)
{
    return holder_may_use(&(struct holder){.backend = "any"}, config, credential);
}

static void print_tools(strv tools)
{
    AUTO_BUF list = {0};
    yaml_write_list(tools, &list);
    if (tools)
        printf("  of MCP's tools, it can call only %s\n", buf_string(&list));
}

static void print_token_use(const struct credential *credential, const struct destination *to,
                            const struct head *request)
{
    struct refusal refusal;
    enum git_body body = GIT_BODY_ANY;
    printf("  a token of %s would be ", credential->name);
    if (!credential->allows_new_keys && route_issues_key(&to->host, request))
        puts("refused, as this route hands out keys; `new_keys: allow` opens it");
    else if (scope_objection(&credential->scope, request) ||
             !(to->secure || credential->allows_plaintext))
        puts("refused");
    else if (credential->git &&
             !git_route_admits(credential->git, &to->host, request, &body, &refusal))
        printf("refused (%s): %s\n", refusal_name(refusal.code), refusal.message);
    else
        printf("%s%s\n",
               credential_ops(credential->kind)->stand_in_secret ? "signed again with its key"
                                                                 : "swapped for its key",
               body != GIT_BODY_ANY ? ", if its `git` rule admits the body"
               : credential->checks_fetch == CHOICE_ON
                   ? ", if the body has the provider fetch only what is allowed"
                   : "");
    print_tools(credential->tools);
}

static void print_allowed(const struct config *config, const struct destination *to,
                          const struct head *request, const struct verdict *verdict)
{
    if (verdict->asks_for_token) {
        printf("answered by the proxy itself, as the token endpoint of the entry at %s:%u\n",
               config->file, verdict->line);
        return;
    }
    printf("allowed%s, by the entry for %s at %s:%u\n",
           verdict->host_rules->is_tunnel ? " as a tunnel" : "", verdict->host_rules->pattern,
           verdict->file, verdict->line);
    for (const struct rule *rule = verdict->host_rules->allowances; rule; rule = rule->next)
        if (rule->allowance->line == verdict->line && rule->allowance->file == verdict->file)
            print_tools(rule->allowance->tools);
    for (const struct rule *rule = verdict->host_rules->grants;
         rule && verdict->host_rules->takes_keys; rule = rule->next) {
        const struct credential *credential = rule->grant->credential;
        print_token_use(credential, to, request);
        if (!is_granted_by_default(config, credential))
            printf("  sandbox.only leaves %s out, so a sandbox needs --only for it\n",
                   credential->name);
    }
}

static bool check(const struct arguments *arguments, int *exit_code, struct error *error)
{
    strv operands = strvec_items(&arguments->operands);
    if (operands[1] && bytes_is_nocase(bytes_of(operands[0]), "CONNECT"))
        return fail_usage(error, "what is judged is the request inside a CONNECT; give that, or "
                                 "for a tunnel just its HOST:PORT");

    struct head *request = read_request(operands[1] ? operands[0] : "GET",
                                        operands[1] ? operands[1] : operands[0], error);
    struct config *config = request ? config_load_here(error) : NULL;
    if (!config) {
        free(request);
        return false;
    }

    struct policy *policy = policy_new(config);
    struct destination to;
    struct verdict verdict;
    struct refusal refusal;
    for (size_t i = 0; i < config->credentials.count; i++)
        policy_add_key(policy, i, BYTES("unread"));
    policy_seal(policy);
    if (destination_find(&(struct connection_info){0}, request, &to, &refusal) &&
        policy_decide(policy, &to, request, &verdict, &refusal) &&
        addresses_vet_name(config, &to.host, &refusal)) {
        print_allowed(config, &to, request, &verdict);
    } else {
        printf("refused (%s): %s\n", refusal_name(refusal.code), refusal.message);
        *exit_code = EXIT_FAILED;
    }
    policy_drop(policy);
    free(request);
    return true;
}

const struct command check_command = {
    "check",
    "[METHOD] URL",
    "Say what the policy would do with a request, and send nothing",
    "hermes-egress check POST https://api.acme.test/v1/chat",
    .least_operands = 1,
    .most_operands = 2,
    .run = check,
};
