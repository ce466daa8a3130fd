#include "base/search.h"
#include "tests/unit/unit.h"

enum { LONGEST = 800 };

static void finds_a_needle_at_every_offset_of_every_length(UNUSED void **state)
{
    const struct bytes patterns[] = {BYTES("s"), BYTES("sk"), BYTES("sk-or-v1-"),
                                     BYTES("\xff\x80z")};
    for (const struct bytes *needle = patterns; needle < patterns + COUNT(patterns); needle++)
        for (size_t length = 0; length < LONGEST; length++) {
            AUTO_STRING *text = memset(allocate(length), '.', length);
            assert_int_equal(search(bytes_at(text, length), *needle), NOT_FOUND);
            for (size_t at = length + 1; at-- > needle->len;) {
                memcpy(text + at - needle->len, needle->ptr, needle->len);
                assert_int_equal(search(bytes_at(text, length), *needle), at - needle->len);
            }
        }
}

static void passes_over_what_only_resembles_it(UNUSED void **state)
{
    AUTO_BUF text = {0};
    for (int i = 0; i < 50; i++)
        buf_add_text(&text, "sk-Xr-v1- ");
    buf_add_text(&text, "sk-or-v1-");
    assert_int_equal(search(buf_view(&text), BYTES("sk-or-v1-")), 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_needle_at_every_offset_of_every_length),
        cmocka_unit_test(passes_over_what_only_resembles_it),
    };
    core_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
