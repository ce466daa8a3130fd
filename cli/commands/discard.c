#include "cli/commands/commands.h"
#include "cli/copies/review.h"

static bool discard(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    AUTO_COPY *copy = review_choose(*strvec_items(&arguments->operands), error);
    return copy && review_discard(copy, error);
}

const struct command discard_command = {
    "discard",          "[NAME]",       "Delete a copy, with its changes", "hermes-egress discard",
    .most_operands = 1, .run = discard,
};
