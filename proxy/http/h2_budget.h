/* A budget for the HTTP/2 frames that make work without carrying a message. */
#pragma once

#include "base/clock.h"
#include "proxy/http/h2_frames.h"

struct h2_allowance {
    millis balance; /* in thousandths of a frame */
    millis refilled;
};

struct h2_budget {
    struct h2_allowance resets, chatter;
    bool limits_resets;
    size_t most_continuations, continuations;
    uint64_t updates_due; /* the WINDOW_UPDATEs that what we sent may yet be answered with */
};

enum { H2_BURST = 1000, H2_RESETS_PER_SECOND = 33 };

void h2_budget_init(struct h2_budget *budget, bool is_server, size_t head_limit);

/* False once the peer has overspent. */
MUST_CHECK bool h2_budget_admit(struct h2_budget *budget, const struct h2_frame *frame, millis now);

/* A stream that we had to reset costs what one that the peer resets does. */
MUST_CHECK bool h2_budget_admit_reset(struct h2_budget *budget, millis now);

/* Part of a message has moved, which earns some pings and the like. */
void h2_budget_earn(struct h2_budget *budget);

/* As that; and the peer may return the credit in small steps, however late. */
void h2_budget_note_sent(struct h2_budget *budget, size_t length);
