#include "base/money.h"

#include <inttypes.h>
#include <stdio.h>

enum { PLACES = 9, LARGEST_EXPONENT = 400 };

static bool take_exponent(struct bytes *text, int *out)
{
    uint64_t size;
    if (!bytes_skip(text, "e") && !bytes_skip(text, "E"))
        return true;
    bool is_negative = bytes_skip(text, "-");
    bytes_skip(text, "+");
    if (!bytes_to_number(bytes_take_while(text, is_digit), 10, LARGEST_EXPONENT, &size))
        return false;
    *out = is_negative ? -(int)size : (int)size;
    return true;
}

bool money_parse(struct bytes text, money *out)
{
    struct bytes whole = bytes_take_while(&text, is_digit);
    struct bytes fraction = bytes_skip(&text, ".") ? bytes_take_while(&text, is_digit) : NO_BYTES;
    int exponent = 0;
    if (whole.len + fraction.len == 0 || whole.len > LARGEST_EXPONENT ||
        !take_exponent(&text, &exponent) || text.len)
        return false;

    /* Digits are taken from the left, as far as the place of billionths. */
    *out = 0;
    for (int left = (int)whole.len + exponent + PLACES; left > 0 && *out <= MOST_MONEY; left--) {
        struct bytes digit = bytes_take(whole.len ? &whole : &fraction, 1);
        *out = *out * 10 + (digit.len ? *digit.ptr - '0' : 0);
    }
    while (bytes_skip(&whole, "0") || bytes_skip(&fraction, "0"))
        ;
    *out += whole.len || fraction.len;
    return *out <= MOST_MONEY;
}

money money_of(const char *text)
{
    money amount;
    return text && money_parse(bytes_of(text), &amount) ? amount : -1;
}

struct money_text money_exact(money amount)
{
    struct money_text out;
    int length = snprintf(out.text, sizeof out.text, "%" PRId64 ".%09" PRId64, amount / DOLLARS(1),
                          amount % DOLLARS(1));
    while (out.text[length - 1] == '0')
        length--;
    out.text[length - (out.text[length - 1] == '.')] = '\0';
    return out;
}

struct money_text money_shown(money amount)
{
    struct money_text out;
    bool is_small = amount < DOLLARS(1) / 10 && amount % (DOLLARS(1) / 100);
    snprintf(out.text, sizeof out.text, "$%.*f", is_small ? 4 : 2, money_in_dollars(amount));
    return out;
}
