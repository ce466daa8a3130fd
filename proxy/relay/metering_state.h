/* Shared by metering.c and metering_websocket.c. */
#pragma once

#include "proxy/http/request_decoder.h"
#include "proxy/http/websocket.h"
#include "proxy/meter/usage_filter.h"
#include "proxy/relay/metering.h"

/* A client's messages on a WebSocket. One response is open at a time, and the next message waits.
 */
struct held_messages {
    struct websocket_parser parser;
    struct buf unread;
    struct buf frames; /* of the present message, as they came */
    bool is_reading;
    struct model_name last_id; /* of the last response, and how many tokens that leaves behind */
    uint64_t last_context;
};

struct metering {
    struct exchange *exchange;
    struct billing billing;
    bool is_budgeted;
    struct task task;

    struct request_decoder decoder;
    struct request_reader request;
    size_t read;      /* of the buffered body */
    struct buf plain; /* that body decoded, where it may have to be rewritten */
    bool has_read_enough;

    struct cost worst;
    uint64_t earlier_context;
    bool has_reservation; /* under the id of the exchange's permit, which may still be waiting */
    millis sent;

    struct body_observer observer;
    struct usage_reader usage;
    unsigned status; /* the upstream's; 0 before it has one */
    bool hides_usage;
    struct usage_filter filter;

    struct side absent_client;
    struct held_messages messages;
    struct cost total;
};

/* Works out `worst` from the request that has been read. */
MUST_CHECK bool metering_find_worst_case(struct metering *metering, struct refusal *refusal);

/* Charges the present response, and makes ready for another. */
void metering_charge(struct metering *metering, bool is_billed, bool is_whole);

/* A message of the upstream's has ended. */
void metering_note_message(struct metering *metering);
