#include "proxy/ipc/messages.h"

#include <sodium.h>

#include "base/log.h"

static void put_bytes(struct bytes data, struct buf *out)
{
    wire_put_bytes(out, data);
}

static void put_secret(struct buf *out, const struct secret *secret)
{
    if (secret)
        secret_encode(secret, put_bytes, out);
    else
        wire_put_bytes(out, NO_BYTES);
}

/* A worker mints nothing, but an API that stores secrets or lists its clients may show these. */
static void put_minting_secrets(struct buf *out, const struct credential *credential,
                                const struct key *key)
{
    struct secret *secrets[MOST_MINTING_SECRETS];
    credential_list_minting_secrets(credential, key, secrets);
    for (size_t i = 0; i < COUNT(secrets); i++) {
        if (secrets[i])
            put_secret(out, secrets[i]);
        secret_free(secrets[i]);
    }
}

/* After the three that are used comes a list of those that are only scrubbed. */
static void put_key(struct buf *out, const struct credential *credential, const struct key *key)
{
    put_secret(out, key->secret);
    put_secret(out, credential_ops(credential->kind)->stand_in_secret ? key->signing : NULL);
    put_secret(out, key->session);
    put_minting_secrets(out, credential, key);
    for (size_t i = 0; i < MOST_RETIRED && key->retired[i]; i++)
        put_secret(out, key->retired[i]);
    put_secret(out, NULL);
}

static void put_grant(struct buf *out, const struct credential *credential, const struct key *key)
{
    AUTO_BUF grant = GUARDED_BUF;
    wire_put_number(&grant, key != NULL);
    put_key(&grant, credential, key ? key : &(struct key){0});
    wire_put_bytes(out, buf_view(&grant));
}

void keys_pack(const struct config *config, const struct keyring *keyring,
               const struct holder *holder, struct buf *out)
{
    put_secret(out, keyring_proxy_auth(keyring)->secret);
    for (size_t i = 0; i < keyring->count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        bool is_granted = holder && holder_may_use(holder, config, credential);
        put_grant(out, credential, is_granted ? &keyring->keys[i] : NULL);
    }
}

void rules_pack(const struct config *config, const struct sandbox_spec *spec, struct buf *out)
{
    wire_put_bytes(out, config->text);
    wire_put_text(out, spec ? spec->project_rules : NULL);
    wire_put_strv(out, spec ? strvec_items(&spec->host_ports) : NULL);
    wire_put_strv(out, spec ? strvec_items(&spec->allow) : NULL);
    wire_put_strv(out, spec ? strvec_items(&spec->login_hosts) : NULL);
    wire_put_number(out, spec && (spec->budget || config->sandbox.budget));
    wire_put_number(out, spec && spec->asks);
    wire_put_number(out, spec && spec->checks_fetch);
    wire_put_text(out, spec ? spec->push_credential : NULL);
    wire_put_text(out, spec ? spec->push_repository : NULL);
}

void tokens_pack(const char *name, const struct holder *holder, struct buf *out)
{
    wire_put_text(out, name);
    wire_put_number(out, holder_is_minted(holder));
    wire_put_number(out, holder && holder->budget);
    wire_put_strv(out, holder ? strvec_items(&holder->only) : NULL);
    wire_put_number(out, holder ? holder->tokens.count : 0);
    if (holder)
        LIST_EACH (struct issued_token, issued, &holder->tokens, node) {
            wire_put_text(out, issued->token);
            wire_put_text(out, issued->credential);
            wire_put_number(out, (uint64_t)holder_token_end(holder, issued));
        }
}

void tokens_unpack(struct wire *in, struct token_index *index)
{
    AUTO_ARENA arena = {0};
    AUTO_STRVEC only = {0};
    struct holder_tokens tokens = {.name = arena_copy(&arena, wire_bytes(in))};
    bool is_minted = wire_flag(in);
    tokens.has_budget = wire_flag(in);
    wire_strvec(in, &only);
    tokens.minted_for = is_minted ? strvec_items(&only) : NULL;
    tokens.count = (size_t)wire_number(in, in->rest.len);

    struct token_entry *token_entries = ARENA_NEW(&arena, struct token_entry, tokens.count);
    for (size_t i = 0; i < tokens.count && !in->broken; i++) {
        token_entries[i].digest = token_digest(wire_bytes(in));
        token_entries[i].credential = arena_copy(&arena, wire_bytes(in));
        token_entries[i].expires = (millis)wire_number(in, INT64_MAX);
    }
    tokens.token_entries = token_entries;
    if (!in->broken)
        token_index_put(index, &tokens);
}

static void read_openings(struct wire *in, struct policy *policy)
{
    AUTO_STRVEC ports = {0};
    AUTO_STRVEC hosts = {0};
    AUTO_STRVEC login_hosts = {0};
    uint64_t port;
    struct host host;
    wire_strvec(in, &ports);
    wire_strvec(in, &hosts);
    wire_strvec(in, &login_hosts);
    policy->has_budget = wire_flag(in);
    for (size_t i = 0; i < ports.count; i++)
        if (bytes_to_number(bytes_of(ports.items[i]), 10, UINT16_MAX, &port) && port)
            policy_add_host_port(policy, (uint16_t)port);
    for (size_t i = 0; i < hosts.count; i++)
        if (host_parse_pattern(bytes_of(hosts.items[i]), &host))
            policy_add_host(policy, &host);
    for (size_t i = 0; i < login_hosts.count; i++)
        if (host_parse_pattern(bytes_of(login_hosts.items[i]), &host))
            policy_add_login_host(policy, &host);
}

static void read_checks(struct wire *in, struct policy *policy)
{
    policy->asks |= wire_flag(in);
    if (wire_flag(in))
        policy_check_fetches(policy);
    AUTO_STRING *credential = bytes_copy(wire_bytes(in));
    AUTO_STRING *repository = bytes_copy(wire_bytes(in));
    if (*credential)
        policy_add_push(policy, credential, repository);
}

static void read_secrets(struct wire *in, struct grant *grant)
{
    struct bytes key = wire_bytes(in);
    struct bytes signing = wire_bytes(in);
    struct bytes session = wire_bytes(in);
    if (key.len)
        grant_set_key(grant, key);
    if (signing.len)
        grant_set_signing(grant, signing, session);
    while ((key = wire_bytes(in)).len)
        grant_add_retired(grant, key);
}

/* Keys that have not changed are shared with `earlier`, which may be NULL or the grant itself. */
static bool read_grant(struct bytes packed, struct grant *grant, const struct grant *earlier)
{
    struct wire in = {packed, false};
    unsigned char digest[sizeof grant->digest];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, (const unsigned char *)packed.ptr, packed.len);
    crypto_generichash_final(&state, digest, sizeof digest);
    sodium_memzero(&state, sizeof state);

    bool is_same = earlier && memcmp(earlier->digest, digest, sizeof digest) == 0;
    if (is_same && earlier == grant)
        return true;
    grant_clear(grant);
    memcpy(grant->digest, digest, sizeof digest);
    grant->is_withheld = !wire_flag(&in);
    if (is_same)
        grant_share_keys(grant, earlier);
    else
        read_secrets(&in, grant);
    return is_same || wire_done(&in);
}

void keys_unpack(struct wire *in, struct policy *policy, const struct policy *earlier)
{
    struct bytes login = wire_bytes(in);
    grant_clear(&policy->parent);
    if (earlier && earlier->parent.key && secret_matches(earlier->parent.key, login))
        grant_share_keys(&policy->parent, &earlier->parent);
    else if (login.len)
        grant_set_key(&policy->parent, login);

    for (size_t i = 0; i < policy->config->credentials.count; i++) {
        struct grant *grant = &policy->grants[i];
        if (!read_grant(wire_bytes(in), grant,
                        earlier ? policy_grant(earlier, grant->credential->name) : NULL))
            in->broken = true;
    }
    policy_index_keys(policy);
}

struct policy *rules_unpack(struct wire *in)
{
    struct error error;
    struct config *config = config_parse(wire_bytes(in), "egress.yaml", &error);
    if (!config)
        return NULL;

    struct bytes project = wire_bytes(in);
    if (project.len && !config_add_project(config, project, PROJECT_FILE, &error))
        log_line("%s", error.text);

    struct policy *policy = policy_new(config);
    read_openings(in, policy);
    read_checks(in, policy);
    policy_seal(policy);
    return policy;
}

void refusal_pack(const struct refusal *refusal, struct buf *out)
{
    wire_put_number(out, refusal ? refusal->code : REFUSAL_NONE);
    wire_put_number(out, refusal ? refusal->retry_after : 0);
    wire_put_text(out, refusal ? refusal->message : NULL);
}

const struct refusal *refusal_unpack(struct wire *in, struct refusal *out)
{
    enum refusal_code code = (enum refusal_code)wire_number(in, REFUSAL_COUNT - 1);
    unsigned seconds = (unsigned)wire_number(in, UINT32_MAX);
    struct bytes text = wire_bytes(in);
    if (!code)
        return NULL;
    refusal_set(out, code, "%.*s", BYTES_ARG(text));
    out->retry_after = seconds;
    return out;
}

void connection_request_pack(const struct connection_request *request, struct buf *out)
{
    wire_put_text(out, request->host.name);
    wire_put_number(out, request->host.port);
    wire_put_bytes(out, request->method);
    wire_put_bytes(out, request->target);
}

static bool is_target_byte(int c)
{
    return c > ' ' && c != 0x7f;
}

void connection_request_unpack(struct wire *in, struct connection_request *request)
{
    struct bytes name = wire_bytes(in);
    *request = (struct connection_request){0};
    in->broken |= !host_parse_name(name, &request->host) || !bytes_is(name, request->host.name);
    request->host.port = (uint16_t)wire_number(in, UINT16_MAX);
    request->method = wire_bytes(in);
    request->target = wire_bytes(in);
    in->broken |= !request->host.port || !bytes_all(request->method, is_token_byte) ||
                  !bytes_all(request->target, is_target_byte) ||
                  (request->target.len && !bytes_starts(request->target, "/"));
}

void cost_pack(const struct cost *cost, struct buf *out)
{
    wire_put_text(out, cost->model.text);
    wire_put_number(out, cost->input_tokens);
    wire_put_number(out, cost->output_tokens);
    wire_put_number(out, (uint64_t)cost->amount);
    wire_put_number(out, cost->is_estimated || cost->lacks_price);
}

void cost_unpack(struct wire *in, struct cost *cost)
{
    const uint64_t most_tokens = (uint64_t)1 << 48;
    struct bytes model = wire_bytes(in);
    *cost = (struct cost){0};
    in->broken |= model.len && !model_name_read(model, &cost->model);
    cost->input_tokens = wire_number(in, most_tokens);
    cost->output_tokens = wire_number(in, most_tokens);
    cost->amount = (money)wire_number(in, MOST_MONEY);
    cost->is_estimated = wire_flag(in);
}
