/* What a sandbox has been refused, for the summary at the end of `run`: the first request of each
 * code, host and credential, as a list of strings.
 *
 * A host that is not allowed is just its name. Any other entry is "CODE HOST:PORT CREDENTIAL METHOD
 * PATH", with the last three percent-encoded. No entry has a comma. */
#pragma once

#include "base/host.h"
#include "proxy/policy/audit.h"

void refusal_list_add(struct strvec *entries, const struct audit_record *record);

struct refusal_entry {
    enum refusal_code code;
    struct host host; /* its name is empty if the request had none */
    struct buf credential, method, path;
};

#define AUTO_REFUSAL_ENTRY CLEANUP(refusal_entry_free) struct refusal_entry

MUST_CHECK bool refusal_entry_parse(const char *text, struct refusal_entry *out);
void refusal_entry_free(struct refusal_entry *entry);
