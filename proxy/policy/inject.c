#include "proxy/policy/inject.h"

#include "base/encoding.h"
#include "proxy/policy/signing.h"

static struct buf values = {.care = BUF_GUARDED}, basic = {.care = BUF_GUARDED};

static void write_half(const struct grant *grant, struct bytes as_sent)
{
    if (grant)
        secret_write(grant->key, &basic);
    else
        buf_add(&basic, as_sent);
}

static void encode_for_path(struct bytes key, struct buf *out)
{
    percent_encode(key, ":", out);
}

static void encode_for_query(struct bytes key, struct buf *out)
{
    percent_encode(key, "", out);
}

static void write_basic(const struct swap *swap, struct buf *out)
{
    AUTO_BUF sent = {0};
    if (!base64_decode(swap->at, &sent))
        return;

    struct bytes password = buf_view(&sent), user = bytes_cut(&password, ':');
    buf_clear(&basic);
    write_half(swap->user_grant, user);
    buf_add_byte(&basic, ':');
    write_half(swap->grant, password);
    base64_encode(buf_view(&basic), out);
}

static void write_key(const struct swap *swap, struct buf *out)
{
    if (swap->form == SWAP_IN_BASIC)
        write_basic(swap, out);
    else if (swap->form == SWAP_SIGNATURE)
        buf_add(out, swap->at); /* it covers the other swaps, so it is made last */
    else if (swap->form == SWAP_AS_IS)
        secret_write(swap->grant->key, out);
    else if (swap->form == SWAP_IN_JSON)
        secret_encode(swap->grant->key, json_escape, out);
    else
        secret_encode(swap->grant->key,
                      swap->form == SWAP_IN_PATH ? encode_for_path : encode_for_query, out);
}

/* Writes a text anew with the swaps that are in it, which are neighbours and in order, and returns
 * the first swap that is not. */
static const struct swap *rewrite(struct bytes text, const struct swap *swap,
                                  const struct swap *end, struct buf *out)
{
    for (size_t field = swap->field; swap < end && swap->field == field; swap++) {
        buf_add(out, bytes_take(&text, (size_t)(swap->at.ptr - text.ptr)));
        bytes_take(&text, swap->at.len);
        write_key(swap, out);
    }
    buf_add(out, text);
    return swap;
}

void inject(const struct head *request, struct bytes body, const struct verdict *verdict,
            struct injected *out)
{
    const struct swap *swap = verdict->swaps, *end = swap + verdict->swap_count;
    out->head = *request;
    out->body = body;
    out->new_body = out->signature = (struct buf){.care = BUF_WIPED};
    out->head.fields.items =
        memcpy(out->fields, request->fields.items, request->fields.count * sizeof(struct field));

    /* The buffer may move as it grows, so places get their lengths first and their addresses last.
     */
    struct bytes *changed[MOST_SWAPS];
    size_t changed_count = 0;
    while (swap < end && swap->field != SWAP_BODY) {
        struct field *field = swap->field == SWAP_TARGET ? NULL : &out->fields[swap->field];
        struct bytes *place = changed[changed_count++] = field ? &field->value : &out->head.target;
        size_t start = buf_len(&values);
        swap = rewrite(*place, swap, end, &values);
        place->len = buf_len(&values) - start;
        if (field)
            field->holds_key = true;
    }
    struct bytes all = buf_view(&values);
    for (size_t i = 0; i < changed_count; i++)
        *changed[i] = bytes_take(&all, changed[i]->len);

    if (swap < end) {
        rewrite(body, swap, end, &out->new_body);
        out->body = buf_view(&out->new_body);
        out->head.length = out->body.len;
    }

    for (swap = verdict->swaps; swap < end; swap++)
        if (swap->form == SWAP_SIGNATURE && buf_len(&out->signature) == 0)
            signing_apply(&out->head, out->body, swap, &out->signature);
}

void inject_wipe(struct injected *injected)
{
    buf_clear(&values);
    buf_clear(&basic);
    buf_free(&injected->new_body);
    buf_free(&injected->signature);
}
