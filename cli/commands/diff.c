#include "cli/commands/commands.h"
#include "cli/copies/report.h"
#include "cli/copies/review.h"
#include "cli/output/terminal.h"

static bool diff(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    AUTO_CHANGES changes = {0};
    AUTO_COPY *copy = review_choose(*strvec_items(&arguments->operands), error);
    bool is_short = flag_given(arguments, "--stat");
    if (!copy || !changes_find(copy, &changes, error))
        return false;

    copy_unlock(copy); /* a pager may keep us for long */
    terminal_end_with_reader();
    if (!(is_short ? report_files(copy, &changes, SIZE_MAX, error)
                   : report_patch(copy, &changes, error)))
        return false;
    report_warnings(&changes, !is_short);
    return true;
}

const struct command diff_command = {
    "diff",
    "[NAME]",
    "Show what a sandbox changed in its copy of the project",
    "hermes-egress diff --stat",
    (const struct flag[]){
        {"--stat", .help = "one line for each file"},
        {0},
    },
    .most_operands = 1,
    .run = diff,
};
