#include "proxy/relay/permits.h"

#include "proxy/relay/relay.h"

static struct list waiting;
static uint64_t last_id;

bool verdict_has_rate(const struct verdict *verdict, const struct policy *policy)
{
    for (size_t i = 0; i < verdict->token_count; i++)
        if (policy_grant(policy, verdict->token_entries[i]->credential)->credential->rate.count)
            return true;
    return false;
}

void permit_await(struct permit *permit)
{
    permit->id = ++last_id;
    list_append(&waiting, &permit->node);
}

void permit_ask(struct permit *permit, const struct permit_request *request)
{
    permit_await(permit);
    relay.hooks->want_permit(permit->id, request);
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

void permit_answer(uint64_t id, const struct refusal *refusal)
{
    struct permit *permit = find_waiting(id);
    if (!permit)
        return;
    permit_cancel(permit);
    permit->answered(permit, refusal);
}
