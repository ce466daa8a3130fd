/* The HTTP/1.1 parser and writer, joined as a relay joins them. Each input is offered whole, cut
 * in two at every offset, and byte by byte, and must give the same result each time. */
#include "proxy/http/h1.h"
#include "unit.h"

#define GET     "GET / HTTP/1.1\r\nHost: a\r\n"
#define POST    "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define OK      "HTTP/1.1 200 OK\r\n"

static const struct h1_parser requests = {.head_limit = 64 * KIB};
static const struct h1_parser responses = {.head_limit = 64 * KIB, .reads_responses = true};

struct relayed {
    struct h1_parser parser;
    struct h1_framing framing;
    struct buf body; /* gathered, as the sizes of chunks do depend on the cuts */
    struct buf out;
    enum flaw_kind flaw;
};

static void write_head(struct relayed *r, const struct h1_event *event)
{
    struct head *head = head_copy(&event->head);
    r->framing =
        (struct h1_framing){.chunked = head->body == BODY_STREAMED, .is_last = event->is_last};
    (r->parser.reads_responses ? h1_write_response : h1_write_request)(head, r->framing, &r->out);
    free(head);
}

static void write_body(struct relayed *r)
{
    h1_write_data(buf_view(&r->body), r->framing, &r->out);
    buf_free(&r->body);
}

static void offer(struct relayed *r, struct bytes *in)
{
    struct h1_event event;
    for (enum h1_step step; !r->flaw && (step = h1_parse(&r->parser, in, &event)) != H1_MORE;) {
        if (step == H1_HEAD) {
            write_head(r, &event);
        } else if (step == H1_DATA) {
            buf_add(&r->body, event.data);
        } else if (step == H1_END) {
            write_body(r);
            h1_write_end(&event.trailers, r->framing, &r->out);
        } else {
            r->flaw = event.flaw.kind;
        }
    }
}

/* What is written for `input`, followed by the name of any flaw. */
static struct buf relay(struct h1_parser parser, struct bytes input, size_t first, size_t step)
{
    static const char *const flaws[] = {[FLAW_NONE] = "",
                                        [FLAW_MALFORMED] = "malformed",
                                        [FLAW_TARGET_TOO_LONG] = "too long",
                                        [FLAW_HEAD_TOO_LARGE] = "too large"};
    struct relayed r = {.parser = parser};
    AUTO_BUF pending = {0};
    for (size_t size = first; input.len && !r.flaw; size = step) {
        buf_add(&pending, bytes_take(&input, size));
        struct bytes rest = buf_view(&pending);
        offer(&r, &rest);
        buf_consume(&pending, buf_len(&pending) - rest.len);
    }
    write_body(&r);
    buf_add_text(&r.out, flaws[r.flaw]);
    return r.out;
}

static void expect_relayed(struct h1_parser parser, const char *input, const char *wanted)
{
    for (size_t cut = 0; cut <= strlen(input); cut++) {
        AUTO_BUF out = relay(parser, bytes_of(input), cut, cut ? SIZE_MAX : 1);
        expect_text(input, buf_view(&out), wanted);
    }
}

TEST(a_request_is_passed_on_byte_for_byte)
{
    static const char *const rows[] = {
        GET "\r\n",
        "GET /@acme%2fwidget//./?a=%zz&b=\xc3\xa9 HTTP/1.1\r\nhOsT: a\r\n\r\n",
        "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
        GET "x-b: 1\r\nX-A: a\tb\xff\r\nx-b: 2\r\nEmpty: \r\n\r\n",
        POST "content-LENGTH: 5\r\nExpect: 100-continue\r\n\r\nhello",
        POST "Content-Length: 0\r\n\r\n" GET "\r\n",
        CHUNKED "5\r\n0\r\n\r\n\r\n0\r\nX-Sum: 1\r\n\r\n" GET "\r\n",
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_relayed(requests, rows[i], rows[i]);
}

TEST(framing_and_hop_by_hop_fields_are_written_anew)
{
    static const char *const rows[][2] = {
        {"\r\n\r\n" GET "A:\t b \r\n\r\n", GET "A: b\r\n\r\n"},
        {"GET HTTPS://a?q HTTP/1.1\r\nHost: a\r\n\r\n", "GET /?q HTTP/1.1\r\nHost: a\r\n\r\n"},
        {"GET http://a HTTP/1.0\r\n\r\n", GET "Connection: close\r\n\r\n"},
        {GET "Proxy-Authorization: x\r\nProxy-Connection: x\r\nKeep-Alive: 1\r\n\r\n", GET "\r\n"},
        {GET "TE: gzip, trailers\r\n\r\n", GET "TE: trailers\r\n\r\n"},
        {POST "Connection: A, Host, Content-Length\r\nA: 1\r\nContent-Length: 01\r\n\r\nx",
         POST "Content-Length: 1\r\n\r\nx"},
        {CHUNKED "01;a=b\r\nx\r\nA\r\n0123456789\r\n00\r\n\r\n",
         CHUNKED "b\r\nx0123456789\r\n0\r\n\r\n"},
        {CHUNKED "0\r\nHost: b\r\nContent-Length: 1\r\nA: 1\r\n\r\n", CHUNKED "0\r\nA: 1\r\n\r\n"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_relayed(requests, rows[i][0], rows[i][1]);
}

TEST(an_ambiguous_field_is_refused_in_both_directions_before_anything_is_written)
{
    static const char *const rows[] = {
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: +1",
        "Content-Length: -1",
        "Content-Length: 0x1",
        "Content-Length:",
        "Content-Length: 18446744073709551617",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: \vchunked",
        "A: 1\r\n\nB: 2",
        "A: 1\rB: 2",
        "A: 1\r",
        "A: 1\n",
        "Content-Length: 1, 2",
        "Content-Length: 1\r\n 2",
        "Content-Length: 1\r\nContent-Length:",
        "Content-Length : 1\r\nTransfer-Encoding : chunked",
        "Content-Length 1",
        "Content Length: 1",
        " Content-Length: 1",
        "A: 1\r\n Transfer-Encoding: chunked",
        "Transfer-Encoding: chunked, identity",
        "Transfer-Encoding\v: chunked",
        "Transfer-Encoding:",
        "Content-Encoding: gzip\x01",
        "Content-Encoding gzip",
        "grpc-encoding\xa0: gzip",
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *request = string_format(POST "%s\r\n\r\n", rows[i]);
        AUTO_STRING *response = string_format(OK "%s\r\n\r\n", rows[i]);
        expect_relayed(requests, request, "malformed");
        expect_relayed(responses, response, "malformed");
    }
    AUTO_BUF out = relay(requests, BYTES(GET "A: a\0b\r\n\r\n"), 1, 1);
    expect_text("NUL", buf_view(&out), "malformed");
}

#define SIZED  "Content-Length: 1\r\n\r\nx"
#define CHUNKS "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n"

TEST(a_sloppy_field_is_mended_in_a_response_and_refused_in_a_request)
{
    static const char *const rows[][2] = {
        {"Content-Length: 1\r\n" SIZED, SIZED},
        {"Content-Length: 1, 01\r\n\r\nx", SIZED},
        {"Content-Length : 1\r\n\r\nx", SIZED},
        {"Content-Length:\r\n 1\r\n\r\nx", SIZED},
        {"Transfer-Encoding: identity\r\n" SIZED, SIZED},
        {"Transfer-Encoding: chunked\r\n" CHUNKS "\r\n", CHUNKS "\r\n"},
        {"Transfer-Encoding: identity, Chunked\r\n" CHUNKS "\r\n", CHUNKS "\r\n"},
        {"A \t: 1\r\n" SIZED, "A: 1\r\n" SIZED},
        {"A: 1\r\n folded\r\nB: 2 \r\n\t3\r\n \r\n" SIZED, "A: 1 folded\r\nB: 2 3\r\n" SIZED},
        {"A: 1\nB: 2\r\n" SIZED, "A: 1\r\nB: 2\r\n" SIZED},
        {" A: 1\r\n" SIZED, SIZED},
        {": 1\r\n" SIZED, SIZED},
        {"No colon\r\n folded\r\n" SIZED, SIZED},
        {"A\xc3\xa9: 1\r\n" SIZED, SIZED},
        {"A B: 1\r\n" SIZED, SIZED},
        {"A: \x7f\r\n" SIZED, SIZED},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *request = string_format(POST "%s", rows[i][0]);
        AUTO_STRING *response = string_format(OK "%s", rows[i][0]);
        AUTO_STRING *mended = string_format(OK "%s", rows[i][1]);
        expect_relayed(requests, request, "malformed");
        expect_relayed(responses, response, mended);
    }
}

TEST(sloppy_lines_of_a_response_are_mended_while_its_end_is_certain)
{
    static const char *const rows[][2] = {
        {"\nHTTP/1.1 200 OK\nContent-Length: 1\n\nx", OK SIZED},
        {"http/1.2  200\tOK\r\n" SIZED, OK SIZED},
        {"HTTP/1.1 200 \x01\r\n" SIZED, "HTTP/1.1 200 \r\n" SIZED},
        {OK "Transfer-Encoding: chunked\r\n\r\n1;\xff\nx\n0\n\n", OK CHUNKS "\r\n"},
        {OK CHUNKS "A : 1\r\n 2\r\nNo colon\r\n\r\n", OK CHUNKS "A: 1 2\r\n\r\n"},
        {"HTTP/1.1 304 \r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
         "HTTP/1.1 304 \r\n\r\n"},
        {OK "Transfer-Encoding: chunked\r\n\r\n2\r\nx\r\n0\r\n\r\n",
         OK "Transfer-Encoding: chunked\r\n\r\n2\r\nx\r\r\nmalformed"},
        {OK "A: 1\n\nContent-Encoding: gzip\r\n\r\n", "malformed"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_relayed(responses, rows[i][0], rows[i][1]);
}

TEST(connection_names_no_more_fields_than_a_head_can_have)
{
    for (int over = 0; over <= 1; over++) {
        AUTO_BUF request = {0};
        buf_add_text(&request, GET "A: 1\r\nConnection: ");
        for (int i = 0; i < MOST_FIELDS + over; i++)
            buf_add_text(&request, "a,");
        buf_add_text(&request, "\r\n\r\n");
        expect_relayed(requests, buf_string(&request), over ? "too large" : GET "\r\n");
    }
}

TEST(a_bad_request_line_or_host_is_refused)
{
    static const char *const lines[] = {"GET /",
                                        "GET  / HTTP/1.1",
                                        "GET / HTTP/1.1 ",
                                        "GET\t/ HTTP/1.1",
                                        "GET / http/1.1",
                                        "PRI * HTTP/2.0",
                                        "GET * HTTP/1.1",
                                        "GET a HTTP/1.1",
                                        "GET /a#b HTTP/1.1",
                                        "GET /a\rb HTTP/1.1",
                                        "GET ftp://a/ HTTP/1.1",
                                        "GET http:/// HTTP/1.1",
                                        "G(T / HTTP/1.1",
                                        "CONNECT  HTTP/1.1"};
    static const char *const whole[] = {"GET / HTTP/1.1\r\n\r\n",
                                        GET "Host: a\r\n\r\n",
                                        "GET / HTTP/1.1\nHost: a\n\n",
                                        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
                                        "\x16\x03\x01",
                                        "SSH-2.0-x\r\n"};
    for (size_t i = 0; i < COUNT(lines); i++) {
        AUTO_STRING *request = string_format("%s\r\nHost: a\r\n\r\n", lines[i]);
        expect_relayed(requests, request, "malformed");
    }
    for (size_t i = 0; i < COUNT(whole); i++)
        expect_relayed(requests, whole[i], "malformed");
}

TEST(a_bad_chunk_never_ends_the_message)
{
    static const char *const rows[] = {"\r\n",       "x\r\n",
                                       "0x1\r\n",    "-1\r\n",
                                       " 1\r\n",     "1 1\r\n",
                                       "1\n",        "1;a\nb\r\n",
                                       "1;a\rb\r\n", "10000000000000001\r\n",
                                       "0\r\n\n",    "0\r\nA: 1\r\n b\r\n\r\n"};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_STRING *request = string_format(CHUNKED "%s", rows[i]);
        expect_relayed(requests, request, CHUNKED "malformed");
    }
    expect_relayed(requests, CHUNKED "1\r\nxy\r\n0\r\n\r\n", CHUNKED "1\r\nx\r\nmalformed");
    expect_relayed(requests, CHUNKED "1\r\nx\n0\r\n\r\n", CHUNKED "1\r\nx\r\nmalformed");
}

TEST(a_response_has_a_body_only_where_http_gives_it_one)
{
    static const char *const rows[] = {
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" OK
        "Content-Length: 1\r\n\r\nx",
        "HTTP/1.1 204 \r\n\r\n" OK "Content-Length: 0\r\n\r\n",
        "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n" OK "Content-Length: 0\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_relayed(responses, rows[i], rows[i]);
    struct h1_parser to_head = responses;
    to_head.answers_head = true;
    expect_relayed(to_head, OK "Content-Length: 9\r\n\r\n" OK "Transfer-Encoding: chunked\r\n\r\n",
                   OK "Content-Length: 9\r\n\r\n" OK "\r\n");
}

TEST(a_body_without_a_length_is_not_ended_by_the_parser)
{
    expect_relayed(responses, "HTTP/1.0 200 OK\r\n\r\nabc",
                   OK "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n3\r\nabc\r\n");
}

TEST(a_bad_status_line_is_refused)
{
    static const char *const rows[] = {"HTTP/1.1 20 A\r\n\r\n",     "HTTP/1.1 2000 A\r\n\r\n",
                                       "HTTP/1.1 099 A\r\n\r\n",    "HTTP/2 200 A\r\n\r\n",
                                       "HTTP/1.1 200 A\rB\r\n\r\n", "<html>"};
    for (size_t i = 0; i < COUNT(rows); i++)
        expect_relayed(responses, rows[i], "malformed");
}

TEST(a_head_may_fill_its_limit_exactly)
{
    const char *request = GET "A: 1\r\n\r\n";
    expect_relayed((struct h1_parser){.head_limit = strlen(request)}, request, request);
    expect_relayed((struct h1_parser){.head_limit = strlen(request) - 1}, request, "too large");
}

TEST(fields_and_the_target_end_at_their_limits)
{
    for (int over = 0; over <= 1; over++) {
        AUTO_BUF many = {0};
        buf_add_text(&many, GET);
        for (int i = 1; i < MOST_FIELDS + over; i++)
            buf_add_text(&many, "A: 1\r\n");
        buf_add_text(&many, "\r\n");
        AUTO_STRING *wide = string_format("GET /%0*d HTTP/1.1\r\nHost: a\r\n\r\n",
                                          (int)LONGEST_TARGET - 1 + over, 0);
        AUTO_BUF from_many = relay(requests, buf_view(&many), 7, 7);
        AUTO_BUF from_wide = relay(requests, bytes_of(wide), KIB, KIB);
        expect_text("fields", buf_view(&from_many), over ? "too large" : buf_string(&many));
        expect_text("target", buf_view(&from_wide), over ? "too long" : wide);
    }
}

TEST(a_control_character_is_found_wherever_it_stands_in_a_value)
{
    for (const char *around = " ~\t\x80\xff"; *around; around++)
        for (int byte = 0; byte < 256; byte++)
            for (size_t at = 0; at < 19; at++) {
                char value[19];
                memset(value, *around, sizeof value);
                value[at] = (char)byte;
                struct field field = {.name = BYTES("x"), bytes_at(value, sizeof value)};
                struct flaw flaw = trailers_validate(&(struct fields){.items = &field, .count = 1});
                bool is_control = (byte < ' ' && byte != '\t') || byte == 0x7f;
                assert_int_equal(flaw.kind, is_control ? FLAW_MALFORMED : FLAW_NONE);
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_passed_on_byte_for_byte),
        cmocka_unit_test(framing_and_hop_by_hop_fields_are_written_anew),
        cmocka_unit_test(
            an_ambiguous_field_is_refused_in_both_directions_before_anything_is_written),
        cmocka_unit_test(a_control_character_is_found_wherever_it_stands_in_a_value),
        cmocka_unit_test(a_sloppy_field_is_mended_in_a_response_and_refused_in_a_request),
        cmocka_unit_test(sloppy_lines_of_a_response_are_mended_while_its_end_is_certain),
        cmocka_unit_test(connection_names_no_more_fields_than_a_head_can_have),
        cmocka_unit_test(a_bad_request_line_or_host_is_refused),
        cmocka_unit_test(a_bad_chunk_never_ends_the_message),
        cmocka_unit_test(a_response_has_a_body_only_where_http_gives_it_one),
        cmocka_unit_test(a_body_without_a_length_is_not_ended_by_the_parser),
        cmocka_unit_test(a_bad_status_line_is_refused),
        cmocka_unit_test(a_head_may_fill_its_limit_exactly),
        cmocka_unit_test(fields_and_the_target_end_at_their_limits),
    };
    core_init();
    return cmocka_run_group_tests_name("h1", tests, NULL, NULL);
}
