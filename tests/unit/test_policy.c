/* From a request to a refusal, or to what the upstream would receive. */
#include "base/encoding.h"
#include "base/json.h"
#include "proxy/http/h1.h"
#include "proxy/policy/decide.h"
#include "proxy/policy/inject.h"
#include "unit.h"

#define ACME     "hegress0a"
#define ACME_KEY "k/e+y"
#define OTHER    "hegress0b"
#define THEIRS   "sk-0123456789abcdef0123456789"

static const char config_text[] =
    "credentials:\n"
    "  ACME_KEY: {hosts: [a.test], in: {headers: [Authorization, X-Key], query: [key]}}\n"
    "  NARROW_KEY: {hosts: [narrow.test, wide.test], methods: [POST], paths: [/v1/*]}\n"
    "  LAX_KEY: {hosts: ['*.lax.test'], foreign_keys: allow, plaintext: true}\n"
    "  GEMINI_API_KEY:\n"
    "  OPENAI_API_KEY:\n"
    "  TELEGRAM_BOT_TOKEN:\n"
    "  GH_TOKEN:\n"
    "allow:\n"
    "  - free.test\n"
    "  - port.test:8443\n"
    "  - wide.test\n"
    "  - keyless.lax.test\n"
    "  - '*.cdn.test'\n"
    "  - {host: ro.cdn.test, methods: [GET]}\n";

/* The token and the key of each of those credentials. */
static const char *const secrets[][2] = {
    {ACME, ACME_KEY},
    {OTHER, "narrow-key"},
    {"hegress0c", "lax-key"},
    {"hegress0d", "gemini-key"},
    {"hegress0e", "openai-key"},
    {"1:hegress0f", "1:bot-key"},
    {"hegress10", "gh-key"},
};

static struct policy *make_policy(void)
{
    struct policy *policy = policy_new(config_of(config_text));
    static struct token_index tokens;
    struct token_entry token_entries[COUNT(secrets)];
    for (size_t i = 0; i < COUNT(secrets); i++) {
        token_entries[i] = (struct token_entry){token_digest(bytes_of(secrets[i][0])),
                                                .credential = policy->grants[i].credential->name};
        policy_add_key(policy, i, bytes_of(secrets[i][1]));
    }
    token_index_put(
        &tokens, &(struct holder_tokens){"box", NULL, token_entries, COUNT(token_entries), false});
    policy->tokens = &tokens;
    policy_seal(policy);
    return policy;
}

struct row {
    const char *request, *fields;
    const char *outcome; /* a refusal's code, or the target and the fields that go upstream */
};

static void describe(const struct head *request, const struct verdict *verdict, struct buf *out)
{
    struct injected sent;
    inject(request, NO_BYTES, verdict, &sent);
    buf_add(out, sent.head.target);
    for (size_t i = 0; i < sent.head.fields.count; i++) {
        const struct field *field = &sent.head.fields.items[i];
        buf_printf(out, " %.*s: %.*s", BYTES_ARG(field->name), BYTES_ARG(field->value));
    }
    inject_wipe(&sent);
}

static void expect_after(struct connection_info connection_info, struct row row)
{
    AUTO_STRING *text = string_format("%s HTTP/1.0\r\n%s\r\n\r\n", row.request, row.fields);
    struct bytes in = bytes_of(text);
    struct h1_parser parser = {.head_limit = 64 * KIB};
    struct h1_event event;
    expect(h1_parse(&parser, &in, &event) == H1_HEAD, "<%s> is not a request", text);

    struct policy *policy = make_policy();
    struct destination to;
    struct verdict verdict;
    struct refusal refusal = {0};
    AUTO_BUF outcome = {0};
    if (destination_find(&connection_info, &event.head, &to, &refusal) &&
        policy_decide(policy, &to, &event.head, &verdict, &refusal))
        describe(&event.head, &verdict, &outcome);
    else
        buf_add_text(&outcome, refusal_name(refusal.code));
    policy_drop(policy);

    expect_text(text, buf_view(&outcome), row.outcome);
    for (strv secret = STRV("hegress", ACME_KEY, THEIRS); *secret; secret++)
        expect(!strstr(refusal.message, *secret), "%s", refusal.message);
}

static void expect_outcome(struct row row)
{
    expect_after((struct connection_info){0}, row);
}

#define A        "GET https://a.test/"
#define GEMINI   "GET https://generativelanguage.googleapis.com/"
#define OPENAI   "GET https://api.openai.com/"
#define TELEGRAM "GET https://api.telegram.org/"
#define BEARER   "Authorization: Bearer "
#define REALTIME "Sec-WebSocket-Protocol: a, openai-insecure-api-key."

TEST(a_token_is_swapped_in_each_declared_place)
{
    static const struct row rows[] = {
        {A, BEARER ACME, "/ " BEARER ACME_KEY},
        {A, "authorization: token  " ACME, "/ authorization: token  " ACME_KEY},
        {A, "B: 1\r\nx-KEY: " ACME "\r\nA: 2", "/ B: 1 x-KEY: " ACME_KEY " A: 2"},
        {A "?a=%2f&key=" ACME "&b", "", "/?a=%2f&key=k%2Fe%2By&b"},
        {A "?k%65y=%68egress0a", "", "/?k%65y=k%2Fe%2By"},
        {A "?key=" ACME, "X-Key: " ACME "\r\n" BEARER ACME,
         "/?key=k%2Fe%2By X-Key: " ACME_KEY " " BEARER ACME_KEY},
        {TELEGRAM "bot1:hegress0f/getMe", "", "/bot1:bot-key/getMe"},
        {TELEGRAM "file/bot1%3Ahegress0f/a", "", "/file/bot1:bot-key/a"},
        {OPENAI, REALTIME "hegress0e, b", "/ " REALTIME "openai-key, b"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome(rows[i]);
}

static char *basic(const char *pair)
{
    AUTO_BUF encoded = {0};
    base64_encode(bytes_of(pair), &encoded);
    return string_format("Authorization: Basic %s", buf_string(&encoded));
}

TEST(either_half_of_basic_is_swapped_unless_the_other_may_be_a_key)
{
    static const char *const rows[][2] = {
        {"git:hegress10", "git:gh-key"},
        {"hegress10:", "gh-key:"},
        {"hegress10:x-oauth-basic", "gh-key:x-oauth-basic"},
        {"hegress10:hegress10", "gh-key:gh-key"},
        {":", ":"},
        {"me:password", NULL},
        {"no colon", NULL},
        {THEIRS ":hegress10", NULL},
        {"hegress10:" THEIRS, NULL},
        {"0123456789abcdef0123456789abcdef01234567:hegress10", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *sent = basic(rows[i][0]);
        AUTO_STRING *received = basic(rows[i][1]);
        AUTO_STRING *outcome = string_format("/ %s", received);
        expect_outcome((struct row){"GET https://github.com/", sent,
                                    rows[i][1] ? outcome : "foreign_credential"});
    }
}

TEST(a_token_anywhere_else_is_inert_text)
{
    static const struct row rows[] = {
        {A ACME "?q=" ACME, "Cookie: " ACME, "/" ACME "?q=" ACME " Cookie: " ACME},
        {A, "X-Note: hegressff", "/ X-Note: hegressff"},
        {A, "X_Key: " ACME, "/ X_Key: " ACME},
        {GEMINI "?access_token=hegress0d", "", "/?access_token=hegress0d"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome(rows[i]);
}

TEST(a_request_without_a_credential_passes_without_one)
{
    expect_outcome((struct row){A, "", "/"});
    expect_outcome(
        (struct row){A "?key=", "X-Key:\r\n" BEARER, "/?key= X-Key:  Authorization: Bearer"});
}

TEST(a_key_goes_only_to_its_own_hosts_and_over_tls)
{
    static const struct row rows[] = {
        {"GET https://free.test/", BEARER ACME, "token_wrong_host"},
        {"GET https://free.test/?key=" ACME, "", "token_wrong_host"},
        {A, BEARER OTHER, "token_wrong_host"},
        {"GET https://keyless.lax.test/", BEARER "hegress0c", "token_wrong_host"},
        {"GET https://a.test:8443/", BEARER ACME, "host_not_allowed"},
        {"GET http://a.test/", BEARER ACME, "plaintext_credential"},
        {"GET http://a.test:443/?key=" ACME, "", "plaintext_credential"},
        {"GET http://x.lax.test/", BEARER "hegress0c", "/ " BEARER "lax-key"},
        {A, BEARER "hegressff", "token_invalid"},
        {A, BEARER ACME "0", "token_invalid"},
        {A, BEARER ACME ", " THEIRS, "token_invalid"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome(rows[i]);
}

TEST(somebody_elses_key_is_refused_in_every_guarded_place)
{
    static const char *const rows[][2] = {
        {A, BEARER THEIRS},
        {A, "Authorization: " THEIRS},
        {A, "Authorization: Basic !"},
        {A, "x-key: " THEIRS},
        {A, "X_Key: " THEIRS},
        {A, "X-Key: " ACME "\r\n" BEARER THEIRS},
        {A, BEARER ACME "\r\n" BEARER ACME},
        {A "?key=" THEIRS "&key=" ACME, ""},
        {A "?key=" ACME "&key=" THEIRS, ""},
        {A "?key=" THEIRS, BEARER ACME},
        {A "?%6bey=" THEIRS, ""},
        {A "?KEY=" THEIRS, ""},
        {A "?key[]=" THEIRS, ""},
        {A "?a=1;key=" THEIRS, ""},
        {GEMINI "?access_token=" THEIRS, ""},
        {OPENAI, "api-key: " THEIRS},
        {OPENAI, REALTIME THEIRS},
        {TELEGRAM "bot2:x/a", ""},
        {TELEGRAM "%62ot2:x/a", ""},
        {TELEGRAM "/bot2:x/a", ""},
        {TELEGRAM "bot1:hegress0f/../bot2:x/a", ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome((struct row){rows[i][0], rows[i][1], "foreign_credential"});
}

TEST(other_keys_pass_where_no_credential_objects)
{
    expect_outcome((struct row){"GET https://free.test/", BEARER THEIRS, "/ " BEARER THEIRS});
    expect_outcome((struct row){"GET https://x.lax.test/", BEARER THEIRS, "/ " BEARER THEIRS});
}

TEST(a_trailer_may_not_hold_a_credential)
{
    struct policy *policy = make_policy();
    struct host host = host_of("a.test:443");
    struct field field = {.name = BYTES("X-Sum"), BYTES(THEIRS)};
    struct fields trailers = {&field, 1};
    struct refusal refusal;
    assert_true(policy_admits_trailers(policy_host_rules(policy, &host), &trailers, &refusal));
    field.name = BYTES("x-key");
    assert_false(policy_admits_trailers(policy_host_rules(policy, &host), &trailers, &refusal));
    assert_int_equal(refusal.code, REFUSAL_FOREIGN_CREDENTIAL);
    policy_drop(policy);
}

TEST(the_most_specific_entry_decides_and_the_default_is_to_deny)
{
    static const char *const rows[][2] = {
        {"GET https://b.test/", "host_not_allowed"},
        {"GET https://x.a.test/", "host_not_allowed"},
        {"GET https://cdn.test/", "host_not_allowed"},
        {"GET https://port.test/", "host_not_allowed"},
        {"GET https://port.test:8443/", "/"},
        {"GET http://FREE.test./", "/"},
        {"PUT https://x.y.cdn.test/", "/"},
        {"GET https://ro.cdn.test/", "/"},
        {"PUT https://ro.cdn.test/", "rule_not_matched"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome((struct row){rows[i][0], "", rows[i][1]});
}

TEST(allow_widens_a_credentials_scope_only_for_requests_without_its_token)
{
    static const struct row rows[] = {
        {"POST https://narrow.test/v1/a", BEARER OTHER, "/v1/a " BEARER "narrow-key"},
        {"GET https://narrow.test/v1/a", BEARER OTHER, "rule_not_matched"},
        {"POST https://narrow.test/v1/%2e%2e/a", BEARER OTHER, "rule_not_matched"},
        {"GET https://narrow.test/a", "", "rule_not_matched"},
        {"GET https://wide.test/a", "", "/a"},
        {"GET https://wide.test/a", BEARER OTHER, "rule_not_matched"},
        {"GET https://wide.test/a", BEARER THEIRS, "foreign_credential"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_outcome(rows[i]);
}

TEST(connect_sni_url_and_host_have_to_agree)
{
    static const struct row rows[] = {
        {"GET /", "Host: A.test.:443", "/ Host: A.test.:443"},
        {"GET /", "Host: free.test", "host_mismatch"},
        {"GET /", "Host: a.test:80", "host_mismatch"},
        {"GET https://free.test/", "Host: a.test", "host_mismatch"},
        {"GET /", "Host: free.test@a.test", "bad_request"},
    };
    struct connection_info connection_info = {host_of("a.test:443"), host_of("a.test"),
                                              .secure = true};
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_after(connection_info, rows[i]);
    connection_info.sni = host_of("free.test");
    expect_after(connection_info, (struct row){"GET /", "Host: a.test", "host_mismatch"});
    expect_after(connection_info, (struct row){"GET /", "Host: free.test", "host_mismatch"});
    expect_outcome((struct row){"GET /", "", "bad_request"});
}

TEST(text_for_the_log_holds_neither_tokens_nor_keys)
{
    struct policy *policy = make_policy();
    AUTO_BUF out = {0};
    policy_mask(policy, BYTES("/" ACME "/narrow-key/x/1%3Abot-key"), &out);
    expect_text("a path", buf_view(&out), "/hegress***/narr******/x/1%3A*******");
    policy_drop(policy);
}

TEST(every_refusal_is_json_with_its_code)
{
    for (enum refusal_code code = REFUSAL_NONE + 1; code < REFUSAL_COUNT; code++) {
        struct own_response response;
        refusal_respond(&(struct refusal){.code = code, "a \"cause\"\n"}, &response);
        AUTO_BUF body = response.body;
        AUTO_JSON *json = json_parse(buf_view(&body));
        assert_string_equal(json_text(json_get(json, "error"), "code"), refusal_name(code));
        assert_string_equal(json_text(json_get(json, "error"), "message"), "a \"cause\"\n");
        assert_in_range(response.head.status, 400, 599);
        assert_int_equal(response.head.length, buf_len(&body));
        expect_part("Proxy-Status", response.proxy_status, refusal_name(code));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_swapped_in_each_declared_place),
        cmocka_unit_test(either_half_of_basic_is_swapped_unless_the_other_may_be_a_key),
        cmocka_unit_test(a_token_anywhere_else_is_inert_text),
        cmocka_unit_test(a_request_without_a_credential_passes_without_one),
        cmocka_unit_test(a_key_goes_only_to_its_own_hosts_and_over_tls),
        cmocka_unit_test(somebody_elses_key_is_refused_in_every_guarded_place),
        cmocka_unit_test(other_keys_pass_where_no_credential_objects),
        cmocka_unit_test(a_trailer_may_not_hold_a_credential),
        cmocka_unit_test(the_most_specific_entry_decides_and_the_default_is_to_deny),
        cmocka_unit_test(allow_widens_a_credentials_scope_only_for_requests_without_its_token),
        cmocka_unit_test(connect_sni_url_and_host_have_to_agree),
        cmocka_unit_test(text_for_the_log_holds_neither_tokens_nor_keys),
        cmocka_unit_test(every_refusal_is_json_with_its_code),
    };
    core_init();
    return cmocka_run_group_tests_name("policy", tests, NULL, NULL);
}
