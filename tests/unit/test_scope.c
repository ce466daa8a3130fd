/* A rule's `methods` and `paths`. */
#include "proxy/policy/scope.h"
#include "unit.h"

static bool admits(struct scope scope, const char *method, const char *target)
{
    return !scope_objection(&scope,
                            &(struct head){.method = bytes_of(method), .target = bytes_of(target)});
}

TEST(a_final_star_crosses_segments_and_no_other_does)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } rows[] = {
        {"/v1/*", "/v1/a/b", true},
        {"/v1/*", "/v1/", true},
        {"/v1/*", "/v1", false},
        {"/v1/*", "/v10/a", false},
        {"/v1/*", "/V1/a", false},
        {"/v1*", "/v10/a", true},
        {"/v1", "/v1", true},
        {"/v1", "/v1/", false},
        {"/*", "/", true},
        {"/a/*/c", "/a/b/c", true},
        {"/a/*/c", "/a/b/b/c", false},
        {"/*.git/info", "/a.git.git/info", true},
        {"/*.json", "/a/b.json", false},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect(path_matches(bytes_of(rows[i].pattern), bytes_of(rows[i].path)) == rows[i].matches,
               "%s against %s", rows[i].path, rows[i].pattern);
}

TEST(no_spelling_of_a_dot_segment_leaves_the_folder)
{
    static const char *const rows[] = {"/v1/../admin",
                                       "/v1/%2e%2e/admin",
                                       "/v1/.%2E/admin",
                                       "/v1/%252e%252e/admin",
                                       "/v1/..%2fadmin",
                                       "/v1/..\\admin",
                                       "/v1/..%5cadmin",
                                       "/v1/..;x/admin",
                                       "/v1/..%20/admin",
                                       "/v1/%20../admin",
                                       "/v1/..%00/admin",
                                       "/v1/..%3f/admin",
                                       "/v1/%c0%ae%c0%ae/admin",
                                       "/v1/%u002e%u002e/admin",
                                       "/v1/..",
                                       "/v1/./a",
                                       "/v1/%252525252e%252525252e/admin"};
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect(!admits((struct scope){.paths = STRV("/v1/*")}, "GET", rows[i]), "%s was admitted",
               rows[i]);
        assert_true(admits((struct scope){0}, "GET", rows[i]));
    }
}

TEST(ordinary_dots_escapes_and_queries_are_admitted)
{
    static const char *const rows[] = {"/v1/@acme%2fwidget", "/v1/.well-known/a",
                                       "/v1/a..b",           "/v1/a%20b",
                                       "/v1/100%",           "/v1/a?next=../../b"};
    for (size_t i = 0; i < COUNT(rows); i++)
        expect(admits((struct scope){.paths = STRV("/x", "/v1/*")}, "GET", rows[i]),
               "%s was refused", rows[i]);
}

TEST(a_path_has_to_match_both_as_sent_and_decoded)
{
    struct scope scope = {.paths = STRV("/a/*/c")};
    assert_true(admits(scope, "GET", "/a/%62/c"));
    assert_false(admits(scope, "GET", "/a/b%2fb/c"));
    assert_false(admits(scope, "GET", "/%61/b/c"));
}

TEST(methods_are_exact_and_bind_an_override_header_too)
{
    struct scope scope = {.methods = STRV("GET", "POST")};
    assert_true(admits(scope, "POST", "/"));
    assert_false(admits(scope, "post", "/"));
    assert_false(admits(scope, "DELETE", "/"));
    struct field field = {BYTES("X-HTTP-Method-Override"), BYTES("DELETE"), .kind = FIELD_OTHER};
    struct head head = {.method = BYTES("POST"), .target = BYTES("/"), .fields = {&field, 1}};
    assert_int_equal(request_validate(&head).kind, FLAW_NONE);
    assert_non_null(scope_objection(&scope, &head));
    field.value = BYTES("GET");
    assert_null(scope_objection(&scope, &head));
}

TEST(a_read_only_rule_admits_no_body)
{
    struct scope read_only = {.methods = STRV("GET", "HEAD")};
    struct head head = {.method = BYTES("GET"), .target = BYTES("/"), .body = BODY_SIZED};
    assert_null(scope_objection(&read_only, &head));
    head.length = 1;
    assert_non_null(scope_objection(&read_only, &head));
    head.body = BODY_STREAMED;
    assert_non_null(scope_objection(&read_only, &head));
    assert_null(scope_objection(&(struct scope){.methods = STRV("GET", "POST")}, &head));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_final_star_crosses_segments_and_no_other_does),
        cmocka_unit_test(no_spelling_of_a_dot_segment_leaves_the_folder),
        cmocka_unit_test(ordinary_dots_escapes_and_queries_are_admitted),
        cmocka_unit_test(a_path_has_to_match_both_as_sent_and_decoded),
        cmocka_unit_test(methods_are_exact_and_bind_an_override_header_too),
        cmocka_unit_test(a_read_only_rule_admits_no_body),
    };
    core_init();
    return cmocka_run_group_tests_name("scope", tests, NULL, NULL);
}
