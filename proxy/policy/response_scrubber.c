#include "proxy/policy/response_scrubber.h"

#include <stdlib.h>

/* A server may have folded a line in the middle of a key. Such a value is masked as a whole. */
static bool mask_folded(const struct secret_patterns *patterns, struct bytes value, char *masked)
{
    AUTO_BUF joined = {.care = BUF_WIPED};
    for (struct bytes rest = masked ? bytes_at(masked, value.len) : value; rest.len;)
        buf_add(&joined, bytes_cut(&rest, ' '));
    bool found = scrub_text(patterns, buf_view(&joined), NULL);
    if (found && masked)
        memset(masked, '*', value.len);
    return found;
}

/* With a NULL `copy`, only says whether there is a key. */
static bool mask_head(const struct secret_patterns *patterns, const struct head *head,
                      struct head *copy)
{
    bool found = scrub_text(patterns, head->reason, copy ? (char *)copy->reason.ptr : NULL);
    for (size_t i = 0; i < head->fields.count; i++) {
        const struct field *field = &head->fields.items[i];
        const struct field *twin = copy ? &copy->fields.items[i] : &(struct field){0};
        found |= scrub_text(patterns, field->name, (char *)twin->name.ptr);
        found |= scrub_text(patterns, field->value, (char *)twin->value.ptr);
        found |= field->was_folded && mask_folded(patterns, field->value, (char *)twin->value.ptr);
    }
    return found;
}

struct head *response_scrub_head(const struct secret_patterns *patterns, const struct head *head)
{
    if (!mask_head(patterns, head, NULL))
        return NULL;
    struct head *copy = head_copy(head);
    mask_head(patterns, head, copy);
    return copy;
}

static const char *observe_plain(struct response_scrubber *response, const struct body_piece *piece)
{
    struct scrubbed *out = response->out;
    out->data = scrub(&response->scrubber, piece->content, piece->ends_message, &out->space);
    return NULL;
}

static const char *observe(struct body_observer *observer, const struct body_piece *piece)
{
    struct response_scrubber *response = OWNER(observer, struct response_scrubber, observer);
    return response->ops->observe(response, piece);
}

void response_scrubber_init(struct response_scrubber *response, enum body_coding coding,
                            const struct secret_patterns *patterns)
{
    static const struct scrubbing_ops plain_scrubbing = {.observe = observe_plain};
    static const struct scrubbing_ops *const ops[] = {
        [CODING_NONE] = &plain_scrubbing,
        [CODING_DEFLATE] = &compressed_scrubbing,
        [CODING_GRPC] = &grpc_scrubbing,
        [CODING_WEBSOCKET] = &websocket_scrubbing,
    };
    *response = (struct response_scrubber){
        {.observe = observe}, ops[coding], .scrubber.patterns = patterns};
    if (response->ops->state_size)
        response->state = allocate(response->ops->state_size);
}

const char *response_scrubber_end_step(struct response_scrubber *response, const char *problem,
                                       bool is_last)
{
    return response->ops->end_step ? response->ops->end_step(response, problem, is_last) : problem;
}

void response_scrubber_free(struct response_scrubber *response)
{
    if (response->state)
        response->ops->free_state(response->state);
    free(response->state);
    scrubber_free(&response->scrubber);
}
