#include <stdio.h>

#include "base/path_set.h"
#include "cli/commands/commands.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"
#include "cli/policy/project_file.h"
#include "cli/policy/settings.h"
#include "cli/policy/updates.h"
#include "state/folder.h"

/* What the text means is compared, so no comment, layout or escape in it can hide a setting. */
static bool list_settings(struct bytes text, struct path_set *out, struct error *error)
{
    AUTO_FLAT_SETTINGS settings = {0};
    if (!settings_read(&settings, text, PROJECT_FILE, error))
        return false;
    LIST_EACH (struct flat_setting, setting, &settings.all, node) {
        AUTO_STRING *line = string_format("%s: %s", setting->key, setting->value);
        path_set_add(out, bytes_of(line));
    }
    return true;
}

static size_t print_missing(const struct path_set *these, const struct path_set *others, char mark)
{
    size_t count = 0;
    for (strv line = strvec_items(&these->paths); *line; line++) {
        if (path_set_has(others, bytes_of(*line)))
            continue;
        printf("%s%c ", colour(mark == '+' ? GREEN : RED), mark);
        print_column(bytes_of(*line), 0, false);
        printf("%s\n", colour(PLAIN));
        count++;
    }
    return count;
}

static bool show_changes(const char *project, struct bytes trusted, struct bytes text,
                         struct error *error)
{
    AUTO_PATH_SET before = {0};
    AUTO_PATH_SET after = {0};
    if (!list_settings(trusted, &before, error) || !list_settings(text, &after, error))
        return false;

    print_column(bytes_of(project), 0, false);
    printf("/" PROJECT_FILE " %s:\n", !trusted.len ? "is not trusted yet"
                                      : text.len   ? "has changed since you trusted it"
                                                   : "is gone, or is empty");
    size_t removed = print_missing(&before, &after, '-');
    size_t added = print_missing(&after, &before, '+');
    if (added + removed)
        printf("%zu added, %zu removed.\n", added, removed);
    else
        puts("Only its comments, its layout or the order of its entries differ.");
    return true;
}

static bool confirm(const struct arguments *arguments, struct error *error)
{
    bool agrees = flag_given(arguments, "--yes");
    if (!agrees && !terminal_is_interactive())
        return fail(error, "there is no terminal to ask on; to trust this, add --yes");
    return agrees || (ask_yes_no("Trust it?", false, &agrees, error) &&
                      (agrees || fail(error, "nothing was changed")));
}

static bool save(const char *project, struct bytes text, struct error *error)
{
    AUTO_FD turn = state_prepare(error) ? state_await_turn(error) : -1;
    return turn >= 0 && project_trusted_write(project, text, error);
}

/* The file is read once, so that what is trusted is what was shown. */
static bool trust(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    AUTO_BUF trusted = {0};
    AUTO_BUF text = {0};
    AUTO_STRING *project = project_folder(*strvec_items(&arguments->operands), error);
    if (!project || !project_trusted_read(project, &trusted, error) ||
        !project_file_read(project, &text, error) ||
        !project_text_is_valid(project, buf_view(&text), error))
        return false;
    if (buf_len(&trusted) + buf_len(&text) == 0)
        return fail(error,
                    "%s has no " PROJECT_FILE "; write one with a line such as `allow: "
                    "[docs.acme.test]`, or name the project's folder",
                    project);

    bool is_new = !bytes_equal(buf_view(&trusted), buf_view(&text));
    if ((is_new && !(show_changes(project, buf_view(&trusted), buf_view(&text), error) &&
                     confirm(arguments, error) && save(project, buf_view(&text), error))) ||
        !project_update_sandboxes(project, error))
        return false;
    puts(is_new ? "Trusted. `allow` and `deny` are in force now, and the rest from each sandbox's "
                  "next start."
                : PROJECT_FILE " is trusted as it is.");
    return true;
}

const struct command trust_command = {
    "trust",
    "[DIR]",
    "Show what a project's " PROJECT_FILE " would change, and put it in force",
    "hermes-egress trust",
    (const struct flag[]){
        {"--yes", "-y", .help = "do not ask"},
        {0},
    },
    .most_operands = 1,
    .run = trust,
};
