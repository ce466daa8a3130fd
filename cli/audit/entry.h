/* Parses one line of the audit log, for the commands that read it. */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "base/money.h"

/* What is missing, or is of another type, is NULL, 0 or false. */
struct audit_entry {
    struct bytes line;
    millis time;
    const char *time_text, *sandbox, *method, *host, *path, *decision, *code, *credential;
    int64_t port, status, bytes_up, bytes_down, ms;
    bool complete, scrubbed;

    const char *model; /* NULL if nothing was metered */
    int64_t input_tokens, output_tokens;
    money cost; /* -1 for a model without a price */
    bool estimated;

    const char *approval; /* if it records the user's answer, and no exchange */
    const char *address, *note;
};

/* Owns the texts of the entry that it has parsed last. It starts zeroed. */
struct audit_parser {
    struct buf copy;
    cJSON *tree;
    char minute[sizeof "2030-01-31T14:00:00Z"]; /* of the latest entry, and what it stands for */
    millis minute_time;
};

/* False if the line is not a JSON object. */
MUST_CHECK bool audit_parse(struct audit_parser *parser, struct bytes line,
                            struct audit_entry *out);
void audit_parser_free(struct audit_parser *parser);
