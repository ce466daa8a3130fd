/* Tokens, the file that holds them, and the keys that they stand for. */
#include <sys/stat.h>

#include "state/folder.h"
#include "tokens/store/keyring.h"
#include "tokens/store/store.h"
#include "tokens/token.h"
#include "unit.h"

static void expect_look(const char *token, const char *prefix, int halves)
{
    struct bytes rest = bytes_of(token);
    expect(bytes_skip(&rest, prefix) && bytes_skip(&rest, "hegress"), "%s lacks %s", token, prefix);
    for (int i = 0; i < halves; i++) {
        assert_true(i == 0 || bytes_skip(&rest, ":"));
        assert_int_equal(bytes_take_while(&rest, is_hex).len, 192 / 4);
    }
    assert_int_equal(rest.len, 0);
}

TEST(a_token_keeps_the_public_prefix_and_nothing_else_of_the_key)
{
    static const struct {
        const char *name, *key, *prefix;
        int halves;
    } rows[] = {
        {"OPENROUTER_API_KEY", "sk-or-v1-secret", "sk-or-v1-", 1},
        {"OPENROUTER_API_KEY", "secret", "sk-or-v1-", 1},
        {"CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-secret", "sk-ant-oat01-", 1},
        {"GH_TOKEN", "github_pat_secret", "github_pat_", 1},
        {"SLACK_BOT_TOKEN", "xoxb-1-secret", "xoxb-", 1},
        {"TELEGRAM_BOT_TOKEN", "123:secret", "123:", 1},
        {"TELEGRAM_BOT_TOKEN", "123secret", "1000000000:", 1},
        {"FAL_KEY", "id:secret", "", 2},
        {"ACME_KEY", "acme-secret", "", 1},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *token =
            token_mint(catalogue_find(bytes_of(rows[i].name)), bytes_of(rows[i].key));
        AUTO_STRING *next = token_mint_like(token);
        expect_look(token, rows[i].prefix, rows[i].halves);
        expect_look(next, rows[i].prefix, rows[i].halves);
        assert_string_not_equal(token, next);
    }
}

TEST(masking_hides_the_random_part_of_each_token)
{
    static const char *const rows[][2] = {{"/a", "/a"},
                                          {"/bot1:hegress0f/x", "/bot1:hegress***/x"},
                                          {"hegress0a:0b hegress0c", "hegress*** hegress***"},
                                          {"hegress", "hegress"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUF out = {0};
        token_mask(bytes_of(rows[i][0]), &out);
        expect_text(rows[i][0], buf_view(&out), rows[i][1]);
    }
}

TEST(a_value_that_cannot_be_sent_is_not_a_key)
{
    static const char *const rows[][2] = {{"", "empty"},
                                          {"a\r\nB: c", "line break"},
                                          {"\xe2\x80\x9cx", "curly quote"},
                                          {"sk-hegress0a", "one of our tokens"}};
    struct error error;
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_false(key_check(bytes_of(rows[i][0]), &error));
        expect_part(rows[i][0], error.text, rows[i][1]);
    }
    AUTO_STRING *key = string_format("%0*d", (int)LONGEST_KEY + 1, 0);
    assert_true(key_check(bytes_at(key, LONGEST_KEY), &error));
    assert_false(key_check(bytes_of(key), &error));
}

static struct keyring keys_for(const struct config *config, const char *dotenv)
{
    AUTO_VARIABLES shell = {0};
    struct keyring keyring = {0};
    struct error error;
    variables_add_environment(&shell, STRV("GH_TOKEN=from-shell"));
    put_file(state_path(HERMES_DOTENV), bytes_of(dotenv));
    expect(keyring_load(&keyring, config, &shell, &error), "%s", error.text);
    return keyring;
}

TEST(the_dotenv_file_comes_before_the_shell)
{
    static const char *const rows[][2] = {{"", "from-shell"},
                                          {"GH_TOKEN=", "from-shell"},
                                          {"GH_TOKEN=' file '", "file"},
                                          {"GITHUB_TOKEN=alias", "alias"}};
    AUTO_CONFIG *config = config_of("credentials:\n  GH_TOKEN:\n");
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_KEYRING keyring = keys_for(config, rows[i][0]);
        expect_text(rows[i][0], secret_open(keyring.keys[0].secret), rows[i][1]);
    }
}

TEST(a_missing_key_fails_by_name_unless_it_is_optional)
{
    AUTO_CONFIG *config = config_of("credentials:\n  HF_TOKEN: {optional: true}\n  FAL_KEY:\n");
    AUTO_KEYRING without = keys_for(config, "");
    AUTO_KEYRING with = keys_for(config, "FAL_KEY=a:b");
    struct error error;
    assert_true(keyring_check(&with, config, &error));
    assert_false(keyring_check(&without, config, &error));
    expect_part("no key", error.text, "FAL_KEY (egress.yaml:3)");
}

static void reconcile(struct token_store *store, const char *config_text, const char *dotenv)
{
    AUTO_CONFIG *config = config_of(config_text);
    AUTO_KEYRING keyring = keys_for(config, dotenv);
    token_store_reconcile(store, config, &keyring);
}

static const char *token_of(const struct token_store *store, const char *holder)
{
    return holder_token(token_store_find(store, holder), "HF_TOKEN");
}

#define HF "credentials:\n  HF_TOKEN:\n"

TEST(a_token_outlives_its_key_but_not_its_credential)
{
    AUTO_TOKEN_STORE *store = NEW(struct token_store);
    reconcile(store, HF, "");
    assert_null(token_of(store, SHARED_HOLDER));
    reconcile(store, HF, "HF_TOKEN=one");
    AUTO_STRING *first = string_copy(token_of(store, SHARED_HOLDER));
    reconcile(store, HF, "");
    reconcile(store, HF, "HF_TOKEN=two");
    assert_string_equal(token_of(store, SHARED_HOLDER), first);
    reconcile(store, "", "HF_TOKEN=two");
    assert_null(token_of(store, SHARED_HOLDER));
}

TEST(each_holder_has_its_own_token_and_a_rotation_replaces_all)
{
    struct error error;
    struct stat status;
    AUTO_TOKEN_STORE *store = NEW(struct token_store);
    token_store_add(store, "box", "docker");
    reconcile(store, HF, "HF_TOKEN=one");
    assert_string_not_equal(token_of(store, "box"), token_of(store, SHARED_HOLDER));
    assert_true(state_prepare(&error) && token_store_save(store, &error));
    assert_int_equal(stat(state_path(STATE_TOKENS), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    AUTO_TOKEN_STORE *loaded = token_store_load(&error);
    assert_string_equal(token_of(loaded, "box"), token_of(store, "box"));
    assert_int_equal(token_store_rotate(loaded, 0), 2);
    for (strv holder = STRV("box", SHARED_HOLDER); *holder; holder++)
        assert_string_not_equal(token_of(loaded, *holder), token_of(store, *holder));
}

#define HOLDERS(list) "{\"version\":1,\"holders\":[" list "]}"

TEST(a_damaged_or_newer_file_is_not_taken_for_an_empty_one)
{
    static const char *const rows[][2] = {
        {"", "damaged"},
        {"{\"version\":1", "damaged"},
        {"[]", "damaged"},
        {"{\"version\":99}", "newer"},
        {HOLDERS("{\"name\":\"../a\",\"tokens\":{}}"), "damaged"},
        {HOLDERS("{\"name\":\"a\",\"tokens\":{\"K\":\"\"}}"), "damaged"},
        {HOLDERS("{\"name\":\"a\",\"tokens\":{\"K\":1}}"), "damaged"},
    };
    struct error error;
    assert_true(state_prepare(&error));
    for (size_t i = 0; i < COUNT(rows); i++) {
        put_file(state_path(STATE_TOKENS), bytes_of(rows[i][0]));
        assert_null(token_store_load(&error));
        expect_part(rows[i][0], error.text, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_keeps_the_public_prefix_and_nothing_else_of_the_key),
        cmocka_unit_test(masking_hides_the_random_part_of_each_token),
        cmocka_unit_test(a_value_that_cannot_be_sent_is_not_a_key),
        cmocka_unit_test(the_dotenv_file_comes_before_the_shell),
        cmocka_unit_test(a_missing_key_fails_by_name_unless_it_is_optional),
        cmocka_unit_test(a_token_outlives_its_key_but_not_its_credential),
        cmocka_unit_test(each_holder_has_its_own_token_and_a_rotation_replaces_all),
        cmocka_unit_test(a_damaged_or_newer_file_is_not_taken_for_an_empty_one),
    };
    core_init();
    return cmocka_run_group_tests_name("tokens", tests, scratch_make, scratch_remove);
}
