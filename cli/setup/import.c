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
    for (strv setting = strvec_items(&imports->settings); *setting; setting += 2)
        printf("  %s: %s\n", setting[0], setting[1]);
    for (strv host = strvec_items(&imports->hosts); *host; host++)
        printf("  allow %s\n", *host);
    for (strv range = strvec_items(&imports->denied_ranges); *range; range++)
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
        !yaml_edit_set(&edit->doc, STRV("listen"), imports->listen.text, error))
        return false;
    for (strv setting = strvec_items(&imports->settings); *setting; setting += 2)
        if (!yaml_edit_set(&edit->doc, STRV("sandbox", setting[0]), setting[1], error))
            return false;

    struct host host;
    for (strv text = strvec_items(&imports->hosts); *text; text++)
        if (!value_host_pattern(*text, &host, error) ||
            !config_edit_add_allowance(edit, &host, false, error))
            return false;
    return yaml_edit_append_all(&edit->doc, STRV("upstream", "deny_cidrs"),
                                strvec_items(&imports->denied_ranges), error);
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
    for (strv line = strvec_items(&imports->left_out); imports->is_chosen && *line; line++)
        printf("  %s\n", *line);
}

void imports_free(struct imports *imports)
{
    strvec_free(&imports->settings);
    strvec_free(&imports->hosts);
    strvec_free(&imports->denied_ranges);
    strvec_free(&imports->left_out);
}
