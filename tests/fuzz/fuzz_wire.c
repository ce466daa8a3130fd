/* Messages between our processes. Whatever a worker puts in an audit record makes one line of JSON
 * under its own sandbox's name; and what is read can be packed again without change. */
#include "base/json.h"
#include "fuzz.h"
#include "proxy/ipc/messages.h"
#include "proxy/policy/audit.h"

static bool is_safe_to_show(int c)
{
    return c >= ' ' && c != 0x7f;
}

static void read_record(struct bytes input)
{
    AUTO_BUF line = {0};
    AUTO_BUF packed = {0};
    struct wire in = {.rest = input};
    struct audit_record record;
    audit_unpack(&in, &record);
    if (!wire_done(&in))
        return;

    audit_format(&record, "box", &line);
    AUTO_JSON *json = json_parse(buf_view(&line));
    require(string_is(json_text(json, "sandbox"), "box") &&
            json_number(json, "port") == record.port);
    require(bytes_all(bytes_first(buf_view(&line), buf_len(&line) - 1), is_safe_to_show));

    audit_pack(&record, &packed);
    require(record.path.len > 2 * KIB || bytes_equal(buf_view(&packed), input));
}

static void read_connection_request(struct bytes input)
{
    AUTO_BUF packed = {0};
    struct wire in = {.rest = input};
    struct connection_request request;
    connection_request_unpack(&in, &request);
    if (!wire_done(&in))
        return;

    require_canonical(&request.host);
    connection_request_pack(&request, &packed);
    require_same(buf_view(&packed), input);
}

static void read_policy(struct bytes input)
{
    struct wire in = {.rest = input};
    struct policy *policy = rules_unpack(&in);
    struct token_index tokens = {0};
    if (!policy)
        return;
    keys_unpack(&in, policy, NULL);
    while (wire_more(&in))
        tokens_unpack(&in, &tokens);

    policy->tokens = &tokens;
    const struct token_entry *entry = policy_token(policy, BYTES("hegress0a"));
    require(!entry || policy_grant(policy, entry->credential)->key);
    require(tokens.count >= tokens.expiring);
    policy_drop(policy);
    token_index_free(&tokens);
}

void fuzz(struct bytes input)
{
    static void (*const readers[])(struct bytes) = {read_record, read_connection_request,
                                                    read_policy};
    unsigned kind = take_options(&input) % COUNT(readers);
    readers[kind](input);
}
