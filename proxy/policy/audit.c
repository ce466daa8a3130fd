#include "proxy/policy/audit.h"

#include "base/encoding.h"

#define LONGEST_TEXT (2 * KIB)
#define LATEST_TIME  DAYS(365 * 8000)

void audit_pack(const struct audit_record *record, struct buf *out)
{
    wire_put_number(out, (uint64_t)record->time);
    wire_put_number(out, (uint64_t)record->duration);
    wire_put_bytes(out, record->method);
    wire_put_bytes(out, record->host);
    wire_put_bytes(out, bytes_first(record->path, LONGEST_TEXT));
    wire_put_bytes(out, record->credential);
    wire_put_bytes(out, record->minted_holder);
    wire_put_number(out, record->port);
    wire_put_number(out, record->status);
    wire_put_number(out, record->code);
    wire_put_number(out, record->bytes_up);
    wire_put_number(out, record->bytes_down);
    wire_put_number(out, record->complete);
    wire_put_number(out, record->scrubbed);
    wire_put_bytes(out, record->model);
    if (!record->model.len)
        return;
    wire_put_number(out, record->input_tokens);
    wire_put_number(out, record->output_tokens);
    wire_put_number(out, (uint64_t)record->cost);
    wire_put_number(out, record->lacks_price);
    wire_put_number(out, record->is_estimated);
}

void audit_unpack(struct wire *in, struct audit_record *record)
{
    *record = (struct audit_record){0};
    record->time = (millis)wire_number(in, LATEST_TIME);
    record->duration = (millis)wire_number(in, LATEST_TIME);
    record->method = wire_bytes(in);
    record->host = wire_bytes(in);
    record->path = wire_bytes(in);
    record->credential = wire_bytes(in);
    record->minted_holder = wire_bytes(in);
    record->port = (uint16_t)wire_number(in, UINT16_MAX);
    record->status = (unsigned)wire_number(in, 999);
    record->code = (enum refusal_code)wire_number(in, REFUSAL_COUNT - 1);
    record->bytes_up = wire_number(in, UINT64_MAX);
    record->bytes_down = wire_number(in, UINT64_MAX);
    record->complete = wire_flag(in);
    record->scrubbed = wire_flag(in);
    record->model = wire_bytes(in);
    if (!record->model.len)
        return;
    record->input_tokens = wire_number(in, UINT64_MAX);
    record->output_tokens = wire_number(in, UINT64_MAX);
    record->cost = (money)wire_number(in, MOST_MONEY);
    record->lacks_price = wire_flag(in);
    record->is_estimated = wire_flag(in);
}

static void put_name(const char *name, struct buf *out)
{
    buf_add(out, BYTES(",\""));
    buf_add_text(out, name);
    buf_add(out, BYTES("\":"));
}

static void put_text(const char *name, struct bytes value, struct buf *out)
{
    put_name(name, out);
    json_quote(bytes_first(value, LONGEST_TEXT), out);
}

static void put_optional(const char *name, struct bytes value, struct buf *out)
{
    if (value.len) {
        put_text(name, value, out);
        return;
    }
    put_name(name, out);
    buf_add(out, BYTES("null"));
}

static void put_number(const char *name, uint64_t value, struct buf *out)
{
    put_name(name, out);
    buf_add_digits(out, 10, value);
}

static void put_flag(const char *name, bool value, struct buf *out)
{
    put_name(name, out);
    buf_add_text(out, value ? "true" : "false");
}

static void put_usage(const struct audit_record *record, struct buf *out)
{
    put_text("model", record->model, out);
    put_number("input_tokens", record->input_tokens, out);
    put_number("output_tokens", record->output_tokens, out);
    put_name("usd", out);
    buf_add_text(out, record->lacks_price ? "null" : money_exact(record->cost).text);
    put_flag("estimated", record->is_estimated, out);
}

void audit_format(const struct audit_record *record, const char *sandbox, struct buf *out)
{
    buf_add(out, BYTES("{\"time\":\""));
    clock_format(record->time, out);
    buf_add_byte(out, '"');
    put_text("sandbox", bytes_of(sandbox), out);
    put_text("method", record->method, out);
    put_text("host", record->host, out);
    put_number("port", record->port, out);
    put_text("path", record->path, out);
    put_number("status", record->status, out);
    put_text("decision", refusal_is_denial(record->code) ? BYTES("deny") : BYTES("allow"), out);
    put_optional("code", bytes_of(refusal_name(record->code)), out);
    put_optional("credential", record->credential, out);
    put_number("bytes_up", record->bytes_up, out);
    put_number("bytes_down", record->bytes_down, out);
    put_number("ms", (uint64_t)record->duration, out);
    put_flag("complete", record->complete, out);
    put_flag("scrubbed", record->scrubbed, out);
    if (record->model.len)
        put_usage(record, out);
    if (record->approval)
        put_text("approval", bytes_of(record->approval), out);
    if (record->address)
        put_text("address", bytes_of(record->address), out);
    if (record->note)
        put_text("note", bytes_of(record->note), out);
    buf_add(out, BYTES("}\n"));
}
