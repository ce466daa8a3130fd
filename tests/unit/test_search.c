#include "base/search.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 20000, LONGEST = 200, MOST_NEEDLES = 24 };

static size_t roll(size_t sides)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (size_t)(state >> 33) % sides;
}

/* In memory of just its size, so that a sanitizer sees a read past the end. */
static char *random_text(size_t length, struct bytes alphabet)
{
    char *text = allocate(length);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet.ptr[roll(alphabet.len)];
    return text;
}

typedef uint32_t searcher(const struct search *search, struct bytes text, size_t *at);

static void mark(searcher *next, const struct search *search, struct bytes text, size_t at,
                 bool *marks)
{
    for (uint32_t found; (found = next(search, text, &at)); at += SEARCH_BLOCK)
        for (; found; found &= found - 1)
            marks[at + (size_t)__builtin_ctz(found)] = true;
}

static void vectors_agree_with_the_fallback_and_miss_no_needle(UNUSED void **state)
{
    const struct bytes alphabet = BYTES("sk-\0\x80\xff\x73\xf3");
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t length = roll(LONGEST), from = roll(length + 1), count = 1 + roll(MOST_NEEDLES);
        AUTO_STRING *memory = random_text(length, alphabet);
        AUTO_STRING *pool = random_text(MOST_NEEDLES + 8, alphabet);
        struct bytes text = bytes_at(memory, length), needles[MOST_NEEDLES];
        struct search search = {0};
        for (size_t i = 0; i < count; i++)
            search_add(&search, needles[i] = bytes_at(pool + i, 2 + roll(5)));

        bool fast[LONGEST] = {0}, slow[LONGEST] = {0};
        mark(search_next, &search, text, from, fast);
        mark(search_next_scalar, &search, text, from, slow);

        assert_memory_equal(fast, slow, sizeof fast);
        for (size_t at = from; at + SEARCH_WIDTH <= length; at++)
            for (size_t i = 0; i < count; i++)
                assert_true(
                    fast[at] ||
                    !bytes_equal(bytes_first(bytes_from(text, at), needles[i].len), needles[i]));
    }
}

static void what_only_resembles_a_needle_is_no_candidate(UNUSED void **state)
{
    struct bytes text =
        BYTES("a risk-free task, ask-Or and sk-Xr, and then after a while sk-or-v1-");
    struct search search = {0};
    bool marks[LONGEST] = {0};
    search_add(&search, BYTES("sk-or-v1-"));

    mark(search_next, &search, text, 0, marks);

    for (size_t at = 0; at < text.len; at++)
        assert_int_equal(marks[at], at == text.len - 9);
}

static void plain_json_text_ends_at_the_first_byte_that_needs_a_look(UNUSED void **state)
{
    for (int byte = 0; byte < 256; byte++)
        for (size_t length = 1; length < 50; length++)
            for (size_t at = 0; at < length; at++) {
                AUTO_STRING *text = random_text(length, BYTES("a !#[]\x7f\x80\xff"));
                text[at] = (char)byte;
                bool ends = byte < ' ' || byte == '"' || byte == '\\';
                assert_int_equal(search_json_plain(bytes_at(text, length)), ends ? at : length);
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_agree_with_the_fallback_and_miss_no_needle),
        cmocka_unit_test(what_only_resembles_a_needle_is_no_candidate),
        cmocka_unit_test(plain_json_text_ends_at_the_first_byte_that_needs_a_look),
    };
    core_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
