/* Edits that change one value and leave the user's layout and comments alone. */
#include "config/yaml.h"
#include "config/yaml_edit.h"
#include "unit.h"

typedef bool edit_fn(struct yaml_text *doc, struct error *error);

struct row {
    const char *before, *after;
};

static void expect_edit(edit_fn *edit, struct row row)
{
    struct yaml_text doc = {.file = "egress.yaml"};
    struct error error;
    AUTO_ARENA arena = {0};
    buf_add_text(&doc.text, row.before);
    expect(edit(&doc, &error), "for <%s>: %s", row.before, error.text);
    AUTO_BUF text = doc.text;
    expect_text(row.before, buf_view(&text), row.after);
    expect(yaml_parse(buf_view(&text), doc.file, &arena, &error), "%s", error.text);
}

static bool append_z(struct yaml_text *doc, struct error *error)
{
    return yaml_edit_append(doc, STRV("l"), "z", error);
}

TEST(an_item_is_appended_in_the_lists_own_style)
{
    static const struct row rows[] = {
        {"", "l:\n  - z\n"},
        {"# note", "# note\nl:\n  - z\n"},
        {"---\n", "---\nl:\n  - z\n"},
        {"v: 1", "v: 1\nl:\n  - z\n"},
        {"l:\nv: 1\n", "l:\n  - z\nv: 1\n"},
        {"l: # note\n", "l: # note\n  - z\n"},
        {"l: null\n", "l:\n  - z\n"},
        {"l:\n    - a # note\n\n# next\nv: 1\n", "l:\n    - a # note\n    - z\n\n# next\nv: 1\n"},
        {"l:\n- a\nv: 1\n", "l:\n- a\n- z\nv: 1\n"},
        {"l:\n  - a", "l:\n  - a\n  - z\n"},
        {"l:\n  - h: a\n    m: [b]\n", "l:\n  - h: a\n    m: [b]\n  - z\n"},
        {"l: []\n", "l: [z]\n"},
        {"l: [a] # note\n", "l: [a, z] # note\n"},
        {"l: [\n  a, # note\n]\n", "l: [\n  a, z, # note\n]\n"},
        {"l: a # note\n", "l: [a, z] # note\n"},
        {"{}", "{l: [z]}"},
        {"{v: 1}", "{v: 1, l: [z]}"},
        {"# \xc3\xa9\nl: [\xe2\x82\xac]\n", "# \xc3\xa9\nl: [\xe2\x82\xac, z]\n"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_edit(append_z, rows[i]);
}

TEST(a_key_is_added_inside_the_document)
{
    expect_edit(append_z, (struct row){"---\nv: 1\n...\n", "---\nv: 1\nl:\n  - z\n...\n"});
}

static bool set_z(struct yaml_text *doc, struct error *error)
{
    return yaml_edit_set(doc, STRV("m", "k"), "z", error);
}

TEST(a_value_is_set_and_the_maps_above_it_are_made)
{
    static const struct row rows[] = {
        {"", "m:\n  k: z\n"},
        {"m:\nv: 1\n", "m:\n  k: z\nv: 1\n"},
        {"m:\n    a: 1 # note\nv: 1\n", "m:\n    a: 1 # note\n    k: z\nv: 1\n"},
        {"m:\n  a:\nv: 1\n", "m:\n  a:\n  k: z\nv: 1\n"},
        {"m:\n  k: 'old' # note\n", "m:\n  k: z # note\n"},
        {"m:\n  k:\n", "m:\n  k: z\n"},
        {"m:\n  k:\n    - a\n    - b\nv: 1\n", "m:\n  k: z\nv: 1\n"},
        {"m: {}\n", "m: {k: z}\n"},
        {"m: {a: 1}\n", "m: {a: 1, k: z}\n"},
        {"m: {k: [a]}\n", "m: {k: z}\n"},
        {"{m: null}", "{m: {k: z}}"},
        {"{v: 1}", "{v: 1, m: {k: z}}"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_edit(set_z, rows[i]);
}

static bool remove_second(struct yaml_text *doc, struct error *error)
{
    return yaml_edit_remove_item(doc, STRV("l"), 1, error);
}

TEST(an_item_is_removed_with_its_line_or_its_comma)
{
    static const struct row rows[] = {
        {"l:\n  - a # one\n  - b # two\n  # three\n  - c\n", "l:\n  - a # one\n  # three\n  - c\n"},
        {"l:\n- a\n- b", "l:\n- a\n"},
        {"l:\n  - a\n  - h: b\n    m: [c]\nv: 1\n", "l:\n  - a\nv: 1\n"},
        {"l: [a, b, c]\n", "l: [a, c]\n"},
        {"l: [a, {h: b}] # note\n", "l: [a] # note\n"},
        {"l: [a]\n", "l: [a]\n"},
        {"v: 1\n", "v: 1\n"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_edit(remove_second, rows[i]);
}

TEST(a_hyphen_in_a_comment_is_not_an_items_dash)
{
    expect_edit(remove_second,
                (struct row){"l:\n  - a\n  -\n    # read-only\n    h: b\n", "l:\n  - a\n"});
}

static bool remove_k(struct yaml_text *doc, struct error *error)
{
    return yaml_edit_remove(doc, STRV("m", "k"), error);
}

TEST(a_value_is_removed_with_its_key)
{
    static const struct row rows[] = {
        {"m:\n  k:\n    a: 1\n  b: 2\n", "m:\n  b: 2\n"},
        {"m:\n  k:\nv: 1\n", "m:\nv: 1\n"},
        {"m: {k: 1, b: 2}\n", "m: {b: 2}\n"},
        {"m: {b: 2}\n", "m: {b: 2}\n"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_edit(remove_k, rows[i]);
}

TEST(an_edit_that_cannot_be_made_changes_nothing)
{
    static const char *const rows[][2] = {{"l: {a: 1}\n", "should be a list"},
                                          {"v: &x [a]\nl: *x\n", "alias"},
                                          {"- a\n", "not a map"},
                                          {"l: [a\n", "brackets"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct yaml_text doc = {.file = "egress.yaml"};
        struct error error;
        buf_add_text(&doc.text, rows[i][0]);
        assert_false(append_z(&doc, &error));
        expect_part(rows[i][0], error.text, rows[i][1]);
        expect_text(rows[i][0], buf_view(&doc.text), rows[i][0]);
        buf_free(&doc.text);
    }
}

TEST(a_written_scalar_is_read_back_as_it_was)
{
    static const char *const rows[] = {"a.test", "*.a.test", "[::1]:80", "null", "~",   "",
                                       "a, b",   "- a",      "a #b",     "\"\\", "a\nb"};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUF text = {0};
        AUTO_ARENA arena = {0};
        struct error error;
        yaml_write_list(STRV(rows[i]), &text);
        const struct yaml *list = yaml_parse(buf_view(&text), "list", &arena, &error);
        expect(list && list->count == 1 && list->first->kind == YAML_TEXT, "for <%s>", rows[i]);
        assert_string_equal(list->first->text, rows[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_item_is_appended_in_the_lists_own_style),
        cmocka_unit_test(a_key_is_added_inside_the_document),
        cmocka_unit_test(a_value_is_set_and_the_maps_above_it_are_made),
        cmocka_unit_test(an_item_is_removed_with_its_line_or_its_comma),
        cmocka_unit_test(a_hyphen_in_a_comment_is_not_an_items_dash),
        cmocka_unit_test(a_value_is_removed_with_its_key),
        cmocka_unit_test(an_edit_that_cannot_be_made_changes_nothing),
        cmocka_unit_test(a_written_scalar_is_read_back_as_it_was),
    };
    core_init();
    return cmocka_run_group_tests_name("yaml_edit", tests, NULL, NULL);
}
