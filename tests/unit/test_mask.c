/* Keys are masked in our messages by their values. */
#include <sodium.h>
#include <stdio.h>

#include "base/mask.h"
#include "unit.h"

enum { PIECE = 12, KEY_LENGTH = 64 };

TEST(every_piece_of_a_key_is_masked_among_many_keys_and_no_shorter_one)
{
    char key[KEY_LENGTH + 1];
    for (int i = 0; i < 2000; i++) {
        unsigned char random[KEY_LENGTH / 2];
        randombytes_buf(random, sizeof random);
        sodium_bin2hex(key, sizeof key, random, sizeof random);
        struct secret *secret = secret_new(bytes_of(key));
        mask_remember(i % 2 ? "odd" : "even", secret);
        secret_free(secret);
    }

    for (int length = PIECE - 1; length <= KEY_LENGTH; length++)
        for (int start = 0; start + length <= KEY_LENGTH; start += length > PIECE + 1 ? 7 : 1) {
            char text[KEY_LENGTH + 3];
            snprintf(text, sizeof text, "<%.*s>", length, key + start);
            mask_keys(text, strlen(text));
            assert_int_equal(strspn(text + 1, "*"), length < PIECE ? 0 : length);
            assert_true(text[0] == '<' && text[length + 1] == '>');
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_piece_of_a_key_is_masked_among_many_keys_and_no_shorter_one),
    };
    core_init();
    return cmocka_run_group_tests_name("mask", tests, NULL, NULL);
}
