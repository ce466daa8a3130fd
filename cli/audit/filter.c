#include "cli/audit/filter.h"

#include <time.h>

#include "config/values.h"

static bool read_local_time(const char *text, millis *out)
{
    for (strv format = STRV("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M",
                            "%Y-%m-%dT%H:%M", "%Y-%m-%d");
         *format; format++) {
        struct tm parts = {.tm_isdst = -1};
        const char *end = strptime(text, *format, &parts);
        if (end && !*end) {
            *out = SECONDS(mktime(&parts));
            return true;
        }
    }
    return false;
}

bool flag_read_time(const struct arguments *arguments, const char *flag, millis *out,
                    struct error *error)
{
    const char *text = flag_value(arguments, flag);
    if (!text || clock_parse(bytes_of(text), out) || read_local_time(text, out))
        return true;
    if (!value_duration(text, out, error))
        return fail_usage(error,
                          "%s takes how long ago, as 15m or 2h, or a time, as 2030-01-31 or "
                          "'2030-01-31 14:00'",
                          flag);
    *out = clock_wall() - *out;
    return true;
}

bool audit_filter_read(const struct arguments *arguments, struct audit_filter *out,
                       struct error *error)
{
    const char *host = flag_value(arguments, "--host");
    *out = (struct audit_filter){flag_values(arguments, "--sandbox"),
                                 .wants_denied = flag_given(arguments, "--denied")};
    if (host && !value_host_pattern(host, &out->host, error))
        return fail_in(error, "--host");
    return flag_read_time(arguments, "--since", &out->since, error) &&
           flag_read_time(arguments, "--until", &out->until, error);
}

bool audit_filter_admits(const struct audit_filter *filter, const struct audit_entry *entry)
{
    const char *host = entry->host;
    return (!*filter->sandboxes || strv_has(filter->sandboxes, bytes_of(entry->sandbox))) &&
           (!*filter->host.name || (host && host_name_matches(filter->host.name, host))) &&
           (!filter->host.port || entry->port == filter->host.port) &&
           (!filter->until || entry->time <= filter->until) &&
           (!filter->wants_denied || audit_outcome(entry) == AUDIT_DENIED);
}

enum audit_outcome audit_outcome(const struct audit_entry *entry)
{
    if (string_is(entry->decision, "deny"))
        return AUDIT_DENIED;
    return entry->code || entry->status >= 500 || !entry->complete ? AUDIT_FAILED : AUDIT_SERVED;
}
