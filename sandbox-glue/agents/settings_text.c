#include "sandbox-glue/agents/settings_text.h"

#include "config/catalogue.h"
#include "tokens/token.h"

enum { SHORTEST_SECRET = 6, SHORTEST_BARE_KEY = 20, LONGEST_NAME = 100 };

static bool is_word_byte(int c)
{
    return is_alnum(c) || c == '_' || c == '-';
}

static bool is_capital_or_digit(int c)
{
    return (is_alnum(c) && !(c >= 'a' && c <= 'z')) || c == '_';
}

static bool names_secret(struct bytes word)
{
    char name[LONGEST_NAME];
    if (!bytes_to_string(word, name, sizeof name))
        return false;
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    return name_looks_secret(bytes_of(name)) || bytes_is_nocase(word, "Authorization");
}

/* Settings often name the variable that holds a secret, and `key` is also one on the keyboard. */
static bool is_secret_value(struct bytes name, struct bytes value)
{
    return value.len >= (bytes_is_nocase(name, "key") ? SHORTEST_BARE_KEY : SHORTEST_SECRET) &&
           !token_appears_in(value) && !bytes_starts(value, "$") && !bytes_has(value, "${") &&
           !(bytes_all(value, is_capital_or_digit) && bytes_has(value, "_"));
}

static struct bytes take_quoted(struct bytes *text, int quote)
{
    size_t length = 0;
    for (int c; (c = bytes_peek(*text, length)) >= 0 && c != quote && c != '\n';)
        length += c == '\\' && quote == '"' ? 2 : 1;
    return bytes_take(text, length);
}

/* `rest` follows a secret's name. Consumes the value, if one is assigned to it or follows a flag.
 */
static bool empty_value(struct bytes name, struct bytes *rest, struct buf *out)
{
    struct bytes text = *rest;
    bytes_take(&text, is_one_of(bytes_peek(text, 0), "\"'"));
    bytes_take_while(&text, is_blank);
    bool is_flag = bytes_starts(name, "--");
    if (!is_one_of(bytes_peek(bytes_take(&text, 1), 0), is_flag ? "=," : ":="))
        return false;
    bytes_take_while(&text, is_flag ? is_space : is_blank);

    int quote = is_one_of(bytes_peek(text, 0), "\"'") ? bytes_peek(bytes_take(&text, 1), 0) : 0;
    struct bytes lead = bytes_first(*rest, rest->len - text.len);
    struct bytes value =
        quote ? take_quoted(&text, quote) : bytes_take_until(&text, "\r\n,{}[]#&\"'");
    if (!is_secret_value(name, bytes_trim(value)))
        return false;
    buf_add(out, lead);
    *rest = text;
    return true;
}

static bool drop_login(struct bytes *rest, struct buf *out)
{
    struct bytes text = *rest;
    if (!bytes_skip(&text, "://"))
        return false;
    struct bytes login = bytes_take_until(&text, "@/ \t\r\n\"'");
    if (!bytes_skip(&text, "@") || !bytes_has(login, ":") || token_appears_in(login))
        return false;
    buf_add_text(out, "://");
    *rest = text;
    return true;
}

bool settings_text_clean(struct bytes text, bool is_settings, struct buf *out)
{
    bool has_dropped = false;
    while (text.len) {
        struct bytes word = bytes_take_while(&text, is_word_byte);
        bool is_key = text_has_key(word);
        buf_add(out, is_key ? NO_BYTES : word);
        if (is_key || drop_login(&text, out) ||
            (is_settings && names_secret(word) && empty_value(word, &text, out)))
            has_dropped = true;
        buf_add(out, bytes_take(&text, !is_word_byte(bytes_peek(text, 0))));
    }
    return has_dropped;
}
