#include "base/wire.h"

void wire_put_number(struct buf *out, uint64_t value)
{
    buf_add_number(out, 8, value);
}

void wire_put_bytes(struct buf *out, struct bytes data)
{
    buf_add_counted(out, 4, data);
}

void wire_put_text(struct buf *out, const char *text)
{
    wire_put_bytes(out, bytes_of(text));
}

void wire_put_strv(struct buf *out, strv list)
{
    wire_put_number(out, strv_count(list));
    for (; list && *list; list++)
        wire_put_text(out, *list);
}

uint64_t wire_number(struct wire *in, uint64_t max)
{
    uint64_t value = 0;
    in->broken = in->broken || !bytes_read_number(&in->rest, 8, &value) || value > max;
    return in->broken ? 0 : value;
}

bool wire_flag(struct wire *in)
{
    return wire_number(in, 1);
}

struct bytes wire_bytes(struct wire *in)
{
    struct bytes data = NO_BYTES;
    in->broken = in->broken || !bytes_read_counted(&in->rest, 4, &data);
    return data;
}

void wire_strvec(struct wire *in, struct strvec *out)
{
    for (uint64_t count = wire_number(in, in->rest.len); count && !in->broken; count--)
        strvec_add(out, wire_bytes(in));
}

bool wire_more(const struct wire *in)
{
    return !in->broken && in->rest.len;
}

bool wire_done(const struct wire *in)
{
    return !in->broken && in->rest.len == 0;
}
