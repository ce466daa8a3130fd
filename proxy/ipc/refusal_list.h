/* What a sandbox has been refused, for the summary at the end of `run`: the first request of each
 * code, host and credential, as a list of words.
 *
 * A host that is not allowed is just its name. Any other note is "CODE HOST:PORT CREDENTIAL METHOD
 * PATH", with the last three percent-encoded. No note has a comma. */
#pragma once

#include "base/host.h"
#include "proxy/policy/audit.h"

void refusal_notes_add(struct words *notes, const struct audit_record *record);

struct refusal_note {
    enum refusal_code code;
    struct host host; /* its name is empty if the request had none */
    struct buf credential, method, path;
};

#define AUTO_REFUSAL_NOTE CLEANUP(refusal_note_free) struct refusal_note

MUST_CHECK bool refusal_note_parse(const char *text, struct refusal_note *out);
void refusal_note_free(struct refusal_note *note);
