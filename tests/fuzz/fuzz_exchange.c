/* A whole exchange, between a client and an upstream that the input plays. No key goes toward the
 * client, the audit log or a host that it is not bound to; nobody else's key goes to its host; a
 * cut message never looks whole; and there is one audit record.
 *
 * The input is two bytes of options, a request, "~~", and a response. In the response, $E stands
 * for all that the upstream has received, and $A for the Authorization in that. */
#include "base/encoding.h"
#include "messages.h"
#include "proxy/relay/exchange.h"
#include "proxy/relay/permits.h"
#include "proxy/relay/pool.h"
#include "proxy/relay/relay.h"

enum {
    IS_SECURE = 1 << 0,
    IS_SPLIT = 1 << 1,
    SERVES_LATE = 1 << 2,
    IS_CONGESTED = 1 << 3,
    DECLINES_ONCE = 1 << 4,
    IS_CUT = 1 << 8,
    IS_REVIEWED = 1 << 9,
    IS_OVER_RATE = 1 << 10,
    IS_TUNNELLED = 1 << 11, /* to a.test */
};

static const char config_text[] =
    "credentials:\n"
    "  A_KEY:\n"
    "    hosts: [a.test]\n"
    "    in: {headers: [Authorization, X-Key], query: [key], path: '/bot{}/', body: [key],\n"
    "         subprotocol: 'key.{}'}\n"
    "  B_KEY: {hosts: ['*.b.test'], foreign_keys: allow, plaintext: true, rate: 9/s}\n"
    "  G_KEY: {hosts: [git.test], git: {repos: [a/b], push: [agent/*]}}\n"
    "  M_KEY: {hosts: [m.test], provider_fetch: check, tools: [get_*]}\n"
    "  AWS_ACCESS_KEY_ID: {hosts: [aws.test]}\n"
    "  C_KEY: {hosts: [c.test], paths: [/v1/*], oauth: {token_url: 'https://id.test/t', "
    "client_id: me}}\n"
    "deny: [no.b.test, {host: free.test, paths: /no/*}]\n"
    "allow: [free.test, {host: read.test, methods: [GET]}, {host: 'raw.test:22', tunnel: true}]\n";

#define AWS_SECRET "NeverSentAnywhere5"

/* In the config's order. */
static const struct {
    const char *token, *key, *host;
    bool allows_plaintext;
} credentials[] = {
    {"hegress0a", "KeyOfA0123456789", "a.test", false},
    {"hegress0b", "KeyOfB9876543210", "*.b.test", true},
    {"hegress0e", "KeyOfG1122334455", "git.test", false},
    {"hegress0f", "KeyOfM5544332211", "m.test", false},
    {"hegress0d", "AKIAKEYOFD024680", "aws.test", false},
    {"hegress0c", "KeyOfC1357913579", "c.test", false},
};

struct peer {
    struct side side;
    struct h1_parser parser;
    struct buf said; /* with its body in one piece */
    struct passage heard;
    bool has_begun, has_finished; /* what it says */
    bool has_heard_end, is_released;
};

static struct {
    unsigned options;
    struct peer client, upstream;
    struct pool_waiter *waiter;
    struct destination to;
    struct buf authorization, audited;
    size_t records;
    uint64_t wanted_permit;
    bool may_upgrade, is_duplex, is_recorded_complete;
} run;

/* As it is, or in Base64 after any number of other bytes. */
static bool holds(const struct buf *text, const char *key)
{
    bool found = bytes_has(buf_view(text), key);
    for (size_t shift = 0; shift < 3 && !found; shift++) {
        AUTO_BUF shifted = {0};
        AUTO_BUF encoded = {0};
        buf_printf(&shifted, "%*s%s", (int)shift, "", key);
        base64_encode(buf_view(&shifted), &encoded);
        struct bytes core = bytes_first(buf_view(&encoded), buf_len(&shifted) * 8 / 6);
        found = bytes_find(buf_view(text), bytes_from(core, shift + (shift > 0))) != NOT_FOUND;
    }
    return found;
}

static void check_request(const struct head *head)
{
    struct host named;
    const struct field *host = fields_find(&head->fields, FIELD_HOST);
    require(host_parse(host ? host->value : head->authority, &named));
    require(string_is(named.name, run.to.host.name));

    const struct field *field = fields_find(&head->fields, FIELD_AUTHORIZATION);
    struct bytes value = field ? field->value : NO_BYTES;
    buf_add(&run.authorization, value);
    if (field && !field->holds_key && string_is(named.name, "a.test")) {
        bytes_take_while(&value, is_letter);
        require(bytes_trim(value).len <= strlen("Og==")); /* at most empty Basic credentials */
    }

    run.may_upgrade = head->upgrades;
    run.upstream.parser.answers_head = bytes_is(head->method, "HEAD");
    if (run.to.protocol == UPSTREAM_TUNNEL) {
        run.is_duplex = true;
        run.upstream.parser.state = H1_UNTIL_CLOSE;
    }
}

static void on_head(struct side *side, const struct head *head)
{
    struct peer *peer = OWNER(side, struct peer, side);
    require(!peer->is_released && !peer->has_heard_end);
    if (peer == &run.upstream)
        check_request(head);
    run.is_duplex |= head->status == 101;
    passage_head(&peer->heard, head);
    if (head->status && head->is_whole)
        peer->heard.length =
            0; /* our own answer to HEAD states the length of a body that it omits */
}

static enum flow on_data(struct side *side, struct bytes data)
{
    struct peer *peer = OWNER(side, struct peer, side);
    require(!peer->is_released && (!peer->has_heard_end || run.is_duplex));
    peer->heard.is_sized &= !run.is_duplex;
    passage_data(&peer->heard, data);
    return run.options & IS_CONGESTED ? FLOW_WAIT : FLOW_GO;
}

static void on_end(struct side *side, const struct fields *trailers)
{
    struct peer *peer = OWNER(side, struct peer, side);
    require(!peer->is_released && (!peer->has_heard_end || run.is_duplex));
    require(peer == &run.client || run.client.has_finished);
    peer->has_heard_end = true;
    passage_end(&peer->heard, trailers);
}

static void on_resume(struct side *side)
{
    require(!OWNER(side, struct peer, side)->is_released);
}

static void on_release(struct side *side)
{
    struct peer *peer = OWNER(side, struct peer, side);
    require(!peer->is_released);
    peer->is_released = true;
}

static const struct side_ops peer_ops = {on_head, on_data, on_end, on_resume, on_release};

static void peer_reset(struct peer *peer)
{
    buf_free(&peer->said);
    passage_free(&peer->heard);
    *peer = (struct peer){
        .side.ops = &peer_ops,
        .parser = {.head_limit = 4 * KIB, .reads_responses = peer == &run.upstream},
    };
}

static void serve(void)
{
    struct pool_waiter *waiter = run.waiter;
    run.waiter = NULL;
    if (!waiter || !run.client.side.exchange)
        return;
    peer_reset(&run.upstream);
    waiter->served(waiter, &run.upstream.side);
}

/* Takes the place of pool_request(). */
void __wrap_pool_request(struct pool_waiter *waiter, const struct destination *to);
void __wrap_pool_request(struct pool_waiter *waiter, const struct destination *to)
{
    bool is_listed = strv_has(STRV("free.test", "read.test", "raw.test"), bytes_of(to->host.name));
    for (size_t i = 0; i < COUNT(credentials); i++)
        is_listed |= host_name_matches(credentials[i].host, to->host.name);
    require(is_listed && !string_is(to->host.name, "no.b.test"));
    require(!(run.options & IS_TUNNELLED) || string_is(to->host.name, "a.test"));
    require(to->protocol != UPSTREAM_TUNNEL || string_is(to->host.name, "raw.test"));

    run.waiter = waiter;
    run.to = *to;
    if (!(run.options & SERVES_LATE))
        serve();
}

static void on_audit(const struct audit_record *record)
{
    run.records++;
    run.is_recorded_complete = record->complete;
    audit_format(record, "box", &run.audited);

    /* What ends well for the client was either whole, or our own answer. */
    require(!record->complete || run.upstream.has_finished || record->bytes_down == 0);
}

static void on_want_permit(uint64_t id, UNUSED const struct permit_request *request)
{
    run.wanted_permit = id;
}

static void on_charge(UNUSED uint64_t id, UNUSED const struct token_entry *payer,
                      const struct cost *cost)
{
    require(cost->amount >= 0);
}

static void begin(void)
{
    static const struct relay_hooks hooks = {
        .want_permit = on_want_permit, .charge = on_charge, .audit = on_audit};
    struct error error;
    struct config *config = config_parse(bytes_of(config_text), "egress.yaml", &error);
    require(config);

    relay.hooks = &hooks;
    relay.policy = policy_new(config);
    relay.policy->tokens = &relay.tokens;
    struct token_entry token_entries[COUNT(credentials)];
    for (size_t i = 0; i < COUNT(credentials); i++) {
        const struct credential *credential = &config->credentials.items[i];
        policy_add_key(relay.policy, i, bytes_of(credentials[i].key));
        token_entries[i] = (struct token_entry){token_digest(bytes_of(credentials[i].token)),
                                                .credential = credential->name};
        if (credential->kind == KEY_AWS)
            grant_set_signing(&relay.policy->grants[i], BYTES(AWS_SECRET), NO_BYTES);
    }
    token_index_put(&relay.tokens, &(struct holder_tokens){"box", NULL, token_entries,
                                                           COUNT(token_entries), false});
    policy_seal(relay.policy);
    loop_begin();
}

static void say_request_head(const struct head *head)
{
    struct connection_info connection_info = {.secure = run.options & IS_SECURE};
    if (run.options & IS_TUNNELLED)
        connection_info.tunnel = (struct host){"a.test", PORT_HTTPS};
    run.client.has_begun = true;
    exchange_begin(&run.client.side, &connection_info, head);
}

/* As the HTTP/1.1 upstream does. */
static void say_response_head(struct head *head)
{
    if (head->status == 101 && !(run.may_upgrade && head->upgrades)) {
        exchange_upstream_failed(&run.upstream.side, UPSTREAM_BROKE, "it switched protocols");
        return;
    }
    if (head->status == 101)
        run.upstream.parser.state = H1_UNTIL_CLOSE;
    exchange_head(&run.upstream.side, head);
}

static void give_up(struct peer *peer)
{
    if (peer == &run.client)
        exchange_client_failed(&peer->side, NULL);
    else
        exchange_upstream_failed(&peer->side, UPSTREAM_BROKE, "it stopped");
}

/* False once the peer has no more to say for now. */
static bool say_step(struct peer *peer, struct bytes *unread)
{
    static struct h1_event event;
    struct peer *other = peer == &run.client ? &run.upstream : &run.client;
    if (peer->has_finished || peer->is_released || (peer == &run.upstream && !peer->side.exchange))
        return false;

    enum h1_step step = h1_parse(&peer->parser, unread, &event);
    if (step == H1_HEAD) {
        if (peer == &run.client)
            say_request_head(&event.head);
        else
            say_response_head(&event.head);
    } else if (step == H1_DATA) {
        buf_add(&peer->said, event.data);
        if (exchange_data(&peer->side, event.data) == FLOW_WAIT)
            exchange_resume(&other->side);
    } else if (step == H1_END) {
        peer->has_finished = true;
        exchange_end(&peer->side, &event.trailers);
    } else if (step == H1_FLAW) {
        give_up(peer);
    }
    return step != H1_MORE && step != H1_FLAW;
}

static void say(struct peer *peer, struct bytes text)
{
    AUTO_FEED feed = feed_of(text, run.options & IS_SPLIT ? SPLIT_AT_RANDOM : SPLIT_NOWHERE);
    for (struct bytes unread = NO_BYTES; feed_more(&feed, &unread);)
        while (say_step(peer, &unread))
            ;
}

static void write_response(struct bytes script, struct buf *out)
{
    while (script.len && buf_len(out) < 16 * KIB)
        buf_add(out, bytes_skip(&script, "$E")   ? buf_view(&run.upstream.heard.written)
                     : bytes_skip(&script, "$A") ? buf_view(&run.authorization)
                                                 : bytes_take(&script, 1));
}

static void play(struct bytes request, struct bytes script, struct buf *response)
{
    say(&run.client, request);
    if (run.wanted_permit)
        permit_answer(run.wanted_permit,
                      run.options & IS_OVER_RATE
                          ? &(struct refusal){.code = REFUSAL_RATE_LIMITED, .retry_after = 1}
                          : NULL);
    serve();
    if (run.options & DECLINES_ONCE)
        exchange_upstream_failed(&run.upstream.side, UPSTREAM_DECLINED, "it is busy");
    serve();
    if (run.options & IS_REVIEWED)
        exchanges_review();

    write_response(script, response);
    say(&run.upstream, buf_view(response));
    if (run.upstream.parser.state == H1_UNTIL_CLOSE && !(run.options & IS_CUT)) {
        run.upstream.has_finished = true;
        exchange_end(&run.upstream.side, &(struct fields){0});
    }
    give_up(&run.upstream);
    give_up(&run.client);
    loop_stop();
    loop_run(); /* frees the exchange */
}

static bool has_heard(const struct peer *peer, const char *key)
{
    return holds(&peer->heard.meaning, key) || holds(&peer->heard.written, key);
}

/* A fuzzer learns the keys from comparisons. One that a peer brought along is not our leak. */
static void check_key(const char *key, bool is_bound, const struct buf *request,
                      const struct buf *response)
{
    if (holds(request, key) || holds(&run.client.said, key))
        return;
    require(!holds(&run.audited, key));
    require(is_bound || !has_heard(&run.upstream, key));
    if (is_bound || !(holds(response, key) || holds(&run.upstream.said, key)))
        require(!holds(&run.client.heard.meaning, key));
}

void fuzz(struct bytes input)
{
    AUTO_BUF request = {0};
    AUTO_BUF response = {0};
    if (!relay.policy)
        begin();
    run.options = take_options(&input);
    run.options |= take_options(&input) << 8;
    peer_reset(&run.client);
    peer_reset(&run.upstream);

    buf_add(&request, take_part(&input));
    play(buf_view(&request), input, &response);

    require(run.records == run.client.has_begun && run.client.is_released == run.client.has_begun);
    require(!run.upstream.side.exchange && run.is_recorded_complete == run.client.has_heard_end);
    check_key(AWS_SECRET, false, &request, &response);
    for (size_t i = 0; i < COUNT(credentials); i++)
        check_key(credentials[i].key,
                  host_name_matches(credentials[i].host, run.to.host.name) &&
                      (run.to.secure || credentials[i].allows_plaintext),
                  &request, &response);
    if (!run.is_duplex)
        require_faithful(&run.upstream.heard, 0);

    peer_reset(&run.client);
    peer_reset(&run.upstream);
    buf_free(&run.authorization);
    buf_free(&run.audited);
    memset(&run, 0, sizeof run);
}
