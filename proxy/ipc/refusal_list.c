#include "proxy/ipc/refusal_list.h"

#include "base/encoding.h"

enum { MOST_HOSTS = 100, MOST_OF_ONE_CODE = 10, LONGEST_PART = 256 };

static void add_part(struct bytes part, struct buf *entry)
{
    percent_encode(bytes_first(part, LONGEST_PART), "/", entry);
    buf_add_byte(entry, ' ');
}

static size_t count_starting(const struct strvec *entries, const char *start)
{
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++)
        count += bytes_starts(bytes_of(entries->items[i]), start);
    return count;
}

static size_t count_hosts(const struct strvec *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++)
        count += !strchr(entries->items[i], ' ');
    return count;
}

void refusal_list_add(struct strvec *entries, const struct audit_record *record)
{
    struct host host;
    if (record->code == REFUSAL_NONE)
        return;
    bool has_host = host_parse_name(record->host, &host);
    host.port = record->port;
    if (record->code == REFUSAL_HOST_NOT_ALLOWED) {
        if (has_host && count_hosts(entries) < MOST_HOSTS)
            strvec_add_once(entries, bytes_of(host_format_short(&host).text));
        return;
    }

    AUTO_BUF entry = {0};
    buf_printf(&entry, "%s ", refusal_name(record->code));
    if (count_starting(entries, buf_string(&entry)) >= MOST_OF_ONE_CODE)
        return;
    buf_printf(&entry, "%s ", has_host ? host_format(&host).text : "");
    add_part(record->credential, &entry);
    if (count_starting(entries, buf_string(&entry)))
        return;
    add_part(record->method, &entry);
    add_part(record->path, &entry);
    strvec_add(entries, buf_view(&entry));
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

void refusal_entry_free(struct refusal_entry *entry)
{
    buf_free(&entry->credential);
    buf_free(&entry->method);
    buf_free(&entry->path);
}
