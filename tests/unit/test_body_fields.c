/* A body is read in steps of a few KiB. Where they end must make no difference. */
#include "proxy/http/body_reader.h"
#include "unit.h"

#define JSON      "application/json"
#define FORM      "application/x-www-form-urlencoded"
#define MULTIPART "multipart/form-data; boundary=b"
#define PART      "--b\r\nContent-Disposition: form-data; name="

/* Each @ stands for a run of the filler. */
static const struct row {
    const char *type, *body;
    char filler;
    const char *fields;
} rows[] = {
    {JSON, "{\"@\\u0041\\\"\":\"@\\\\\",\"key\":\"v\"}", 'x', "<@A\"|@\\><key|v>"},
    {JSON, "@{@\"a\"@:@[@{}@]@,@\"key\"@:@null@}@", ' ', "<a|[@{}@]><key|>"},
    {JSON, "{\"a\":[\"@\\\"]\"],\"key\":1}", ',', "<a|[\"@\\\"]\"]><key|1>"},
    {JSON, "{\"a\":\"@\\\"}", 'x', "malformed"},
    {JSON, "{}@x", ' ', "malformed"},
    {FORM, "@%41%%4=@%41&key=v", 'x', "<@A%%4|@A><key|v>"},
    {FORM, "{\"a\":\"@&key=v\"}", 'x', "<a|@&key=v>?<{\"a\":\"@|>?<key|v\"}>?"},
    {MULTIPART, "@" PART "a\r\n\r\n@\r\n" PART "key\r\n\r\nv\r\n--b--@", ' ', "<a|@><key|v>"},
    {MULTIPART, PART "a\r\n\r\n@--b\r\n--b--", 'x', "malformed"},
};

static struct buf expand(const char *text, char filler, size_t count)
{
    struct buf out = {0};
    for (; *text; text++)
        for (size_t i = 0; i < (*text == '@' ? count : 1); i++)
            buf_add_byte(&out, *text == '@' ? filler : *text);
    return out;
}

static bool describe(void *out, const struct body_field *field)
{
    buf_printf(out, "<%.*s|%.*s>%s", BYTES_ARG(field->name), BYTES_ARG(field->value),
               field->is_ambiguous ? "?" : "");
    return true;
}

static bool always(void)
{
    return true;
}

/* Returns how often the reader paused. */
static size_t check_row(const struct row *row, size_t count)
{
    AUTO_BUF body = expand(row->body, row->filler, count);
    AUTO_BUF wanted = expand(row->fields, row->filler, count);
    AUTO_BUF seen = {0};
    struct body_reader *reader =
        body_reader_new(bytes_of(row->type), buf_view(&body), describe, &seen);
    enum body_reading reading;
    size_t pauses = 0;
    while ((reading = body_reader_run(reader, always)) == BODY_UNFINISHED)
        pauses++;
    body_reader_free(reader);

    buf_add_text(&seen, reading == BODY_MALFORMED ? "malformed" : "");
    expect(bytes_equal(buf_view(&seen), buf_view(&wanted)), "for <%s> with runs of %zu", row->body,
           count);
    return pauses;
}

TEST(fields_are_the_same_wherever_a_step_ends)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        check_row(row, 0);
        for (size_t count = STEP_SIZE - 64; count < STEP_SIZE + 8; count++)
            check_row(row, count);
    }
}

TEST(a_long_run_of_anything_can_be_paused)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        expect(check_row(row, MIB) >= 10, "<%s> was read in too few turns", row->body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_the_same_wherever_a_step_ends),
        cmocka_unit_test(a_long_run_of_anything_can_be_paused),
    };
    core_init();
    return cmocka_run_group_tests_name("body_fields", tests, NULL, NULL);
}
