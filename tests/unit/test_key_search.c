#include "sandbox-glue/workspace/key_search.h"
#include "tests/unit/unit.h"

#define SHORTEST_WORD "abcdefghij_klmnopqr7"

/* What is kept of a text that has `word` after `length` bytes of `filler`. */
static char *kept_of(const char *filler, size_t length, const char *word, const char *rest)
{
    AUTO_KEY_SEARCH search = {0};
    AUTO_BUF text = {0};
    for (size_t i = 0; i < length; i++)
        buf_add_byte(&text, i + 1 < length ? filler[i % strlen(filler)] : ' ');
    buf_printf(&text, "%s%s", word, rest);
    key_search_add_data(&search, "file", buf_view(&text));
    return string_copy(search.texts.count ? search.texts.items[0] : "");
}

static void a_random_word_is_kept_wherever_it_stands(UNUSED void **state)
{
    for (strv filler = STRV(" ", "x", "value_1 = ", "one_long_name_without_digits "); *filler;
         filler++)
        for (size_t length = 0; length < 100; length++)
            for (strv rest = STRV("", " and more"); *rest; rest++) {
                AUTO_STRING *kept = kept_of(*filler, length, SHORTEST_WORD, *rest);
                AUTO_STRING *shorter = kept_of(*filler, length, &SHORTEST_WORD[1], *rest);
                assert_string_equal(kept, SHORTEST_WORD "\n");
                assert_string_equal(shorter, "");
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_random_word_is_kept_wherever_it_stands),
    };
    core_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
