#include "config/dotenv.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/table.h"

#define LARGEST_FILE MIB

/* References can multiply a value, and each is a search of the file. */
#define LARGEST_EXPANSION (4 * MIB)
enum { MOST_REFERENCES = 2000 };

/* Consumes one character if Python takes it for white space, unless it ends the line. */
static bool skip_blank(struct bytes *in)
{
    static const char *const wide[] = {
        "\xc2\x85", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",
        "\u2004",   "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
        "\u2028",   "\u2029", "\u202f", "\u205f", "\u3000",
    };
    int c = bytes_peek(*in, 0);
    if (is_one_of(c, " \t\v\f\x1c\x1d\x1e\x1f"))
        return bytes_take(in, 1).len;
    for (size_t i = 0; c >= 0x80 && i < COUNT(wide); i++)
        if (bytes_skip(in, wide[i]))
            return true;
    return false;
}

static bool skip_blanks(struct bytes *in)
{
    size_t before = in->len;
    while (skip_blank(in))
        ;
    return in->len < before;
}

/* Consumes up to white space, the line's end, or a byte that is in `stops`. */
static struct bytes take_word(struct bytes *in, const char *stops)
{
    struct bytes rest = *in;
    for (struct bytes ahead = rest; rest.len && !skip_blank(&ahead); ahead = rest) {
        if (bytes_starts(rest, "\n") || is_one_of(bytes_peek(rest, 0), stops))
            break;
        bytes_take(&rest, 1);
    }
    return bytes_take(in, in->len - rest.len);
}

static bool read_name(struct bytes *in, struct bytes *name)
{
    struct bytes rest = *in;
    if (bytes_skip(&rest, "export") && skip_blanks(&rest))
        *in = rest;

    rest = *in;
    bool quoted = bytes_skip(&rest, "'");
    *name = quoted ? bytes_take_until(&rest, "'") : take_word(&rest, "=#");
    if (!name->len || (quoted && !bytes_skip(&rest, "'")))
        return false;
    *in = rest;
    return true;
}

static int unescape(int c, int quote)
{
    static const char written[] = "abfnrtv", meant[] = "\a\b\f\n\r\t\v";
    if (c == '\\' || c == '\'' || c == quote)
        return c;
    return quote == '"' && is_one_of(c, written) ? meant[strchr(written, c) - written] : -1;
}

/* The first quote with no backslash before it, even an escaped one. Failing that, the last quote.
 * 0 if there is none. */
static size_t find_closing_quote(struct bytes text)
{
    size_t last = 0;
    for (size_t i = 1; i < text.len; i++)
        if (bytes_peek(text, i) == bytes_peek(text, 0)) {
            last = i;
            if (bytes_peek(text, i - 1) != '\\')
                break;
        }
    return last;
}

/* Consumes nothing unless the quote is closed. */
static bool read_quoted(struct bytes *in, struct buf *value)
{
    int quote = bytes_peek(*in, 0);
    size_t end = find_closing_quote(*in);
    if (end == 0)
        return false;

    struct bytes inside = bytes_from(bytes_first(*in, end), 1);
    bytes_take(in, end + 1);
    while (inside.len) {
        int c = bytes_peek(bytes_take(&inside, 1), 0);
        int escaped = c == '\\' ? unescape(bytes_peek(inside, 0), quote) : -1;
        if (escaped >= 0)
            bytes_take(&inside, 1);
        buf_add_byte(value, escaped >= 0 ? escaped : c);
    }
    return true;
}

/* `K= # note` is empty here. python-dotenv 1.2.2 takes the note for the value, and so for a key. */
static void read_unquoted(struct bytes *in, bool after_blank, struct buf *value)
{
    struct bytes line = bytes_take_until(in, "\n"), rest = line;
    size_t end = 0;
    for (; rest.len && !(after_blank && bytes_starts(rest, "#"));
         after_blank = skip_blanks(&rest)) {
        take_word(&rest, "");
        end = line.len - rest.len;
    }
    buf_add(value, bytes_first(line, end));
}

enum statement {
    STATEMENT_NONE, /* a comment, or a line that makes no sense */
    STATEMENT_BARE, /* a name alone */
    STATEMENT_BINDING,
};

static enum statement read_statement(struct bytes *in, struct bytes *name, struct buf *value)
{
    skip_blanks(in);
    if (!read_name(in, name))
        return STATEMENT_NONE;
    skip_blanks(in);

    bool has_value = bytes_skip(in, "=");
    if (has_value) {
        bool after_blank = skip_blanks(in);
        if (!is_one_of(bytes_peek(*in, 0), "'\""))
            read_unquoted(in, after_blank, value);
        else if (!read_quoted(in, value))
            return STATEMENT_NONE;
    }

    skip_blanks(in);
    if (in->len && !is_one_of(bytes_peek(*in, 0), "#\n"))
        return STATEMENT_NONE;
    return has_value ? STATEMENT_BINDING : STATEMENT_BARE;
}

/* Consumes one statement, and the rest of its last line. */
static enum statement next_statement(struct bytes *in, struct bytes *name, struct buf *value)
{
    buf_clear(value);
    enum statement statement = read_statement(in, name, value);
    bytes_cut(in, '\n');
    return statement;
}

bool dotenv_next_binding(struct bytes *text, struct bytes *name, struct buf *value)
{
    return next_statement(text, name, value) == STATEMENT_BINDING;
}

/* ${NAME} or ${NAME:-fallback}. Consumes nothing unless it is one. */
static bool read_reference(struct bytes *in, struct bytes *name, struct bytes *fallback)
{
    struct bytes rest = bytes_first(*in, 32 * KIB);
    size_t available = rest.len;
    if (!bytes_skip(&rest, "${"))
        return false;
    *name = bytes_take_until(&rest, ":}");
    *fallback = bytes_skip(&rest, ":-") ? bytes_take_until(&rest, "}") : NO_BYTES;
    if (!bytes_skip(&rest, "}"))
        return false;
    bytes_take(in, available - rest.len);
    return true;
}

struct expansion {
    const struct variables *file, *shell;
    size_t references, size;
};

static bool expand(struct expansion *so_far, struct bytes raw, struct buf *out)
{
    buf_clear(out);
    for (buf_add(out, bytes_take_until(&raw, "$")); raw.len;
         buf_add(out, bytes_take_until(&raw, "$"))) {
        struct bytes name, value;
        so_far->references += bytes_starts(raw, "${");
        if (!read_reference(&raw, &name, &value))
            value = bytes_take(&raw, 1);
        else if (!variables_get(so_far->file, name, &value))
            variables_get(so_far->shell, name, &value);

        so_far->size += value.len;
        if (so_far->references > MOST_REFERENCES || so_far->size > LARGEST_EXPANSION)
            return false;
        buf_add(out, value);
    }
    return true;
}

/* The names whose last statement is bare. The file does not set those at all. */
static void find_unset(struct bytes text, struct table *out)
{
    AUTO_BUF value = GUARDED_BUF;
    for (struct bytes name; text.len;) {
        enum statement statement = next_statement(&text, &name, &value);
        if (statement == STATEMENT_BARE && !table_get(out, name))
            table_add(out, name, out);
        if (statement == STATEMENT_BINDING && table_get(out, name))
            table_remove(out, name);
    }
}

bool dotenv_parse(struct bytes file, const struct variables *shell, struct variables *out,
                  struct error *error)
{
    AUTO_BUF text = GUARDED_BUF;
    AUTO_BUF raw = GUARDED_BUF;
    AUTO_BUF value = GUARDED_BUF;
    AUTO_TABLE unset = {0};
    AUTO_VARIABLES stated = {0}; /* to a reference, a bare name is set and empty */
    struct expansion so_far = {.file = &stated, .shell = shell};

    text_normalize(file, &text);
    find_unset(buf_view(&text), &unset);
    for (struct bytes rest = buf_view(&text), name; rest.len;) {
        enum statement statement = next_statement(&rest, &name, &raw);
        if (statement == STATEMENT_NONE)
            continue;
        if (!expand(&so_far, buf_view(&raw), &value))
            return fail_usage(error, "its ${...} references expand too far; use fewer of them");
        variables_add(&stated, name, buf_view(&value));
        if (statement == STATEMENT_BINDING && !table_get(&unset, name))
            variables_add(out, name, buf_view(&value));
    }
    return true;
}

bool dotenv_load(const char *path, const struct variables *shell, struct variables *out,
                 struct error *error)
{
    AUTO_BUF file = GUARDED_BUF;
    if (!file_read_optional(path, LARGEST_FILE, &file, error))
        return false;
    return dotenv_parse(buf_view(&file), shell, out, error) || fail_in(error, "%s", path);
}

static bool is_bare_byte(int c)
{
    return is_visible(c) && !is_one_of(c, "'\"#\\$");
}

static void write_binding(const char *name, struct bytes value, struct buf *out)
{
    bool quoted = !bytes_all(value, is_bare_byte);
    buf_printf(out, "%s=%s", name, quoted ? "'" : "");
    for (size_t i = 0; i < value.len; i++) {
        int c = bytes_peek(value, i);
        if (c == '\'' || c == '\\')
            buf_add_byte(out, '\\');
        if (c == '$' && bytes_peek(value, i + 1) == '{')
            buf_add_text(out, "${:-$}"); /* the grammar has no escape for it */
        else
            buf_add_byte(out, c);
    }
    if (bytes_ends(value, "\\"))
        buf_add_text(out, "${:-}"); /* or the closing quote would count as escaped */
    buf_add_text(out, quoted ? "'\n" : "\n");
}

static void copy_without(struct bytes text, const char *unwanted, struct buf *out)
{
    AUTO_BUF value = GUARDED_BUF;
    for (struct bytes rest = text, name; rest.len; text = rest)
        if (next_statement(&rest, &name, &value) == STATEMENT_NONE || !bytes_is(name, unwanted))
            buf_add(out, bytes_first(text, text.len - rest.len));
}

static bool reads_back(struct bytes text, const char *name, struct bytes value)
{
    AUTO_VARIABLES parsed = {0};
    struct error ignored;
    struct bytes found;
    return dotenv_parse(text, &(struct variables){0}, &parsed, &ignored) &&
           variables_get(&parsed, bytes_of(name), &found) && bytes_equal(found, value);
}

bool dotenv_save(const char *path, const char *name, const struct bytes *value, struct error *error)
{
    AUTO_BUF file = GUARDED_BUF;
    AUTO_BUF old = GUARDED_BUF;
    AUTO_BUF text = GUARDED_BUF;
    AUTO_BUF saved = GUARDED_BUF;
    AUTO_STRING *folder = path_folder(path);
    if (!file_read_optional(path, LARGEST_FILE, &file, error) || !folder_make(folder, 0700, error))
        return false;

    text_normalize(buf_view(&file), &old);
    copy_without(buf_view(&old), name, &text);
    if (value && buf_len(&text) && !bytes_ends(buf_view(&text), "\n"))
        buf_add_byte(&text, '\n');
    if (value)
        write_binding(name, *value, &text);

    /* A quote that is left open further up would swallow it there. */
    if (value && !reads_back(buf_view(&text), name, *value)) {
        buf_clear(&text);
        write_binding(name, *value, &text);
        copy_without(buf_view(&old), name, &text);
    }
    text_restore(buf_view(&text), buf_view(&file), &saved);
    return file_replace(path, buf_view(&saved), 0600, error);
}

bool dotenv_save_secret(const char *path, const char *name, const struct secret *secret,
                        struct error *error)
{
    AUTO_BUF text = GUARDED_BUF;
    secret_write(secret, &text);
    struct bytes value = buf_view(&text);
    return dotenv_save(path, name, &value, error);
}
