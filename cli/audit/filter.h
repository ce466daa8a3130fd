/* The flags by which `logs` and `stats` pick audit records. */
#pragma once

#include "base/host.h"
#include "cli/audit/reader.h"
#include "cli/common/command.h"

/* clang-format off */
#define AUDIT_FILTER_FLAGS                                                                         \
    {"--sandbox", NULL, "NAME", "only this sandbox or holder of tokens; may be repeated"},         \
    {"--host", NULL, "HOST", "only this host, or these, as *.acme.test"},                          \
    {"--since", NULL, "TIME", "from this long ago, as 15m, or from a date and time"},              \
    {"--until", NULL, "TIME", "up to then"},                                                       \
    {"--denied", .help = "only what the policy refused"}
/* clang-format on */

struct audit_filter {
    strv sandboxes;
    struct host host;    /* its name is empty for any */
    millis since, until; /* 0 for no bound */
    bool wants_denied;
};

/* As for --since. Leaves `out` alone if the flag is not given. */
MUST_CHECK bool flag_read_time(const struct arguments *arguments, const char *flag, millis *out,
                               struct error *error);

MUST_CHECK bool audit_filter_read(const struct arguments *arguments, struct audit_filter *out,
                                  struct error *error);
bool audit_filter_admits(const struct audit_filter *filter, const struct audit_entry *entry);

enum audit_outcome { AUDIT_SERVED, AUDIT_DENIED, AUDIT_FAILED };

/* It failed if the upstream could not be used, answered 5xx, or the response was cut. */
enum audit_outcome audit_outcome(const struct audit_entry *entry);
