#include "cli/setup/setup.h"

#include <stdio.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/say.h"
#include "cli/common/command.h"
#include "cli/common/daemon.h"
#include "cli/output/terminal.h"
#include "cli/setup/project_dotenv.h"
#include "config/dotenv.h"
#include "config/values.h"
#include "proxy/loader/snapshot.h"
#include "state/daemon_lock.h"
#include "state/folder.h"
#include "tokens/store/store.h"

/* Everything is decided first, with no lock held and nothing written; then it is carried out. */
struct setup {
    struct variables shell;
    struct sources sources;
    enum bitwarden_choice bitwarden_choice;
    struct config *config; /* as it was */
    bool is_first;

    struct findings findings;
    struct host_proxy proxy;
    struct imports imports;
    enum reach reach;
    struct address_text listen; /* empty to leave it */
    bool made_authority;
};

static void setup_free(struct setup *setup)
{
    findings_free(&setup->findings);
    host_proxy_free(&setup->proxy);
    imports_free(&setup->imports);
    config_release(&setup->config);
    sources_free(&setup->sources);
    variables_free(&setup->shell);
}

#define AUTO_SETUP CLEANUP(setup_free) struct setup

static bool survey(struct setup *setup, struct error *error)
{
    variables_add_environment(&setup->shell, (strv)environ);
    setup->is_first = !file_exists(state_path(STATE_CONFIG));
    setup->config = setup->is_first ? config_parse(NO_BYTES, "", error) : config_load(error);
    if (!setup->config || !sources_open(&setup->sources, setup->config, &setup->shell, error) ||
        !setup_bitwarden_load(setup->bitwarden_choice, setup->is_first, &setup->sources, error))
        return false;
    findings_collect(&setup->sources, &setup->findings);
    host_proxy_find(&setup->sources.env, setup->config, &setup->proxy);
    imports_find(&setup->sources, &setup->imports);
    return true;
}

static bool choose_named(struct setup *setup, const char *name, struct error *error)
{
    const struct provider *provider = catalogue_find(bytes_of(name));
    if (config_credential(setup->config, bytes_of(name)))
        return true;
    if (!provider)
        return fail_usage(error,
                          "%s is not in the catalogue; add it with `hermes-egress protect "
                          "NAME HOST`",
                          value_shown(name));

    LIST_EACH (struct candidate, candidate, &setup->findings.candidates, node)
        if (candidate->provider == provider)
            return candidate->is_chosen = true;
    for (strv line = strvec_items(&setup->findings.held_back); *line; line++) {
        struct bytes rest = bytes_of(*line);
        if (catalogue_find(bytes_cut(&rest, ':')) == provider)
            return fail(error, "%s", *line);
    }
    return fail(error, "no usable %s was found in %s or in this shell; add it to that file", name,
                state_path(HERMES_DOTENV));
}

static bool choose_only(struct setup *setup, strv only, struct error *error)
{
    LIST_EACH (struct candidate, candidate, &setup->findings.candidates, node)
        candidate->is_chosen = false;
    for (; *only; only++)
        if (!choose_named(setup, *only, error))
            return false;
    return true;
}

static bool interview(struct setup *setup, bool chooses_keys, struct error *error)
{
    struct findings *findings = &setup->findings;
    if (chooses_keys && findings->candidates.count &&
        !(wizard_choose_keys(findings, error) && wizard_choose_claude(findings, error)))
        return false;
    if (!findings->candidates.count && !findings->held_back.count &&
        !setup->config->credentials.count && !wizard_enter_key(&setup->sources, findings, error))
        return false;
    if (!wizard_offer_saving(findings, error) ||
        (setup->is_first && !wizard_choose_reach(&setup->reach, error)) ||
        !host_proxy_offer(&setup->proxy, error) || !imports_offer(&setup->imports, error))
        return false;
    putchar('\n');
    return true;
}

static bool add_candidate(const struct candidate *candidate, struct config_edit *edit,
                          struct error *error)
{
    bool is_optional =
        !candidate->in_dotenv && !candidate->in_bitwarden && !candidate->is_to_be_saved;
    return config_edit_add_credential(edit, candidate->name, NULL, is_optional, error) &&
           endpoint_bind(&candidate->endpoint, candidate->name, edit, error) &&
           (!candidate->project_file ||
            project_dotenv_bind(candidate->project_file, candidate->name, edit, error)) &&
           (!candidate->in_bitwarden ||
            yaml_edit_set(&edit->doc, STRV("credentials", candidate->name, "source"), "bitwarden",
                          error));
}

static bool edit_config(const struct setup *setup, struct config_edit *edit, struct error *error)
{
    if (!imports_edit(&setup->imports, edit, error) ||
        !setup_bitwarden_edit(setup->bitwarden_choice, &setup->sources, edit, error))
        return false;

    AUTO_BUF listen = {0};
    yaml_write_scalar(bytes_of(setup->listen.text), &listen);
    if (*setup->listen.text &&
        !yaml_edit_set(&edit->doc, STRV("listen"), buf_string(&listen), error))
        return false;

    LIST_EACH (struct candidate, candidate, &setup->findings.candidates, node)
        if (candidate->is_chosen && !config_credential(edit->before, bytes_of(candidate->name)) &&
            !add_candidate(candidate, edit, error))
            return false;

    if (!host_proxy_edit(&setup->proxy, edit, error))
        return false;
    return setup->reach <= REACH_NOTHING ||
           config_edit_add_allowance(edit, &(struct host){.name = "*"},
                                     setup->reach == REACH_READ_ONLY, error);
}

static bool save_keys(const struct setup *setup, struct error *error)
{
    LIST_EACH (struct candidate, candidate, &setup->findings.candidates, node)
        if (candidate->is_to_be_saved &&
            !dotenv_save_secret(state_path(HERMES_DOTENV), candidate->name, candidate->key, error))
            return false;
    return host_proxy_save_login(&setup->proxy, error);
}

static bool make_trust(struct setup *setup, const struct roots *roots, struct error *error)
{
    struct authority *authority =
        authority_ensure(buf_view(&roots->pem), &setup->made_authority, error)
            ? authority_load(error)
            : NULL;
    bool made = authority && authority_write_bundle(authority, buf_view(&roots->pem), error);
    authority_free(authority);
    return made;
}

static bool mint_tokens(const struct setup *setup, const struct config *config,
                        struct token_store *store, struct error *error)
{
    AUTO_KEYRING keyring = {0};
    if (!keyring_load(&keyring, config, &setup->shell, error))
        return false;
    token_store_reconcile(store, config, &keyring);
    return token_store_save(store, error);
}

/* Whatever can be wrong is read before anything is written, and the config is written last. */
static bool carry_out(struct setup *setup, struct error *error)
{
    AUTO_EDIT edit = NO_EDIT;
    CLEANUP(roots_free) struct roots roots = {0};
    if (!config_edit_begin(&edit, error) || !edit_config(setup, &edit, error))
        return false;

    AUTO_CONFIG *config = config_edit_result(&edit, error);
    AUTO_TOKEN_STORE *store = config ? token_store_load(error) : NULL;
    if (!store || !roots_load(&roots, config, error) || !make_trust(setup, &roots, error) ||
        !save_keys(setup, error))
        return false;

    /* A running daemon mints the new tokens itself, if it accepts the config. */
    return (daemon_lock_holder() || mint_tokens(setup, config, store, error)) &&
           daemon_apply(&edit, error);
}

static void print_indented(strv lines)
{
    for (; *lines; lines++)
        printf("  %s\n", *lines);
}

static void print_kept(const struct setup *setup, const struct credential *credential)
{
    AUTO_ENDPOINT endpoint = {0};
    struct error finding;
    printf("Still protected: %s%s\n", credential->name,
           setup_bitwarden_outcome(setup->bitwarden_choice, &setup->sources, credential));
    endpoint_find_for(&setup->sources, credential, &endpoint);
    if (endpoint_compare(&endpoint, credential, &finding) != BINDING_SOUND)
        printf("  Note: %s.\n", finding.text);
}

static void print_credentials(const struct setup *setup)
{
    size_t count = setup->config->credentials.count;
    for (size_t i = 0; i < count; i++)
        print_kept(setup, &setup->config->credentials.items[i]);

    LIST_EACH (struct candidate, candidate, &setup->findings.candidates, node)
        if (candidate->is_chosen) {
            AUTO_STRVEC notes = {0};
            endpoint_describe(&candidate->endpoint, setup->config, candidate->name, &notes);
            fputs("Protected: ", stdout);
            candidate_print(candidate);
            print_indented(strvec_items(&notes));
            count++;
        }
    if (count == 0)
        printf("No key is protected yet. Add one, such as OPENROUTER_API_KEY, to %s and run "
               "`hermes-egress setup` again.\n",
               state_path(HERMES_DOTENV));
}

static void print_left_out(const struct findings *findings)
{
    AUTO_STRVEC lines = {0};
    LIST_EACH (struct candidate, candidate, &findings->candidates, node)
        if (!candidate->is_chosen)
            strvec_printf(&lines, "%s: hermes-egress protect %s", candidate->name, candidate->name);
    strvec_add_all(&lines, strvec_items(&findings->held_back));
    strvec_add_all(&lines, strvec_items(&findings->unprotected));

    if (lines.count)
        puts("\nNot protected, so kept out of sandboxes:");
    print_indented(strvec_items(&lines));
}

static bool grants(const struct setup *setup, const char *variable)
{
    return findings_chosen(&setup->findings, variable) ||
           config_credential(setup->config, bytes_of(variable));
}

static void print_summary(const struct setup *setup, bool will_start)
{
    print_credentials(setup);
    if (grants(setup, CLAUDE_KEY) && grants(setup, CLAUDE_SUBSCRIPTION))
        puts("With both, Claude's clients bill the API key. To use the subscription, run with "
             "`--only " CLAUDE_SUBSCRIPTION "`.");
    print_left_out(&setup->findings);
    host_proxy_print(&setup->proxy);
    imports_print(&setup->imports);
    printf("\nConfig: %s\nCA:     %s%s\n", state_path(STATE_CONFIG),
           state_path(STATE_CA_CERTIFICATE),
           setup->made_authority ? " (new; only sandboxes trust it)" : "");
    printf("\nNext:\n%s  hermes-egress run -- sh\n",
           will_start || daemon_lock_holder() ? "" : "  hermes-egress start\n");
}

bool setup_unasked(struct error *error)
{
    AUTO_SETUP setup = {0};
    if (!survey(&setup, error) || !carry_out(&setup, error))
        return false;
    say("set up %s with your model providers' keys; `hermes-egress setup` adds others",
        state_path(STATE_CONFIG));

    AUTO_STRVEC notes = {0};
    LIST_EACH (struct candidate, candidate, &setup.findings.candidates, node)
        if (candidate->is_chosen && candidate->endpoint.hosts.count)
            endpoint_describe(&candidate->endpoint, setup.config, candidate->name, &notes);
    LIST_EACH (struct candidate, candidate, &setup.findings.candidates, node)
        if (candidate->is_chosen && candidate->project_file)
            strvec_printf(&notes, "%s comes from %s", candidate->name, candidate->project_file);
    for (strv line = strvec_items(&setup.findings.held_back); *line; line++)
        strvec_printf(&notes, "left out %s", *line);
    say_each(strvec_items(&notes));
    return true;
}

static bool read_listen_flags(const struct arguments *arguments, struct address_text *out,
                              struct error *error)
{
    const char *listen = flag_value(arguments, "--listen");
    const char *port = flag_value(arguments, "--tunnel-port");
    struct address address;
    size_t number;

    if (listen && port)
        return fail_usage(error, "--listen and --tunnel-port say the same thing; give one of them");
    if (!listen && !port)
        return true;
    if ((port && !value_number(port, 1, 65535, &number, error)) ||
        !value_listen_address(listen ? listen : port, &address, error))
        return fail_in(error, "%s", listen ? "--listen" : "--tunnel-port");
    *out = address_format(&address);
    return true;
}

static bool read_bitwarden_flags(const struct arguments *arguments, enum bitwarden_choice *out,
                                 struct error *error)
{
    bool uses = flag_given(arguments, "--from-bitwarden"),
         drops = flag_given(arguments, "--no-bitwarden");
    *out = uses ? BITWARDEN_USED : drops ? BITWARDEN_DROPPED : BITWARDEN_AS_BEFORE;
    return !(uses && drops) ||
           fail_usage(error, "give --from-bitwarden or --no-bitwarden, not both");
}

/* As a child, so that the daemon inherits neither our arguments nor the keys that we have read. */
static bool restart_daemon(bool is_saved, struct error *error)
{
    AUTO_BUF said = {0};
    if (!capture_own_command(STRV("hermes-egress", "restart"), &said, error))
        return fail_in(error, "%sthe restart failed", is_saved ? "the setup is saved, but " : "");
    printf("\n%s", buf_string(&said));
    return true;
}

bool setup_run(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    bool asks = terminal_is_interactive() && !flag_given(arguments, "--yes");
    bool restarts = flag_given(arguments, "--restart");
    AUTO_SETUP setup = {.imports.is_chosen = flag_given(arguments, "--from-hermes")};
    AUTO_STRVEC only = {0};
    flag_items(arguments, "--only", &only);
    if (!read_listen_flags(arguments, &setup.listen, error) ||
        !read_bitwarden_flags(arguments, &setup.bitwarden_choice, error))
        return false;
    if (restarts && flag_given(arguments, "--no-restart"))
        return fail_usage(error, "give --restart or --no-restart, not both");

    if (flag_given(arguments, "--rotate-tokens"))
        return only.count || *setup.listen.text || setup.bitwarden_choice
                   ? fail_usage(error, "--rotate-tokens replaces every token and changes nothing "
                                       "else; give the other flags in a run of their own")
                   : setup_rotate_tokens(asks, flag_value(arguments, "--grace"), error) &&
                         (!restarts || restart_daemon(true, error));
    if (flag_given(arguments, "--grace"))
        return fail_usage(error, "--grace goes with --rotate-tokens");

    /* A daemon of an earlier release would reject what only this one knows. */
    if (restarts && daemon_is_outdated() && !restart_daemon(false, error))
        return false;
    if (!survey(&setup, error) ||
        (only.count && !choose_only(&setup, strvec_items(&only), error)) ||
        (asks && !interview(&setup, !only.count, error)) || !carry_out(&setup, error))
        return false;
    print_summary(&setup, restarts);
    fflush(stdout);
    return !restarts || restart_daemon(true, error);
}
