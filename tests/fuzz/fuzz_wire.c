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

static void read_lookup(struct bytes input)
{
    AUTO_BUF packed = {0};
    struct wire in = {.rest = input};
    struct lookup lookup = {0}, again = {0};
    lookup_unpack(&in, &lookup);
    if (!wire_done(&in))
        return;

    lookup_pack(&lookup, &packed);
    in = (struct wire){.rest = buf_view(&packed)};
    lookup_unpack(&in, &again);
    require(wire_done(&in) && string_is(lookup.problem, again.problem));
    require(lookup.addresses.count == again.addresses.count);
    for (size_t i = 0; i < lookup.addresses.count; i++)
        require(address_equal(&lookup.addresses.items[i], &again.addresses.items[i]));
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
    static void (*const readers[])(struct bytes) = {read_record, read_lookup, read_policy};
    unsigned kind = take_options(&input) % COUNT(readers);
    readers[kind](input);
}
