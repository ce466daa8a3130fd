#include "tokens/sources/program.h"

#include "base/capture.h"
#include "base/encoding.h"
#include "base/mask.h"
#include "config/values.h"

#define USUAL_TIME_LIMIT SECONDS(30)

enum { LONGEST_QUOTE = 300, LONGEST_HARMLESS_RUN = 23 };

static bool is_not_visible(int c)
{
    return !is_visible(c);
}

static bool is_key_like(int c)
{
    return is_alnum(c) || is_one_of(c, "-_+");
}

static bool is_base64(int c)
{
    return is_alnum(c) || is_one_of(c, "+/");
}

static bool is_capital(int c)
{
    return c != to_lower(c);
}

static size_t count_of(struct bytes text, bool (*belongs)(int))
{
    size_t count = 0;
    for (; text.len; bytes_take(&text, 1))
        count += belongs(bytes_peek(text, 0));
    return count;
}

/* A path has slashes too, but few capitals. */
static bool has_random_run(struct bytes word)
{
    for (struct bytes rest = word; rest.len; bytes_take(&rest, 1))
        if (bytes_take_while(&rest, is_key_like).len > LONGEST_HARMLESS_RUN)
            return true;
    for (struct bytes rest = word; rest.len; bytes_take(&rest, 1)) {
        struct bytes run = bytes_take_while(&rest, is_base64);
        if (run.len > LONGEST_HARMLESS_RUN && count_of(run, is_capital) > run.len / 5)
            return true;
    }
    return false;
}

/* A guess, for keys that we have never held and so cannot mask by their value. */
static bool may_be_key(struct bytes word)
{
    AUTO_BUF copy = {.care = BUF_WIPED};
    buf_add(&copy, word);
    const char *text = buf_string(&copy);
    return has_random_run(word) || value_shown(text) != text || text_may_hold_secret(word);
}

void complaint_quote(struct bytes complaint, struct bytes secret, struct buf *out)
{
    AUTO_BUF masked = GUARDED_BUF;
    buf_add(&masked,
            secret.len ? bytes_first(complaint, bytes_find(complaint, secret)) : complaint);
    if (mask_by_daemon)
        mask_by_daemon(&masked);
    mask_keys(masked.data, buf_len(&masked));

    struct bytes rest = buf_view(&masked);
    for (size_t start = buf_len(out); buf_len(out) - start < LONGEST_QUOTE;) {
        bytes_take_while(&rest, is_not_visible);
        struct bytes word = bytes_take_while(&rest, is_visible);
        if (word.len == 0)
            return;
        buf_add_text(out, buf_len(out) > start ? " " : "");
        buf_add(out, bytes_has(word, "****") || may_be_key(word) ? BYTES("***") : word);
    }
}

/* A program that traces itself, or quotes its settings, shows the secrets that it was given. */
static void mask_environment(struct buf *text, strv environment)
{
    for (; environment && *environment; environment++) {
        struct bytes value = bytes_of(*environment), name = bytes_cut(&value, '=');
        if (name_looks_secret(name) && !bytes_starts(value, "/"))
            mask_key(text->data, buf_len(text), value);
    }
}

bool program_read(const struct child *child, millis time_limit, size_t most_output, struct buf *out,
                  struct error *error)
{
    AUTO_CAPTURE capture = {time_limit ? time_limit : USUAL_TIME_LIMIT, most_output, GUARDED_BUF,
                            .errors = GUARDED_BUF};
    struct child grouped = *child;
    grouped.own_group = true;
    if (!capture_run(&grouped, &capture, error))
        return false;
    if (capture.exit_code == 0) {
        text_normalize(buf_view(&capture.output), out);
        return true;
    }

    AUTO_BUF said = {0};
    mask_environment(&capture.errors, child->environment);
    complaint_quote(buf_view(&capture.errors), bytes_trim(buf_view(&capture.output)), &said);
    const char *colon = buf_len(&said) ? ": " : "";
    return fail(error, "%s exited with %d%s%s", child->argv[0], capture.exit_code, colon,
                buf_string(&said));
}
