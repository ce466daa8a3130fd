#include "proxy/ipc/refusal_list.h"

#include "base/encoding.h"

enum { MOST_HOSTS = 100, MOST_OF_ONE_CODE = 10, LONGEST_PART = 256 };

static void add_part(struct bytes part, struct buf *note)
{
    percent_encode(bytes_first(part, LONGEST_PART), "/", note);
    buf_add_byte(note, ' ');
}

static size_t count_starting(const struct strvec *notes, const char *start)
{
    size_t count = 0;
    for (size_t i = 0; i < notes->count; i++)
        count += bytes_starts(bytes_of(notes->items[i]), start);
    return count;
}

static size_t count_hosts(const struct strvec *notes)
{
    size_t count = 0;
    for (size_t i = 0; i < notes->count; i++)
        count += !strchr(notes->items[i], ' ');
    return count;
}

void refusal_list_add(struct strvec *notes, const struct audit_record *record)
{
    struct host host;
    if (record->code == REFUSAL_NONE)
        return;
    bool has_host = host_parse_name(record->host, &host);
    host.port = record->port;
    if (record->code == REFUSAL_HOST_NOT_ALLOWED) {
        if (has_host && count_hosts(notes) < MOST_HOSTS)
            strvec_add_once(notes, bytes_of(host_format_short(&host).text));
        return;
    }

    AUTO_BUF note = {0};
    buf_printf(&note, "%s ", refusal_name(record->code));
    if (count_starting(notes, buf_string(&note)) >= MOST_OF_ONE_CODE)
        return;
    buf_printf(&note, "%s ", has_host ? host_format(&host).text : "");
    add_part(record->credential, &note);
    if (count_starting(notes, buf_string(&note)))
        return;
    add_part(record->method, &note);
    add_part(record->path, &note);
    strvec_add(notes, buf_view(&note));
}

bool refusal_entry_parse(const char *text, struct refusal_entry *out)
{
    struct bytes rest = bytes_of(text), name = bytes_cut(&rest, ' ');
    out->code = REFUSAL_HOST_NOT_ALLOWED;
    if (rest.len == 0)
        return host_parse(name, &out->host);

    for (out->code = REFUSAL_NONE + 1; out->code < REFUSAL_COUNT; out->code++)
        if (bytes_is(name, refusal_name(out->code)))
            break;
    if (!host_parse(bytes_cut(&rest, ' '), &out->host))
        out->host = (struct host){0};
    percent_decode(bytes_cut(&rest, ' '), &out->credential);
    percent_decode(bytes_cut(&rest, ' '), &out->method);
    percent_decode(bytes_cut(&rest, ' '), &out->path);
    return out->code < REFUSAL_COUNT;
}

void refusal_entry_free(struct refusal_entry *note)
{
    buf_free(&note->credential);
    buf_free(&note->method);
    buf_free(&note->path);
}
