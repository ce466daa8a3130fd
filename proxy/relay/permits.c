#include "proxy/relay/permits.h"

#include "proxy/relay/relay.h"

static struct list waiting;
static uint64_t asked, answered;

bool permit_request(struct permit *permit, const struct policy *policy,
                    const struct verdict *verdict)
{
    bool is_needed = false;
    for (size_t i = 0; i < verdict->token_count; i++)
        is_needed |=
            policy_grant(policy, verdict->token_entries[i]->credential)->credential->rate.count > 0;
    if (!is_needed)
        return false;

    permit->number = ++asked;
    permit->token_count = verdict->token_count;
    list_append(&waiting, &permit->node);
    relay.hooks->want_permit(verdict);
    return true;
}

void permit_cancel(struct permit *permit)
{
    list_remove(&permit->node);
}

void permit_answer(millis wait, size_t index)
{
    struct permit *permit = LIST_ITEM(waiting.first, struct permit, node);
    answered++;
    if (!permit || permit->number != answered)
        return;
    permit_cancel(permit);
    permit->answered(permit, wait, index < permit->token_count ? index : 0);
}
