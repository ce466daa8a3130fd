#include "cli/agents/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"
#include "cli/agents/keys.h"
#include "cli/agents/push.h"
#include "cli/launcher/launch.h"
#include "cli/launcher/project.h"
#include "cli/policy/project_file.h"
#include "cli/setup/first_run.h"
#include "sandbox-glue/agents/bring.h"
#include "sandbox-glue/agents/edits.h"
#include "sandbox-glue/agents/program.h"
#include "sandbox-glue/agents/toolchains.h"
#include "sandbox-glue/backends/docker.h"
#include "sandbox-glue/copy/create.h"
#include "sandbox-glue/workspace/host_system.h"
#include "state/sandbox_folder.h"
#include "tokens/store/lasting.h"

#define HOME_IN_IMAGE "/home/agent"

enum { KEY_TAIL = 20, MOST_AT_ONCE = 100 };

struct agent {
    struct launch launch;
    struct arguments arguments; /* the user's, and those that the preset amounts to */
    struct config *config;
    struct preset preset;
    char *program; /* on the host; NULL if it is the image's */
    char *project, *subfolder, *home;
    struct strvec keys, command, variables;
    struct strvec values; /* for preset_expand() */
    struct push push;
    int name_lock;
};

static void agent_free(struct agent *agent)
{
    arguments_free(&agent->arguments);
    config_release(&agent->config);
    free(agent->launch.name);
    free(agent->program);
    free(agent->project);
    free(agent->subfolder);
    free(agent->home);
    strvec_free(&agent->keys);
    strvec_free(&agent->command);
    strvec_free(&agent->variables);
    strvec_free(&agent->values);
    push_free(&agent->push);
    release_fd(&agent->name_lock);
}

static bool choose_project(struct agent *agent, struct error *error)
{
    struct arguments *arguments = &agent->arguments;
    const char *named =
        flag_value(arguments, flag_given(arguments, "--copy") ? "--copy" : "--workspace");
    if (!(agent->project = project_folder(named, error)))
        return false;

    AUTO_STRING *here = named ? NULL : realpath(".", NULL);
    agent->subfolder = string_format("./%s", here ? path_beneath(here, agent->project) : "");
    if (!named)
        arguments_add(arguments, "--copy", agent->project);
    return (flag_given(arguments, "--workspace") ||
            copy_judge_project(agent->project, agent->config, error)) &&
           project_add_trusted(agent->project, agent->config, NULL, error);
}

/* The project's image need not have the agent, which is then brought from this machine. */
static bool choose_program(struct agent *agent, struct error *error)
{
    const char *named = flag_value(&agent->arguments, "--backend");
    struct plan plan = {agent->config, .backend = named ? named : agent->config->sandbox.backend};
    if (plan.backend && !(plan.kind = backend_choose(&plan, error)))
        return false;
    return flag_given(&agent->arguments, "--image") || (plan.kind && plan_is_remote(&plan)) ||
           (agent->program = program_find(&agent->preset, error)) || agent->config->project.image;
}

/* A sandbox is claimed only once its copy is made, which takes a while. So the name is locked too.
 * A failure to lock shows later, when the home is made. */
static bool reserve_name(struct agent *agent, const char *name)
{
    AUTO_STRING *folder = named_data_path(name, NULL);
    struct error shows_later;
    if (sandbox_folder_is_claimed(name))
        return false;
    release_fd(&agent->name_lock);
    if (folder_make(folder, 0755, &shows_later))
        agent->name_lock = open(folder, O_RDONLY | O_CLOEXEC);
    return flock(agent->name_lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* Each further one that runs in a project at the same time has a home and a copy of its own. */
static char *choose_name(struct agent *agent)
{
    unsigned char digest[crypto_generichash_BYTES_MIN];
    AUTO_BUF suffix = {0};
    crypto_generichash(digest, sizeof digest, (const unsigned char *)agent->project,
                       strlen(agent->project), NULL, 0);
    hex_encode(bytes_at(digest, 3), &suffix);
    AUTO_STRING *first =
        launch_make_name(agent->preset.settings.name, agent->project, buf_string(&suffix));
    char *name = string_copy(first);
    for (int n = 2; n < MOST_AT_ONCE && !reserve_name(agent, name); n++) {
        free(name);
        name = string_format("%s-%d", first, n);
    }
    return name;
}

/* On bubblewrap the user's own tools work. */
static void choose_backend(struct agent *agent)
{
    AUTO_STRING *bwrap = process_find("bwrap");
    if (bwrap && !agent->config->sandbox.backend && !agent->config->project.image &&
        !flag_given(&agent->arguments, "--backend") && !flag_given(&agent->arguments, "--image"))
        arguments_add(&agent->arguments, "--backend", bwrap_backend.name);
}

static void add_each(struct agent *agent, const char *flag, strv values)
{
    for (; values && *values; values++)
        arguments_add(&agent->arguments, flag, *values);
}

/* A protected variable that the user passes on is one that the agent is to have. */
static bool choose_grants(struct agent *agent, struct error *error)
{
    const struct preset *preset = &agent->preset;
    bool has_own_login = flag_given(&agent->arguments, "--own-login");
    if (has_own_login && !preset->login_hosts && !flag_given(&agent->arguments, "--allow"))
        return fail_usage(error,
                          "the hosts that %s signs in at are not known; name them with --allow",
                          preset->settings.name);
    bool needs_key = !has_own_login && !flag_given(&agent->arguments, "--no-network");
    if ((needs_key && !agent_keys_check(preset, error)) || !first_run_ensure_daemon(false, error) ||
        (needs_key && !agent_keys_choose(preset, &agent->keys, error)) ||
        (agent->push.repository && !push_choose_key(&agent->push, error)))
        return false;

    AUTO_CONFIG *config = config_load(error);
    if (!config || !project_add_trusted(agent->project, config, NULL, error))
        return false;
    project_list_credentials(config, &agent->keys, NULL);
    if (agent->push.credential)
        STRVEC_ADD(&agent->keys, agent->push.credential);
    for (strv entry = flag_values(&agent->arguments, "--env"); *entry; entry++)
        if (config_credential(config, bytes_first(bytes_of(*entry), strcspn(*entry, "="))))
            strvec_add(&agent->keys, bytes_first(bytes_of(*entry), strcspn(*entry, "=")));
    add_each(agent, "--only", agent->keys.count ? strvec_items(&agent->keys) : STRV("none"));
    add_each(agent, "--allow", preset->settings.allow);
    return true;
}

static bool add_programs(struct agent *agent, struct plan *plan, struct error *error)
{
    bool has_system = !(plan->kind->takes & TAKES_IMAGE);
    AUTO_INSTALLATIONS all =
        installations_new(plan->config, &plan->mounts, plan->project, has_system);
    AUTO_STRVEC folders = {0};
    AUTO_BUF search_path = {0};
    if (has_system && !(plan->search_path = toolchains_add(&all, &agent->variables, error)))
        return false;
    if (!agent->program || program_add(&all, &agent->preset, agent->program, &folders) ||
        has_system) {
        strv_join(strvec_items(&folders), ":", &search_path);
        if (!has_system && folders.count > 1)
            strvec_printf(&agent->variables, "PATH=%s:" USUAL_SEARCH_PATH,
                          buf_string(&search_path));
        return true;
    }
    return fail_usage(error,
                      "%s needs this machine's system, which an image covers; use --backend bwrap, "
                      "or name an --image that has it",
                      agent->program);
}

static void write_command(struct agent *agent, struct plan *plan)
{
    strv words = agent->preset.settings.command;
    AUTO_STRING *workdir = plan_workdir(plan);
    AUTO_STRING *project = project_place(plan);
    strvec_printf(&agent->values, "HOME=%s", plan->home);
    strvec_printf(&agent->values, "PROJECT=%s", project);
    strvec_printf(&agent->values, "WORKDIR=%s", workdir);

    STRVEC_ADD(&agent->command, agent->program ? agent->program : *words);
    for (words++; *words; words++) {
        AUTO_STRING *word =
            preset_expand(*words, strvec_items(&agent->values), strchr(*words, '"'));
        STRVEC_ADD(&agent->command, word);
    }
    strvec_add_all(&agent->command, plan->command + 1);
    plan->command = strvec_items(&agent->command);
}

static bool plan_agent(struct launch *launch, struct error *error)
{
    struct agent *agent = OWNER(launch, struct agent, launch);
    struct plan *plan = &launch->plan;
    agent->home = named_data_path(launch->name, "home");
    AUTO_STRING *usual_home =
        plan->kind->takes & TAKES_IMAGE ? string_copy(HOME_IN_IMAGE) : path_resolve("~", NULL);
    plan->home = plan_add_own_folder(plan, launch->name, SYNC_HOME, agent->home, usual_home);
    if (plan->synced_path)
        release_string(&agent->program);
    write_command(agent, plan);
    return (plan->synced_path || add_programs(agent, plan, error)) &&
           folder_make(agent->home, 0755, error) && lasting_tokens_enable(launch->name, error);
}

static void add_grants(struct launch *launch, struct sandbox_spec *spec)
{
    const struct agent *agent = OWNER(launch, struct agent, launch);
    bool has_own_login = flag_given(launch->arguments, "--own-login");
    strvec_assign(&spec->login_hosts, has_own_login ? agent->preset.login_hosts : NULL);
    strvec_assign(&spec->unreported, agent->preset.needless);
    spec->asks |= launch->config->asks != CHOICE_OFF;
    spec->checks_fetch = true;
    string_assign(&spec->push_credential, agent->push.credential);
    string_assign(&spec->push_repository, agent->push.repository);
    if (agent->push.repository)
        push_announce(&agent->push, launch->name, launch->config, strvec_items(&spec->only));
}

/* They go under the user's own. */
static void add_variables(const struct agent *agent, strv entries, struct admitted *admitted)
{
    for (; entries && *entries; entries++) {
        struct bytes rest = bytes_of(*entries);
        AUTO_STRING *name = bytes_copy(bytes_cut(&rest, '='));
        AUTO_STRING *value = preset_expand(rest.ptr, strvec_items(&agent->values), false);
        if (!strv_value(strvec_items(&admitted->variables), name))
            strvec_set(&admitted->variables, bytes_of(name), bytes_of(value));
    }
}

static bool furnish_home(struct launch *launch, struct admitted *admitted, struct error *error)
{
    struct agent *agent = OWNER(launch, struct agent, launch);
    strv tokens = strvec_items(&admitted->tokens);
    struct bytes token =
        bytes_of(agent->keys.count ? strv_value(tokens, *agent->keys.items) : NULL);
    strvec_add_all(&agent->values, tokens);
    strvec_set(&agent->values, BYTES("KEY_TAIL"),
               bytes_from(token, token.len - size_min(token.len, KEY_TAIL)));
    if (strv_value(tokens, CODEX_VARIABLE))
        edits_add_codex_values(config_credential(launch->config, BYTES(CODEX_VARIABLE)),
                               launch->config, &agent->values);
    add_variables(agent, agent->preset.users_environment, admitted);
    add_variables(agent, agent->preset.settings.environment, admitted);
    add_variables(agent, strvec_items(&agent->variables), admitted);
    if (flag_given(launch->arguments, "--own-login"))
        strvec_printf(&admitted->notices,
                      "a login that you make inside is not protected: code in the sandbox can read "
                      "it, and it stays in %s",
                      agent->home);

    AUTO_BENEATH home = NO_BENEATH;
    struct dotenv_grant grant = {plan_is_air_gap(&launch->plan) ? NULL : launch->name,
                                 flag_values(launch->arguments, "--expose")};
    return beneath_open(&home, agent->home, error) &&
           bring_settings(&agent->preset, launch->config, &home, grant, &admitted->notices,
                          error) &&
           edits_apply(agent->preset.edits, strvec_items(&agent->values), &home, &admitted->notices,
                       error);
}

bool agent_run(const struct arguments *arguments, int *exit_code, struct error *error)
{
    CLEANUP(agent_free)
    struct agent agent = {.config = config_load_or_empty(error), .name_lock = -1};
    arguments_copy(arguments, &agent.arguments);
    if (!agent.config ||
        !preset_find(agent.config, arguments->operands.items[0], &agent.preset, error) ||
        !choose_project(&agent, error) || !choose_program(&agent, error) ||
        (flag_given(arguments, "--push") && !push_find_origin(&agent.push, agent.project, error)) ||
        !choose_grants(&agent, error))
        return false;

    choose_backend(&agent);
    agent.launch = (struct launch){&agent.arguments,
                                   {plan_agent, add_grants, furnish_home},
                                   agent.preset.settings.name,
                                   agent.subfolder,
                                   .name = flag_given(arguments, "--name")
                                               ? string_copy(flag_value(arguments, "--name"))
                                               : choose_name(&agent)};
    return launch_run(&agent.launch, exit_code, error);
}
