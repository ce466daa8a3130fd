/* Reads what a provider reports of one response's usage, from JSON or from server-sent events. It
 * goes by each value's path, so no text of the model's can pass for usage. It keeps none of it. */
#pragma once

#include "proxy/http/event_stream.h"
#include "proxy/http/json_stream.h"
#include "proxy/meter/routes.h"

enum { MOST_EXTRA_USAGES = 3, USAGE_FIELD_COUNT = UNIT_COUNT + 4 };

/* The counts as the provider names them. */
struct usage_fields {
    struct model_name model;
    uint64_t counts[USAGE_FIELD_COUNT];
};

struct usage_report {
    struct usage_fields main;
    struct usage_fields extras[MOST_EXTRA_USAGES]; /* work that the totals leave out */
    size_t extra_count;
    struct model_name id;
    char tier[LONGEST_TIER + 1];
    bool is_regional; /* at a tenth more */

    money cost, providers_cost; /* as reported; the second is billed apart if `is_own_key` */
    bool has_cost, is_own_key;

    uint64_t generated;  /* bytes of the answer so far */
    uint64_t tool_calls; /* that the provider has begun to run itself */
    bool has_begun, has_input;
    bool is_final;              /* the counts will not change */
    bool has_ended, has_failed; /* a Responses stream says so itself */
};

struct usage_reader {
    struct json_stream json;
    struct event_stream events;
    enum dialect dialect;
    enum { FORM_UNKNOWN, FORM_JSON, FORM_EVENTS } form;
    struct usage_report report;

    /* Of the present document, and of the present item of a list in it. */
    struct {
        bool has_usage, has_choice, concludes, fails, begins_item, is_tool_call;
    } document;
    struct usage_fields item;
    bool item_counts;
};

/* It starts zeroed, or has been used before. */
void usage_reader_begin(struct usage_reader *reader, enum dialect dialect);
void usage_reader_feed(struct usage_reader *reader, struct bytes data);

/* The end of the body, or of a message on a WebSocket. */
void usage_reader_end_message(struct usage_reader *reader);
void usage_reader_free(struct usage_reader *reader);

void usage_count_units(enum dialect dialect, const struct usage_fields *fields,
                       uint64_t out[UNIT_COUNT]);

/* Whether a whole event of a Chat stream has usage and no choices. */
bool usage_is_all_of(struct bytes event);
