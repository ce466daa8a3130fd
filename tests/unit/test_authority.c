/* A CA whose files are missing, damaged or not of one pair. */
#include <unistd.h>

#include "ca/authority.h"
#include "state/folder.h"
#include "unit.h"

static void make_authority(void)
{
    struct error error;
    AUTO_FD lock = state_lock(&error);
    expect(lock >= 0 && authority_replace(NO_BYTES, &error), "%s", error.text);
}

static void expect_refusal(const char *reason)
{
    struct error error;
    expect(!authority_load(&error), "it loads, though %s", reason);
    expect_part("the reason", error.text, reason);
    expect_part("the way out", error.text, "hermes-egress rotate-ca");
}

static void expect_to_load(void)
{
    struct error error;
    struct authority *authority = authority_load(&error);
    expect(authority, "%s", error.text);
    authority_free(authority);
}

TEST(a_missing_or_damaged_file_is_named_and_a_new_ca_mends_it)
{
    for (int is_key = 0; is_key < 2; is_key++) {
        const char *path = state_path(is_key ? STATE_CA_KEY : STATE_CA_CERTIFICATE);
        make_authority();
        put_file(path, BYTES("not PEM"));
        expect_refusal(is_key ? "ca.key is damaged" : "ca.crt is damaged");
        assert_int_equal(unlink(path), 0);
        expect_refusal(path);
        make_authority();
        expect_to_load();
    }
}

TEST(the_key_of_another_ca_is_refused_unless_the_right_one_is_beside_it)
{
    struct error error;
    AUTO_BUF keys = {0};
    AUTO_BUF own = {0};
    make_authority();
    assert_true(file_read(state_path(STATE_CA_KEY), MIB, &keys, &error));
    make_authority();
    assert_true(file_read(state_path(STATE_CA_KEY), MIB, &own, &error));

    put_file(state_path(STATE_CA_KEY), buf_view(&keys));
    expect_refusal("not the key of ca.crt");

    buf_add(&keys, buf_view(&own));
    put_file(state_path(STATE_CA_KEY), buf_view(&keys));
    expect_to_load();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_or_damaged_file_is_named_and_a_new_ca_mends_it),
        cmocka_unit_test(the_key_of_another_ca_is_refused_unless_the_right_one_is_beside_it),
    };
    core_init();
    return cmocka_run_group_tests_name("authority", tests, scratch_make, scratch_remove);
}
