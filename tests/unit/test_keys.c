/* What sources give as AWS keys, and what a key remembers of those before it. */
#include "tokens/kinds/kind.h"
#include "unit.h"

static bool read_aws(const char *text, const char *profile, struct key *key, struct error *error)
{
    struct fetched fetched = {0};
    buf_add_text(&fetched.text, text);
    bool is_read =
        aws_ops.read(NULL, &(struct credential){.source.profile = profile}, &fetched, key, error);
    buf_free(&fetched.text);
    return is_read;
}

TEST(an_aws_key_is_read_from_each_form)
{
    static const struct {
        const char *text, *profile;
    } rows[] = {
        {"export AWS_ACCESS_KEY_ID='id'\nexport AWS_SECRET_ACCESS_KEY=\"secret\"\n", NULL},
        {"[profile work]\nregion = r\naws_access_key_id = id\naws_secret_access_key = secret\n"
         "[default]\naws_access_key_id = other\n",
         "work"},
        {"{\"Credentials\": {\"AccessKeyId\": \"id\", \"SecretAccessKey\": \"secret\"}}", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct key key = {0};
        struct error error;
        expect(read_aws(rows[i].text, rows[i].profile, &key, &error), "%s", error.text);
        expect_text(rows[i].text, secret_open(key.secret), "id");
        expect_text(rows[i].text, secret_open(key.signing), "secret");
        key_free(&key);
    }
}

TEST(an_unusable_aws_key_is_refused_by_its_part_and_never_shown)
{
    static const struct {
        const char *text, *profile, *reason;
    } rows[] = {
        {"aws_access_key_id=hush\n", "work", "[work]"},
        {"{hush", NULL, "[default]"},
        {"aws_access_key_id=hush\n", NULL, "no AWS_SECRET_ACCESS_KEY"},
        {"aws_access_key_id=hush\x01\naws_secret_access_key=hush\n", NULL, "AWS_ACCESS_KEY_ID"},
        {"aws_access_key_id=hush\naws_secret_access_key=hush\x01\n", NULL, "AWS_SECRET_ACCESS_KEY"},
        {"aws_access_key_id=hush\naws_secret_access_key=hush\naws_session_token=hush\x01\n", NULL,
         "AWS_SESSION_TOKEN"},
        {"{\"AccessKeyId\": \"hush\", \"Expiration\": \"2001-01-01T00:00:00Z\"}", NULL, "passed"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct key key = {0};
        struct error error;
        expect(!read_aws(rows[i].text, rows[i].profile, &key, &error), "%s", rows[i].text);
        expect_part(rows[i].text, error.text, rows[i].reason);
        expect(!strstr(error.text, "hush") && !key.secret, "%s", error.text);
    }
}

static void replace(struct key *key, const char *secret)
{
    struct key next = {.secret = secret_new(bytes_of(secret))};
    key_inherit(&next, key);
    key_free(key);
    *key = next;
}

TEST(only_the_latest_replaced_keys_are_kept_for_scrubbing)
{
    struct key key = {0};
    for (int last = 'a'; last <= 'a' + MOST_RETIRED + 1; last++)
        replace(&key, (char[]){(char)last, 0});

    for (int age = 0; age < MOST_RETIRED; age++)
        assert_int_equal(bytes_peek(secret_open(key.retired[age]), 0), 'a' + MOST_RETIRED - age);
    key_free(&key);
}

TEST(a_key_that_returns_is_not_also_retired)
{
    struct key key = {0};
    replace(&key, "first");
    replace(&key, "second");
    replace(&key, "first");

    expect_text("the retired key", secret_open(key.retired[0]), "second");
    assert_null(key.retired[1]);
    key_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_aws_key_is_read_from_each_form),
        cmocka_unit_test(an_unusable_aws_key_is_refused_by_its_part_and_never_shown),
        cmocka_unit_test(only_the_latest_replaced_keys_are_kept_for_scrubbing),
        cmocka_unit_test(a_key_that_returns_is_not_also_retired),
    };
    core_init();
    return cmocka_run_group_tests_name("keys", tests, NULL, NULL);
}
