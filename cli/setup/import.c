/* `setup` offers to copy Hermes' `terminal:` and `proxy:` settings. */
#include <stdio.h>

#include "cli/output/terminal.h"
#include "cli/setup/setup.h"
#include "config/values.h"
#include "state/folder.h"

static bool has_any(const struct imports *imports)
{
    return imports->settings.count || imports->hosts.count || imports->denied_ranges.count ||
           *imports->listen.text;
}

bool imports_offer(struct imports *imports, struct error *error)
{
    if (!has_any(imports) || imports->is_chosen)
        return true;

    printf("\n%s has settings for sandboxes:\n", state_path(HERMES_CONFIG));
    for (names setting = words_list(&imports->settings); *setting; setting += 2)
        printf("  %s: %s\n", setting[0], setting[1]);
    for (names host = words_list(&imports->hosts); *host; host++)
        printf("  allow %s\n", *host);
    for (names range = words_list(&imports->denied_ranges); *range; range++)
        printf("  deny %s\n", *range);
    if (*imports->listen.text)
        printf("  listen: %s\n", imports->listen.text);
    return ask_yes_no("Copy them?", true, &imports->is_chosen, error);
}

bool imports_edit(const struct imports *imports, struct config_edit *edit, struct error *error)
{
    if (!imports->is_chosen)
        return true;
    if (*imports->listen.text &&
        !yaml_edit_set(&edit->doc, NAMES("listen"), imports->listen.text, error))
        return false;
    for (names setting = words_list(&imports->settings); *setting; setting += 2)
        if (!yaml_edit_set(&edit->doc, NAMES("sandbox", setting[0]), setting[1], error))
            return false;

    struct host host;
    for (names text = words_list(&imports->hosts); *text; text++)
        if (!value_host_pattern(*text, &host, error) ||
            !config_edit_add_allowance(edit, &host, false, error))
            return false;
    return yaml_edit_append_all(&edit->doc, NAMES("upstream", "deny_cidrs"),
                                words_list(&imports->denied_ranges), error);
}

void imports_print(const struct imports *imports)
{
    if (has_any(imports))
        printf(imports->is_chosen ? "\nCopied the settings for sandboxes from %s.\n"
                                  : "\n%s has settings for sandboxes; `hermes-egress setup "
                                    "--from-hermes` copies them.\n",
               state_path(HERMES_CONFIG));
    else if (imports->is_chosen)
        printf("\nThere is nothing new to copy from %s.\n", state_path(HERMES_CONFIG));
    for (names line = words_list(&imports->left_out); imports->is_chosen && *line; line++)
        printf("  %s\n", *line);
}

void imports_free(struct imports *imports)
{
    words_free(&imports->settings);
    words_free(&imports->hosts);
    words_free(&imports->denied_ranges);
    words_free(&imports->left_out);
}
