/* The steps of `setup`: finding keys and settings, asking the user about them, and saving the
 * result. */
#pragma once

#include "base/list.h"
#include "cli/common/command.h"
#include "cli/setup/endpoint.h"
#include "config/edit.h"
#include "tokens/store/keyring.h"

/* A client that sees both bills the key. */
#define CLAUDE_KEY          "ANTHROPIC_API_KEY"
#define CLAUDE_SUBSCRIPTION "CLAUDE_CODE_OAUTH_TOKEN"

MUST_CHECK bool setup_run(const struct arguments *arguments, int *exit_code, struct error *error);

/* What `setup --yes` does, saying only what matters, on standard error. For `run`. */
MUST_CHECK bool setup_unasked(struct error *error);

MUST_CHECK bool setup_rotate_tokens(bool asks, const char *grace, struct error *error);

/* A key of the catalogue that the config does not have yet. */
struct candidate {
    struct node node;
    const struct provider *provider;
    char *name;
    struct secret *key;
    struct endpoint endpoint;
    char *project_file; /* the project's .env, if the key is only there */
    bool in_dotenv, in_bitwarden, is_chosen, is_to_be_saved;
};

struct findings {
    struct list candidates;
    struct strvec unprotected; /* a line for each other secret, with what can be done for it */
    struct strvec held_back; /* the same for a key of the catalogue whose settings are in the way */
};

/* Looks in Bitwarden first, if that is loaded. */
void findings_collect(const struct sources *sources, struct findings *out);
struct candidate *findings_add(struct findings *findings, const struct provider *provider,
                               const char *name, struct bytes key);
void findings_free(struct findings *findings);

void candidate_print(const struct candidate *candidate);

/* The provider's variables that no credential has or reads its key from. */
void list_unclaimed(const struct config *config, const struct provider *provider,
                    struct strvec *out);

/* The chosen one that has this variable, or NULL. */
struct candidate *findings_chosen(const struct findings *findings, const char *variable);

/* Whether keys are to come from Bitwarden. */
enum bitwarden_choice { BITWARDEN_AS_BEFORE, BITWARDEN_USED, BITWARDEN_DROPPED };

/* Loads Bitwarden's secrets if they are wished for, or in use already. */
MUST_CHECK bool setup_bitwarden_load(enum bitwarden_choice choice, bool is_first,
                                     struct sources *sources, struct error *error);

/* Moves the credentials that the config has to Bitwarden, or back, if that was wished. */
MUST_CHECK bool setup_bitwarden_edit(enum bitwarden_choice choice, const struct sources *sources,
                                     struct config_edit *edit, struct error *error);

/* What that did to one credential, in words to follow its name. */
const char *setup_bitwarden_outcome(enum bitwarden_choice choice, const struct sources *sources,
                                    const struct credential *credential);

/* The proxy that the host itself uses, as its environment names it. */
struct host_proxy {
    const char *variable; /* NULL if there is none to offer */
    struct host host;
    struct secret *login;
    struct strvec bypassed;
    bool is_chosen;
};

void host_proxy_find(const struct key_environment *env, const struct config *config,
                     struct host_proxy *out);
MUST_CHECK bool host_proxy_offer(struct host_proxy *proxy, struct error *error);
MUST_CHECK bool host_proxy_edit(const struct host_proxy *proxy, struct config_edit *edit,
                                struct error *error);
MUST_CHECK bool host_proxy_save_login(const struct host_proxy *proxy, struct error *error);
void host_proxy_print(const struct host_proxy *proxy);
void host_proxy_free(struct host_proxy *proxy);

/* What can be copied from Hermes' config.yaml, and is not in ours yet. */
struct imports {
    struct strvec settings; /* each key of `sandbox`, followed by its value in YAML */
    struct strvec hosts, denied_ranges;
    struct address_text listen;
    struct strvec left_out; /* a line for each setting that is not, with the reason */
    bool is_chosen;
};

void imports_find(const struct sources *sources, struct imports *out);
MUST_CHECK bool imports_offer(struct imports *imports, struct error *error);
MUST_CHECK bool imports_edit(const struct imports *imports, struct config_edit *edit,
                             struct error *error);
void imports_print(const struct imports *imports);
void imports_free(struct imports *imports);

enum reach { REACH_UNCHANGED, REACH_NOTHING = 1, REACH_READ_ONLY, REACH_OPEN };

/* The wizard's questions. None of them changes a file. */
MUST_CHECK bool wizard_choose_keys(struct findings *findings, struct error *error);
MUST_CHECK bool wizard_choose_claude(struct findings *findings, struct error *error);
MUST_CHECK bool wizard_enter_key(const struct sources *sources, struct findings *findings,
                                 struct error *error);
MUST_CHECK bool wizard_offer_saving(struct findings *findings, struct error *error);
MUST_CHECK bool wizard_choose_reach(enum reach *reach, struct error *error);
