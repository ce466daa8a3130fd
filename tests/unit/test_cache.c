/* A worker's cache of the supervisor's answers. Names and answers are single letters here. */
#include "base/clock.h"
#include "proxy/relay/cache.h"
#include "unit.h"

/* The questions that were asked, the answers that were heard, and those that were discarded. */
static struct buf asked, heard, discarded;

static void ask(UNUSED struct cache *asker, const char *name)
{
    buf_add_text(&asked, name);
}

static void discard(void *answer)
{
    buf_add_text(&discarded, answer);
}

static void hear(UNUSED void *owner, void *answer)
{
    buf_add_text(&heard, answer ? answer : "-");
}

static struct cache cache = {.capacity = 2, .most_open = 1, .ask = ask, .discard = discard};
static struct cache_wait waits[3];

static void begin(void)
{
    cache_empty(&cache);
    buf_free(&asked);
    buf_free(&heard);
    buf_free(&discarded);
    for (size_t i = 0; i < COUNT(waits); i++)
        waits[i] = (struct cache_wait){.answered = hear};
}

static void fill(const char *name, const char *answer)
{
    cache_fill(&cache, bytes_of(name), (void *)answer, HOURS(1));
}

static void learn(const char *name, const char *answer)
{
    assert_null(cache_get(&cache, name, true, &waits[0]));
    fill(name, answer);
}

TEST(those_who_want_one_name_share_one_question)
{
    begin();
    for (size_t i = 0; i < COUNT(waits); i++)
        assert_null(cache_get(&cache, "a", true, &waits[i]));
    fill("a", "A");
    assert_string_equal(cache_get(&cache, "a", true, &waits[0]), "A");
    assert_string_equal(buf_string(&asked), "a");
    assert_string_equal(buf_string(&heard), "AAA");
}

TEST(questions_wait_their_turn_and_urgent_ones_go_first)
{
    begin();
    cache_get(&cache, "a", false, &waits[0]);
    cache_get(&cache, "b", false, &waits[1]);
    cache_get(&cache, "c", true, &waits[2]);
    assert_string_equal(buf_string(&asked), "a");
    fill("a", "A");
    fill("c", "C");
    assert_string_equal(buf_string(&asked), "acb");
}

TEST(a_cancelled_wait_hears_nothing_and_its_queued_question_is_dropped)
{
    begin();
    cache_get(&cache, "a", true, &waits[0]);
    cache_get(&cache, "b", true, &waits[1]);
    for (size_t i = 0; i < COUNT(waits); i++)
        cache_cancel(&cache, &waits[i]);
    fill("a", "A");
    assert_string_equal(buf_string(&asked), "a");
    assert_string_equal(buf_string(&heard), "");
    assert_string_equal(cache_get(&cache, "a", true, &waits[0]), "A");
}

TEST(the_answer_that_was_used_longest_ago_makes_room)
{
    begin();
    learn("a", "A");
    learn("b", "B");
    assert_non_null(cache_get(&cache, "a", true, &waits[0]));
    learn("c", "C");
    assert_string_equal(buf_string(&discarded), "B");
}

TEST(an_expired_or_missing_answer_is_asked_for_again)
{
    begin();
    cache_get(&cache, "a", true, &waits[0]);
    cache_fill(&cache, BYTES("a"), (void *)"A", 0);
    learn("a", NULL);
    learn("a", "B");
    assert_string_equal(buf_string(&asked), "aaa");
    assert_string_equal(buf_string(&heard), "A-B");
    assert_string_equal(buf_string(&discarded), "A");
}

TEST(an_answer_that_nobody_asked_for_is_discarded)
{
    begin();
    fill("b", "B");
    learn("a", "A");
    fill("a", "X");
    assert_string_equal(buf_string(&discarded), "BX");
    assert_string_equal(cache_get(&cache, "a", true, &waits[0]), "A");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(those_who_want_one_name_share_one_question),
        cmocka_unit_test(questions_wait_their_turn_and_urgent_ones_go_first),
        cmocka_unit_test(a_cancelled_wait_hears_nothing_and_its_queued_question_is_dropped),
        cmocka_unit_test(the_answer_that_was_used_longest_ago_makes_room),
        cmocka_unit_test(an_expired_or_missing_answer_is_asked_for_again),
        cmocka_unit_test(an_answer_that_nobody_asked_for_is_discarded),
    };
    core_init();
    return cmocka_run_group_tests_name("cache", tests, NULL, NULL);
}
