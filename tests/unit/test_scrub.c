/* Wherever a response is cut, the client gets the same masked bytes; and what is held back
 * meanwhile says nothing of the key. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "base/encoding.h"
#include "proxy/policy/response_body.h"
#include "unit.h"

#define KEY      "sk-0123456789abcdef"
#define MASK     "sk-****************"
#define ODD      "Zq7/k+e y=\"0\\1"
#define PERIODIC "abababababab"
#define SEQUEL   "cdefGHIJKLMN" /* begins as KEY ends */

static struct secret_patterns patterns;

static int make_patterns(UNUSED void **state)
{
    patterns_add_key(&patterns, BYTES(KEY), strlen("sk-"));
    for (strv key = STRV(ODD, PERIODIC, SEQUEL, "short"); *key; key++)
        patterns_add_key(&patterns, bytes_of(*key), 0);
    return 0;
}

static int free_patterns(UNUSED void **state)
{
    patterns_free(&patterns);
    return 0;
}

static const struct row {
    const char *sent, *seen;
} rows[] = {
    {"", ""},
    {KEY, MASK},
    {"{\"error\":\"bad key " KEY "\"}", "{\"error\":\"bad key " MASK "\"}"},
    {KEY KEY " " KEY, MASK MASK " " MASK},
    {"sk-sk-" KEY "0", "sk-sk-" MASK "0"},
    {"sk-0123456789abcde" KEY, "sk-0123456789abcde" MASK},
    {KEY "GHIJKLMN.", MASK "********."},
    {"x" PERIODIC "ababx", "xabab************x"},
    {"<" ODD ">", "<Zq7/**********>"},
    {"?key=Zq7%2Fk%2Be%20y%3D%220%5C1&", "?key=Zq7%2F********************&"},
    {"\"Zq7/k+e y=\\\"0\\\\1\"", "\"Zq7/************\""},
    /* KEY as a user name, and as the password of users whose names have each length modulo 3. */
    {"Basic c2stMDEyMzQ1Njc4OWFiY2RlZjo=", "Basic c2st**********************o="},
    {"Basic bWU6c2stMDEyMzQ1Njc4OWFiY2RlZg==", "Basic bWU6c2st**********************=="},
    {"Basic Z2l0OnNrLTAxMjM0NTY3ODlhYmNkZWY=", "Basic Z2l0OnNrL**********************="},
    {"Basic dXNlcjpzay0wMTIzNDU2Nzg5YWJjZGVm", "Basic dXNlcjpzay**********************"},
    {"task-list sk-0123456789abcdeF short", "task-list sk-0123456789abcdeF short"},
    {"ends in sk-0123456789abcde", "ends in sk-0123456789abcde"},
};

static bool holds_key(const struct row *row)
{
    return !string_is(row->sent, row->seen);
}

struct passage {
    struct response_body body;
    struct buf out;
    bool withheld;
};

static void passage_free(struct passage **passage)
{
    response_body_close(&(*passage)->body);
    buf_free(&(*passage)->out);
    free(*passage);
}

#define AUTO_PASSAGE CLEANUP(passage_free) struct passage

static struct passage *open_passage(unsigned status, const char *coding)
{
    struct field field = {BYTES("Content-Encoding"), bytes_of(coding),
                          .kind = FIELD_CONTENT_ENCODING};
    struct head head = {.status = status, .fields = {&field, 1}};
    struct passage *passage = NEW(struct passage);
    struct refusal refusal;
    passage->withheld = !response_body_open(&passage->body, &patterns, &head, &refusal);
    return passage;
}

static void feed(struct passage *passage, struct bytes data, bool is_last)
{
    struct refusal refusal;
    for (bool more = true; more && !passage->withheld; more = data.len) {
        AUTO_SCRUBBED scrubbed = {0};
        passage->withheld =
            !response_body_step(&passage->body, &data, is_last, &scrubbed, &refusal);
        buf_add(&passage->out, scrubbed.data);
    }
}

/* A first piece of `first` bytes, and then pieces of `step`. */
static void feed_cut(struct passage *passage, struct bytes body, size_t first, size_t step)
{
    feed(passage, bytes_take(&body, first), false);
    while (body.len)
        feed(passage, bytes_take(&body, step), false);
    feed(passage, NO_BYTES, true);
}

TEST(a_plain_body_is_masked_alike_wherever_it_is_cut)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        for (size_t first = 0; first <= strlen(row->sent); first++)
            for (size_t step = 1; step <= strlen(row->sent) + 1 - first; step++) {
                AUTO_PASSAGE *passage = open_passage(200, "identity");
                feed_cut(passage, bytes_of(row->sent), first, step);
                expect_text(row->sent, buf_view(&passage->out), row->seen);
                assert_int_equal(response_body_held_key(&passage->body), holds_key(row));
            }
}

static void add_frame(struct buf *out, int first_byte, struct bytes payload)
{
    buf_add_byte(out, first_byte);
    buf_add_counted(out, 1, payload);
}

/* One message in two fragments, with an empty one and a ping between; and then another. */
static void write_frames(const char *text, size_t split, struct buf *out)
{
    struct bytes rest = bytes_of(text);
    add_frame(out, 0x01, bytes_take(&rest, split));
    add_frame(out, 0x00, NO_BYTES);
    add_frame(out, 0x89, bytes_of(text));
    add_frame(out, 0x80, rest);
    add_frame(out, 0x82, bytes_of(text));
}

TEST(websocket_frames_keep_their_places_however_they_are_fragmented_and_cut)
{
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        for (size_t split = 0; split <= strlen(row->sent); split++) {
            AUTO_BUF sent = {0};
            AUTO_BUF seen = {0};
            write_frames(row->sent, split, &sent);
            write_frames(row->seen, split, &seen);
            for (size_t first = 0; first <= buf_len(&sent); first++) {
                AUTO_PASSAGE *passage = open_passage(101, "");
                feed_cut(passage, buf_view(&sent), first, first ? SIZE_MAX : 1);
                expect(bytes_equal(buf_view(&passage->out), buf_view(&seen)),
                       "<%s>, split at %zu and cut at %zu", row->sent, split, first);
            }
        }
}

static const struct format {
    const char *coding;
    int window_bits, level;
} formats[] = {{"gzip", MAX_WBITS + 16, 9},
               {"gzip", MAX_WBITS + 16, 0},
               {"deflate", MAX_WBITS, 9},
               {"deflate", -MAX_WBITS, 9}};

static void compress_as(const struct format *format, struct bytes text, struct buf *out)
{
    z_stream zlib = {.next_in = (const Bytef *)text.ptr, .avail_in = (uInt)text.len};
    zlib.next_out = (Bytef *)buf_reserve(out, KIB);
    zlib.avail_out = KIB;
    assert_int_equal(deflateInit2(&zlib, format->level, Z_DEFLATED, format->window_bits, 1, 0), 0);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    buf_commit(out, zlib.total_out);
    deflateEnd(&zlib);
}

/* How much text a client can get out of the start of a body. */
static size_t readable_length(const struct format *format, struct bytes body)
{
    Bytef text[KIB];
    z_stream zlib = {(const Bytef *)body.ptr, (uInt)body.len, .next_out = text, KIB};
    assert_int_equal(inflateInit2(&zlib, format->window_bits), Z_OK);
    inflate(&zlib, Z_SYNC_FLUSH);
    inflateEnd(&zlib);
    return zlib.total_out;
}

TEST(a_compressed_body_passes_whole_if_clean_and_else_fails_before_the_key)
{
    for (const struct format *format = formats; format < formats + COUNT(formats); format++)
        for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
            AUTO_BUF body = {0};
            compress_as(format, bytes_of(row->sent), &body);
            for (size_t first = 0; first <= 2 * buf_len(&body); first++) {
                AUTO_PASSAGE *passage = open_passage(200, format->coding);
                feed_cut(passage, buf_view(&body), first / 2, first % 2 ? SIZE_MAX : 1);

                struct bytes out = buf_view(&passage->out);
                expect(passage->withheld == holds_key(row), "<%s>, cut at %zu", row->sent, first);
                expect(holds_key(row) ? readable_length(format, out) <= strcspn(row->seen, "*")
                                      : bytes_equal(out, buf_view(&body)),
                       "<%s> as %s, cut at %zu", row->sent, format->coding, first / 2);
            }
        }
}

TEST(a_key_is_found_across_the_members_of_a_gzip_body)
{
    for (size_t split = 0; split <= strlen(KEY); split++) {
        AUTO_BUF body = {0};
        AUTO_PASSAGE *passage = open_passage(200, "gzip");
        compress_as(formats, bytes_first(BYTES(KEY), split), &body);
        compress_as(formats, bytes_from(BYTES(KEY), split), &body);
        feed_cut(passage, buf_view(&body), 0, 1);
        expect(passage->withheld, "split at %zu", split);
    }
}

TEST(a_compressed_body_that_stops_short_fails)
{
    AUTO_BUF body = {0};
    compress_as(formats, BYTES("nothing to hide"), &body);
    for (size_t length = 1; length < buf_len(&body); length++) {
        AUTO_PASSAGE *passage = open_passage(200, "gzip");
        feed_cut(passage, bytes_first(buf_view(&body), length), 0, SIZE_MAX);
        expect(passage->withheld, "after %zu bytes", length);
    }
}

/* For each byte that is fed, how many have been passed on. */
static void trace(struct bytes text, struct buf *out)
{
    AUTO_PASSAGE *passage = open_passage(200, "identity");
    while (text.len) {
        feed(passage, bytes_take(&text, 1), false);
        buf_printf(out, "%zu ", buf_len(&passage->out));
    }
}

TEST(what_is_held_back_is_the_same_however_much_of_a_guess_is_right)
{
    static const struct {
        const char *key;
        size_t public_length;
    } secrets[] = {{"sk-0123456789abcdef", 3}, {"Zq7/k+e y=\"0\\1", 4}};

    for (size_t i = 0; i < COUNT(secrets); i++) {
        AUTO_BUF first = {0};
        size_t length = strlen(secrets[i].key);
        for (size_t right = secrets[i].public_length; right <= length; right++) {
            AUTO_BUF seen = {0};
            AUTO_STRING *guess = string_format("%s and what follows it\n", secrets[i].key);
            memset(guess + right, 'X', length - right);
            trace(bytes_of(guess), &seen);
            if (right == secrets[i].public_length)
                buf_add(&first, buf_view(&seen));
            expect_text(guess, buf_view(&seen), buf_string(&first));
        }
    }
}

TEST(only_what_follows_a_public_prefix_waits)
{
    static const struct row early[] = {
        {"data: {\"text\":\"a task-list\"}\n\n", "data: {\"text\":\"a task-list\"}\n\n"},
        {"no line end, and s", "no line end, and s"},
        {"a sk-", "a sk-"},
        {"a sk-XY", "a sk-"},
        {"a sk-XY ", "a sk-XY "},
        {"sk-XXXXXXXXXXXXXXXX", "sk-XXXXXXXXXXXXXXXX"},
    };
    for (size_t i = 0; i < COUNT(early); i++) {
        AUTO_PASSAGE *passage = open_passage(200, "identity");
        feed(passage, bytes_of(early[i].sent), false);
        expect_text(early[i].sent, buf_view(&passage->out), early[i].seen);
    }
}

TEST(endless_empty_frames_inside_a_possible_key_end_the_stream)
{
    AUTO_PASSAGE *passage = open_passage(101, "");
    feed(passage, BYTES("\x01\x04sk-0"), false);
    for (size_t i = 0; i < 64 * KIB; i++)
        feed(passage, BYTES("\0\0"), false);
    assert_true(passage->withheld);
    expect_text("frames", buf_view(&passage->out), "\x01\x04sk-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_body_is_masked_alike_wherever_it_is_cut),
        cmocka_unit_test(websocket_frames_keep_their_places_however_they_are_fragmented_and_cut),
        cmocka_unit_test(a_compressed_body_passes_whole_if_clean_and_else_fails_before_the_key),
        cmocka_unit_test(a_key_is_found_across_the_members_of_a_gzip_body),
        cmocka_unit_test(a_compressed_body_that_stops_short_fails),
        cmocka_unit_test(what_is_held_back_is_the_same_however_much_of_a_guess_is_right),
        cmocka_unit_test(only_what_follows_a_public_prefix_waits),
        cmocka_unit_test(endless_empty_frames_inside_a_possible_key_end_the_stream),
    };
    core_init();
    return cmocka_run_group_tests_name("scrub", tests, make_patterns, free_patterns);
}
