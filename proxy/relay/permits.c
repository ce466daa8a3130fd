#include "proxy/relay/permits.h"

#include "proxy/relay/relay.h"

static struct list waiting;
static uint64_t last_id;

bool permit_request(struct permit *permit, const struct policy *policy,
                    const struct verdict *verdict)
{
    bool is_needed = false;
    for (size_t i = 0; i < verdict->token_count; i++)
        is_needed |=
            policy_grant(policy, verdict->token_entries[i]->credential)->credential->rate.count > 0;
    if (!is_needed)
        return false;

    permit->id = ++last_id;
    permit->token_count = verdict->token_count;
    list_append(&waiting, &permit->node);
    relay.hooks->want_permit(permit->id, verdict);
    return true;
}

void permit_cancel(struct permit *permit)
{
    list_remove(&permit->node);
}

/* The oldest comes first, and is nearly always the one. */
static struct permit *find_waiting(uint64_t id)
{
    LIST_EACH (struct permit, permit, &waiting, node)
        if (permit->id >= id)
            return permit->id == id ? permit : NULL;
    return NULL;
}

void permit_answer(uint64_t id, millis wait, size_t index)
{
    struct permit *permit = find_waiting(id);
    if (!permit)
        return;
    permit_cancel(permit);
    permit->answered(permit, wait, index < permit->token_count ? index : 0);
}
