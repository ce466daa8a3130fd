#include "cli/commands/commands.h"
#include "cli/copies/review.h"

static bool apply(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    AUTO_COPY *copy = review_choose(*strvec_items(&arguments->operands), error);
    return copy && review_apply(copy, flag_value(arguments, "--branch"), error);
}

const struct command apply_command = {
    "apply",
    "[NAME]",
    "Merge a copy's changes into the project",
    "hermes-egress apply --branch agent/fix-login",
    (const struct flag[]){
        {"--branch", NULL, "BRANCH", "make this branch instead, with the sandbox's commits"},
        {0},
    },
    .most_operands = 1,
    .run = apply,
};
