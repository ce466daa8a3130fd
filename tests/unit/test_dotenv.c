/* The .env grammar, and saving to such a file. */
#include <sys/stat.h>

#include "config/dotenv.h"
#include "state/folder.h"
#include "unit.h"

#define UNSET "(unset)"

static void expect_read(struct bytes file, const char *name, const char *wanted)
{
    AUTO_VARIABLES shell = {0};
    AUTO_VARIABLES parsed = {0};
    struct error error;
    struct bytes value = BYTES(UNSET);
    AUTO_STRING *row = bytes_copy(file);
    variables_add_environment(&shell, STRV("SHELL_ONLY=shell", "BOTH=shell"));
    assert_true(dotenv_parse(file, &shell, &parsed, &error));
    variables_get(&parsed, bytes_of(name), &value);
    expect_text(row, value, wanted);
}

TEST(values_are_read_as_python_dotenv_reads_them)
{
    static const char *const rows[][2] = {
        {"K=v", "v"},
        {"export K=v\n", "v"},
        {"  export \t K  =  v  \n", "v"},
        {"exportK=v", UNSET},
        {"'K'=v", "v"},
        {"K=", ""},
        {"K", UNSET},
        {"# K=v", UNSET},
        {"K=a\nK=b\n", "b"},
        {"K=a=b==", "a=b=="},
        {"K=a b", "a b"},
        {"K=v # note", "v"},
        {"K=v\t#note", "v"},
        {"K=a#b", "a#b"},
        {"K=#a", "#a"},
        {"K= # note", ""},
        {"K='a # b' # note", "a # b"},
        {"K=\"v\"#note", "v"},
        {"K=' v '", " v "},
        {"K=a'b'", "a'b'"},
        {"K='a\nb'", "a\nb"},
        {"K=\"a\nb\"", "a\nb"},
        {"A='x\nK=v\n'", UNSET},
        {"K='a\\'b\\\\c\\n'", "a'b\\c\\n"},
        {"K=\"a\\n\\t\\\"\\'\\\\b\\q\"", "a\n\t\"'\\b\\q"},
        {"K=a\\n", "a\\n"},
        {"not a binding\nK=v", "v"},
        {"=x\nK=v", "v"},
        {"A='open\nK=v", "v"},
        {"K='open", UNSET},
        {"K='a'b", UNSET},
        {"K=v\nK='a' b", "v"},
        {"K=v\nK", UNSET},
        {"K\nK=v", "v"},
        {"B\nK=${B:-x}", ""},
        {"BOTH\nK=${BOTH}", ""},
        {"\u00a0export\u2003K\u00a0=\u3000v\u00a0# note", "v"},
        {"K=a\u00a0b\u00a0", "a\u00a0b"},
        {"K='a\\'", "a\\"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_read(bytes_of(rows[i][0]), "K", rows[i][1]);
}

TEST(only_braced_references_expand)
{
    static const char *const rows[][2] = {
        {"A=1\nK=x${A}y", "x1y"},   {"A=1\nK=$A", "$A"},          {"A=1\nK='${A}'", "1"},
        {"K=${A}\nA=1", ""},        {"K=${SHELL_ONLY}", "shell"}, {"BOTH=file\nK=${BOTH}", "file"},
        {"K=${A:-other}", "other"}, {"A=\nK=${A:-other}", ""},    {"K=a\nK=${K}b", "ab"},
        {"K=${A", "${A"},           {"K=${A:b}", "${A:b}"},       {"K=a$", "a$"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_read(bytes_of(rows[i][0]), "K", rows[i][1]);
}

TEST(an_editors_encoding_makes_no_difference)
{
    const struct bytes rows[] = {
        BYTES("\xef\xbb\xbfK=v\n"),         BYTES("A=1\r\nK=v\r\n"),    BYTES("A=1\rK=v\r"),
        BYTES("\xff\xfeK\0=\0v\0\r\0\n\0"), BYTES("\xfe\xff\0K\0=\0v"), BYTES("K\0=\0v\0"),
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_read(rows[i], "K", "v");
}

TEST(runaway_expansion_is_an_error)
{
    AUTO_BUF file = {0};
    AUTO_VARIABLES parsed = {0};
    struct error error;
    buf_add_text(&file, "K=0123456789\n");
    for (int i = 0; i < 40; i++)
        buf_add_text(&file, "K=${K}${K}\n");
    assert_false(dotenv_parse(buf_view(&file), &(struct variables){0}, &parsed, &error));
    expect_part("doubling", error.text, "expand too far");
}

static struct buf saved(struct bytes before, const char *value)
{
    const char *path = state_path(HERMES_DOTENV);
    struct bytes view = bytes_of(value);
    struct buf after = {0};
    struct error error;
    put_file(path, before);
    assert_true(dotenv_save(path, "K", value ? &view : NULL, &error));
    assert_true(file_read(path, MIB, &after, &error));
    return after;
}

TEST(any_saved_value_is_read_back)
{
    static const char *const rows[] = {"plain", "",        " a b ",     "a #b",    "it's",
                                       "\"q\"", "a\\",     "\\'",       "a\\nb",   "a\nb",
                                       "$A",    "${BOTH}", "$${A:-x}}", "\xc3\xa9"};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUF file = saved(BYTES("A=1\nK=old\n"), rows[i]);
        expect_read(buf_view(&file), "K", rows[i]);
        expect_read(buf_view(&file), "A", "1");
    }
}

TEST(a_saved_value_that_ends_in_a_backslash_survives_a_later_quote)
{
    AUTO_BUF file = saved(NO_BYTES, "a\\");
    buf_add_text(&file, "A='1'\n");
    expect_read(buf_view(&file), "K", "a\\");
}

TEST(a_value_saved_below_an_unclosed_quote_is_read_back)
{
    AUTO_BUF file = saved(BYTES("A='open\n"), "a#b");
    expect_read(buf_view(&file), "K", "a#b");
}

TEST(saving_keeps_the_rest_of_the_file_and_its_encoding)
{
    const struct {
        struct bytes before;
        const char *value;
        struct bytes after;
    } rows[] = {
        {BYTES(""), "v", BYTES("K=v\n")},
        {BYTES("# note\nA=1"), "v", BYTES("# note\nA=1\nK=v\n")},
        {BYTES("export K=a\n\nKK=1\nK='b\nc'\n"), "v", BYTES("\nKK=1\nK=v\n")},
        {BYTES("A=1\nK=a\n# K=b\n"), NULL, BYTES("A=1\n# K=b\n")},
        {BYTES("\xef\xbb\xbfX=1\r\n"), "v", BYTES("\xef\xbb\xbfX=1\r\nK=v\r\n")},
        {BYTES("\xff\xfe#\0\n\0"), "v", BYTES("\xff\xfe#\0\n\0K\0=\0v\0\n\0")},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUF file = saved(rows[i].before, rows[i].value);
        expect(bytes_equal(buf_view(&file), rows[i].after), "row %zu gave <%s>", i,
               buf_string(&file));
    }
}

TEST(saving_makes_the_file_private)
{
    struct buf file = saved(BYTES("A=1\n"), "v");
    struct stat status;
    buf_free(&file);
    assert_int_equal(stat(state_path(HERMES_DOTENV), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_python_dotenv_reads_them),
        cmocka_unit_test(only_braced_references_expand),
        cmocka_unit_test(an_editors_encoding_makes_no_difference),
        cmocka_unit_test(runaway_expansion_is_an_error),
        cmocka_unit_test(any_saved_value_is_read_back),
        cmocka_unit_test(a_saved_value_that_ends_in_a_backslash_survives_a_later_quote),
        cmocka_unit_test(a_value_saved_below_an_unclosed_quote_is_read_back),
        cmocka_unit_test(saving_keeps_the_rest_of_the_file_and_its_encoding),
        cmocka_unit_test(saving_makes_the_file_private),
    };
    core_init();
    return cmocka_run_group_tests_name("dotenv", tests, scratch_make, scratch_remove);
}
