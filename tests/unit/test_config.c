/* egress.yaml: its values, and errors that give the line and the fix. */
#include "config/values.h"
#include "unit.h"

static void expect_names(strv list, const char *wanted)
{
    AUTO_BUF text = {0};
    strv_join(list, " ", &text);
    expect_text("a list", buf_view(&text), wanted);
}

static struct error error_of(const char *text)
{
    struct error error;
    AUTO_CONFIG *config = config_parse(bytes_of(text), "egress.yaml", &error);
    expect(!config, "<%s> was accepted", text);
    assert_true(error.is_usage);
    return error;
}

TEST(an_empty_config_has_the_defaults_and_allows_nothing)
{
    static const char *const rows[] = {"", "# note\n", "---\n", "{}", "listen:\nallow:\nlimits:\n"};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_CONFIG *config = config_of(rows[i]);
        assert_int_equal(config->listen.count, 1);
        assert_string_equal(address_format(config->listen.items).text, "127.0.0.1:9090");
        assert_int_equal(config->workers, 1);
        assert_int_equal(config->credentials.count + config->allow.count, 0);
        assert_int_equal(config->limits.head_bytes, 64 * KIB);
        assert_int_equal(config->limits.head_timeout, SECONDS(30));
        assert_int_equal(config->limits.silence_timeout, MINUTES(15));
        assert_int_equal(config->limits.connections, 2048);
        assert_int_equal(config->limits.memory, 256 * MIB);
    }
}

TEST(a_credential_gets_every_setting_that_it_names)
{
    AUTO_CONFIG *config = config_of("credentials:\n"
                                    "  ACME_KEY:\n"
                                    "    source: {env: OTHER}\n"
                                    "    hosts: API.acme.test.:8443\n"
                                    "    in: {headers: [X-Acme], query: key}\n"
                                    "    methods: [get, Post]\n"
                                    "    paths: [/v1/*]\n"
                                    "    optional: yes\n"
                                    "    foreign_keys: allow\n"
                                    "    plaintext: true\n");
    const struct credential *acme = &config->credentials.items[0];
    assert_int_equal(acme->line, 2);
    assert_string_equal(host_format(acme->hosts.items).text, "api.acme.test:8443");
    expect_names(acme->source.variables, "OTHER");
    expect_names(acme->places.headers, "X-Acme");
    expect_names(acme->places.query, "key");
    expect_names(acme->scope.methods, "GET POST");
    expect_names(acme->scope.paths, "/v1/*");
    assert_true(acme->optional && acme->allows_foreign_keys && acme->allows_plaintext);
}

TEST(every_name_in_the_catalogue_needs_no_settings)
{
    for (size_t i = 0; i < catalogue_size; i++)
        for (strv name = catalogue[i].variables; catalogue[i].hosts && *name; name++) {
            AUTO_STRING *text = string_format("credentials:\n  %s:\n", *name);
            AUTO_CONFIG *config = config_of(text);
            const struct credential *credential = &config->credentials.items[0];
            assert_ptr_equal(credential->provider, &catalogue[i]);
            assert_int_equal(credential->hosts.count, strv_count(catalogue[i].hosts));
            assert_false(credential->allows_foreign_keys || credential->allows_plaintext);
        }
}

TEST(an_alias_is_the_same_credential_unless_it_has_an_entry)
{
    AUTO_CONFIG *one = config_of("credentials:\n  GITHUB_TOKEN:\n");
    AUTO_CONFIG *two = config_of("credentials:\n  GITHUB_TOKEN:\n  GH_TOKEN:\n");
    expect_names(one->credentials.items[0].variables, "GITHUB_TOKEN GH_TOKEN");
    assert_ptr_equal(config_credential(two, BYTES("GH_TOKEN")), &two->credentials.items[1]);
}

TEST(a_relative_path_starts_at_the_configs_folder)
{
    struct error error;
    AUTO_CONFIG *config = config_parse(NO_BYTES, "/state/egress.yaml", &error);
    AUTO_STRING *path = config_resolve_path(config, "roots.pem");
    assert_string_equal(path, "/state/roots.pem");
}

#define ACME "credentials:\n  ACME_KEY:\n    hosts: [a.test]\n"

TEST(an_error_gives_the_line_and_the_fix)
{
    static const struct {
        const char *text;
        unsigned line;
        const char *fix;
    } rows[] = {
        {"version: 1\nalow: []\n", 2, "did you mean `allow`?"},
        {"zzzzzzzz: 1\n", 1, "The keys here are version, listen"},
        {"version: 2\n", 1, "upgrade"},
        {"allow:\n  - a.test\n  - *.acme.test\n", 3, "\"*.acme.test\""},
        {"allow: [*]\n", 1, "\"*\""},
        {"allow:\n  - https://A.test/v1\n", 2, "write a.test"},
        {"allow:\n  - .a.test\n", 2, "\"*.a.test\""},
        {"allow:\n  - 10.0.0.0/8\n", 2, "allow_cidrs"},
        {"allow:\n\t- a.test\n", 2, "indent with spaces"},
        {"allow:\n  - {methods: [GET]}\n", 2, "lacks its `host:`"},
        {"allow:\n  host: a.test\n", 1, "dash"},
        {"allow: []\n\nallow: []\n", 3, "already set on line 1"},
        {"allow: []\n---\nworkers: 1\n", 3, "second document"},
        {"\xef\xbb\xbf# note\r\nworkers: 0\r\n", 2, "from 1 to 64"},
        {"# note\nworkers: \xff\n", 2, "UTF-8"},
        {"listen: [9090, 'localhost:9090']\n", 1, "listed twice"},
        {"listen: a.test:80\n", 1, "127.0.0.1:9090"},
        {"limits:\n  memory: 256\n", 2, "unit"},
        {"limits:\n  head_timeout: 0s\n", 2, "longer than zero"},
        {"upstream:\n  allow_cidrs: [10/8]\n", 2, "198.18.0.0/15"},
        {"upstream:\n  connect_to:\n    a.test: b.test\n", 3, "not an address"},
        {"credentials:\n  - OPENAI_API_KEY\n", 1, "no dash"},
        {"credentials:\n  OPENROUTR_API_KEY:\n", 2, "did you mean OPENROUTER_API_KEY?"},
        {"credentials:\n  AZURE_OPENAI_API_KEY:\n", 2, "add `hosts:"},
        {"credentials:\n  ACME_KEY:\n    hosts: ['*']\n", 3, "to anybody"},
        {ACME "    methods: []\n", 4, "admit nothing"},
        {ACME "    methods: GET POST\n", 4, "[GET, HEAD]"},
        {ACME "    paths: [v1]\n", 4, "/v1/*"},
        {ACME "    in: {headers: [host]}\n", 4, "cannot carry a key"},
        {ACME "    in: {}\n", 4, "no place"},
        {ACME "    source: {env: A, file: b}\n", 4, "{file: PATH}"},
        {ACME "    foreign_keys: true\n", 4, "refuse or allow"},
        {ACME "    optional: maybe\n", 4, "neither true nor false"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct error error = error_of(rows[i].text);
        AUTO_STRING *place = string_format("egress.yaml:%u:", rows[i].line);
        expect_part(rows[i].text, error.text, place);
        expect_part(rows[i].text, error.text, rows[i].fix);
    }
}

TEST(a_source_that_names_no_variable_is_an_error)
{
    struct error error = error_of(ACME "    source: {env: []}\n");
    expect_part("an empty list", error.text, "egress.yaml:4:");
}

#define RANDOM "0a1b2c3d4e5f60718293a4b5"

TEST(an_error_never_repeats_a_pasted_key)
{
    static const char *const rows[] = {
        "credentials:\n  OPENAI_API_KEY: sk-" RANDOM,
        "credentials:\n  sk-" RANDOM ":",
        "credentials:\n  OPENAI_API_KEY=sk-" RANDOM,
        ACME "    source: {env: ghp_" RANDOM "}",
        ACME "    in: {headers: [Bearer " RANDOM "]}",
        "allow: ['https://u:" RANDOM "@a.test']",
        "workers: " RANDOM,
        "workers: '" RANDOM,
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct error error = error_of(rows[i]);
        expect(!strstr(error.text, RANDOM), "%s", error.text);
    }
}

TEST(depth_and_aliases_are_bounded)
{
    AUTO_BUF deep = {0};
    AUTO_BUF wide = {0};
    buf_add_text(&wide, "a0: &a0 [x]\n");
    for (int i = 1; i < 40; i++) {
        buf_add_byte(&deep, '[');
        buf_printf(&wide, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    }
    struct error error = error_of(buf_string(&deep));
    expect_part("deep", error.text, "32 levels");
    error = error_of(buf_string(&wide));
    expect_part("wide", error.text, "fewer aliases");
}

TEST(durations_add_up_their_units)
{
    static const struct {
        const char *text;
        millis value;
    } rows[] = {
        {"500ms", 500},     {"30", 30000},    {"1.5s", 1500}, {"15 min", 900000},
        {"1h30m", 5400000}, {"1d", 86400000}, {"", -1},       {"s", -1},
        {"-1s", -1},        {"1.2.3s", -1},   {"1w", -1},     {"9999999d", -1},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct error error;
        millis value;
        expect((value_duration(rows[i].text, &value, &error) ? value : -1) == rows[i].value,
               "for <%s>", rows[i].text);
    }
}

TEST(sizes_are_binary_unless_spelled_as_decimal)
{
    static const struct {
        const char *text;
        size_t value;
    } rows[] = {
        {"1024", KIB},
        {"64KiB", 64 * KIB},
        {"16 mib", 16 * MIB},
        {"0.5G", 512 * MIB},
        {"2MB", 2000000},
        {"", 0},
        {"-1", 0},
        {"1TB", 0},
        {"1K1", 0},
        {"99999999999999999999G", 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct error error;
        size_t value;
        expect((value_size(rows[i].text, &value, &error) ? value : 0) == rows[i].value, "for <%s>",
               rows[i].text);
    }
}

TEST(a_listen_address_without_a_host_is_on_loopback)
{
    static const char *const rows[][2] = {{"8080", "127.0.0.1:8080"},
                                          {":8080", "127.0.0.1:8080"},
                                          {"localhost:0", "127.0.0.1:0"},
                                          {"[::1]:1", "[::1]:1"},
                                          {"0.0.0.0:1", "0.0.0.0:1"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct error error;
        struct address address;
        assert_true(value_listen_address(rows[i][0], &address, &error));
        expect_text(rows[i][0], bytes_of(address_format(&address).text), rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_config_has_the_defaults_and_allows_nothing),
        cmocka_unit_test(a_credential_gets_every_setting_that_it_names),
        cmocka_unit_test(every_name_in_the_catalogue_needs_no_settings),
        cmocka_unit_test(an_alias_is_the_same_credential_unless_it_has_an_entry),
        cmocka_unit_test(a_relative_path_starts_at_the_configs_folder),
        cmocka_unit_test(an_error_gives_the_line_and_the_fix),
        cmocka_unit_test(a_source_that_names_no_variable_is_an_error),
        cmocka_unit_test(an_error_never_repeats_a_pasted_key),
        cmocka_unit_test(depth_and_aliases_are_bounded),
        cmocka_unit_test(durations_add_up_their_units),
        cmocka_unit_test(sizes_are_binary_unless_spelled_as_decimal),
        cmocka_unit_test(a_listen_address_without_a_host_is_on_loopback),
    };
    core_init();
    return cmocka_run_group_tests_name("config", tests, NULL, NULL);
}
