#include "proxy/http/h2_budget.h"

#include <nghttp2/nghttp2.h>

#define FRAME ((millis)1000)
#define FULL  (H2_BURST * FRAME)
enum { CHATTER_PER_SECOND = 100, EARNED_PER_FRAME = 4 };

void h2_budget_init(struct h2_budget *budget, bool is_server, size_t head_limit)
{
    *budget = (struct h2_budget){
        .resets.balance = FULL,
        .chatter.balance = FULL,
        .limits_resets = is_server, /* a server resets only the streams that we opened */
        .most_continuations = 16 + head_limit / (4 * KIB),
    };
}

static void deposit(struct h2_allowance *allowance, millis amount)
{
    allowance->balance = allowance->balance + amount < FULL ? allowance->balance + amount : FULL;
}

static bool spend(struct h2_allowance *allowance, millis per_second, millis now)
{
    deposit(allowance, (now - allowance->refilled) * per_second);
    allowance->refilled = now;
    allowance->balance -= FRAME;
    return allowance->balance >= 0;
}

bool h2_budget_admit_reset(struct h2_budget *budget, millis now)
{
    return !budget->limits_resets || spend(&budget->resets, H2_RESETS_PER_SECOND, now);
}

void h2_budget_earn(struct h2_budget *budget)
{
    deposit(&budget->chatter, EARNED_PER_FRAME * FRAME);
}

void h2_budget_note_sent(struct h2_budget *budget, size_t length)
{
    h2_budget_earn(budget);
    budget->updates_due += 2 * (1 + length / KIB); /* for the stream, and for the connection */
}

bool h2_budget_admit(struct h2_budget *budget, const struct h2_frame *frame, millis now)
{
    uint64_t type = frame->type;
    budget->continuations = type == NGHTTP2_CONTINUATION ? budget->continuations + 1 : 0;
    if (type == NGHTTP2_CONTINUATION)
        return budget->continuations <= budget->most_continuations;
    if (type == NGHTTP2_RST_STREAM && budget->limits_resets)
        return h2_budget_admit_reset(budget, now);

    /* Data is not useless even on a stream that we have reset: a window of it may be in flight. */
    if (type == NGHTTP2_DATA && frame->length && !(frame->flags & NGHTTP2_FLAG_PADDED))
        return true;
    if (type == NGHTTP2_WINDOW_UPDATE && budget->updates_due) {
        budget->updates_due--;
        return true;
    }
    return spend(&budget->chatter, CHATTER_PER_SECOND, now);
}
