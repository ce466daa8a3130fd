#include "sandbox-glue/workspace/sensitive.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/platform.h"
#include "base/process.h"
#include "config/hermes.h"
#include "sandbox-glue/link/bridge.h"
#include "sandbox-glue/link/helper_path.h"
#include "sandbox-glue/workspace/regular_file.h"
#include "state/folder.h"
#include "tokens/store/keyring.h"

#define STATE         "our state, with the CA's key and every token"
#define LOGIN         "an agent's login"
#define HERMES_LOGINS "Hermes' logins"
#define HUGGING_FACE  "your Hugging Face login"
#define REGISTRY      "your login to a package registry"
#define ENGINE        "the container engine, which is root on the host"

/* clang-format off */
static const struct {
    const char *path, *what;
} fixed_secrets[] = {
    {"~/.hermes/egress", STATE},
    {"~/.claude/.credentials.json", LOGIN},
    {"~/.claude.json", LOGIN},
    {"~/.codex/auth.json", LOGIN},
    {"~/.gemini/oauth_creds.json", LOGIN},
    {"~/.qwen/oauth_creds.json", LOGIN},
    {"~/.config/github-copilot", LOGIN},
    {"~/.local/share/opencode/auth.json", LOGIN},
    {"~/.ssh", "your SSH keys"},
    {"~/.gnupg", "your GnuPG keys"},
    {"~/.aws", "your AWS credentials"},
    {"~/.config/gcloud", "your Google Cloud credentials"},
    {"~/.vault-token", "your Vault login"},
    {"~/.kube", "your Kubernetes credentials"},
    {"~/.netrc", "your passwords"},
    {"~/.git-credentials", "your git passwords"},
    {"~/.config/gh", "your GitHub login"},
    {"~/.docker", "your registry logins"},
    {"/var/run/docker.sock", ENGINE},
    {"/run/docker", ENGINE},
    {"/run/containerd", ENGINE},
    {"/run/podman", ENGINE},
    {"/var/lib/docker", "other containers' files"},
    {"/proc", "the host's processes, with their environments"},
};

/* These lie in folders that people mount for other reasons, so they count only where they exist,
 * and some only with a text in them that starts a secret. */
static const struct optional_secret {
    const char *path, *what, *text;
} user_secrets[] = {
    {"~/.cache/huggingface/token", .what = HUGGING_FACE},
    {"~/.cache/huggingface/stored_tokens", .what = HUGGING_FACE},
    {"~/.aider/oauth-keys.env", .what = LOGIN},
    {"~/.config/goose/secrets.yaml", .what = LOGIN},
    {"~/.cargo/credentials.toml", .what = REGISTRY},
    {"~/.npmrc", REGISTRY, "_auth"},
    {"~/.npmrc", REGISTRY, "_password"},
    {"~/.pypirc", REGISTRY, "password"},
    {0},
}, hermes_secrets[] = {
    {".op.env", .what = "Hermes' 1Password token"},
    {"cache/bws_cache.json", .what = "Hermes' copy of your Bitwarden secrets"},
    {"cache/bws_cache.enc.json", .what = "Hermes' copy of your Bitwarden secrets"},
    {"cache/op_cache.json", .what = "Hermes' copy of your 1Password secrets"},
    {"auth/google_oauth.json", .what = HERMES_LOGINS},
    {"google_oauth_pending.json", .what = HERMES_LOGINS},
    {"google_token.json", .what = SKILL_LOGIN},
    {"credentials", .what = SKILL_LOGIN},
    {"webhook_subscriptions.json", .what = "the secrets of Hermes' webhooks"},
    {"pairing", .what = "the codes that let people talk to Hermes"},
    {"proxy/ca.key", .what = "the CA's key of Hermes' built-in proxy"},
    {"egress", .what = STATE},
    {0},
};
/* clang-format on */

static void add_entry(struct strvec *list, const char *path, const char *base, const char *what)
{
    AUTO_STRING *absolute = path ? path_resolve(path, base) : NULL;
    if (absolute)
        STRVEC_ADD(list, absolute, what);
}

/* Whether a line gives a setting so named a value of its own, and not a variable's. What cannot
 * be searched may do so, unless it is a device such as /dev/null. */
static bool sets_secret(const char *path, const char *setting)
{
    AUTO_BUF file = {.care = BUF_WIPED};
    struct stat status;
    if (!regular_file_read(path, MIB, &file))
        return stat(path, &status) != 0 || !S_ISCHR(status.st_mode);

    for (struct bytes rest = buf_view(&file); rest.len;) {
        struct bytes value = bytes_trim(bytes_cut(&rest, '\n')), name = bytes_cut(&value, '=');
        if (bytes_has(name, setting) && !bytes_has(value, "${"))
            return true;
    }
    return false;
}

static void add_existing(struct strvec *list, const char *path, const char *base, const char *what)
{
    AUTO_STRING *absolute = path && *path ? path_resolve(path, base) : NULL;
    if (absolute && access(absolute, F_OK) == 0)
        STRVEC_ADD(list, absolute, what);
}

static void add_optional(struct strvec *list, const struct optional_secret *secret,
                         const char *base)
{
    for (; secret->path; secret++) {
        AUTO_STRING *path = path_resolve(secret->path, base);
        if (!secret->text || sets_secret(path, secret->text))
            add_existing(list, path, NULL, secret->what);
    }
}

/* Where its variables move them. `stored_tokens` is always beside the token. */
static void add_hugging_face(struct strvec *list)
{
    const char *token = getenv("HF_TOKEN_PATH"), *cache = getenv("XDG_CACHE_HOME");
    AUTO_STRING *beside_token = token ? path_folder(token) : NULL;
    AUTO_STRING *in_cache = cache ? path_join(cache, "huggingface") : NULL;
    const char *folders[] = {getenv("HF_HOME"), in_cache, beside_token};

    add_existing(list, token, NULL, HUGGING_FACE);
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_STRING *folder = folders[i] ? path_resolve(folders[i], NULL) : NULL;
        for (strv name = STRV("token", "stored_tokens"); folder && *name; name++)
            add_existing(list, *name, folder, HUGGING_FACE);
    }
}

/* Ours, the others of its installation, and those of the usual installation. */
static void list_hermes_homes(struct strvec *homes)
{
    AUTO_STRING *root = hermes_root(state_path(HERMES_FOLDER));
    AUTO_STRING *usual = path_resolve("~/.hermes", NULL);
    STRVEC_ADD(homes, state_path(HERMES_FOLDER));
    hermes_homes(root, homes);
    hermes_homes(usual, homes);
}

static void add_hermes(struct strvec *list)
{
    AUTO_STRING *managed = hermes_managed_folder(bytes_of(getenv(HERMES_MANAGED_VARIABLE)));
    AUTO_STRVEC homes = {0};
    list_hermes_homes(&homes);

    add_existing(list, ".env", managed, "Hermes' keys");
    for (strv home = strvec_items(&homes); *home; home++) {
        add_entry(list, ".env", *home, "Hermes' keys");
        for (strv name = STRV("auth.json", ".anthropic_oauth.json", "mcp-tokens"); *name; name++)
            add_entry(list, *name, *home, HERMES_LOGINS);
        add_optional(list, hermes_secrets, *home);
    }
}

/* A program is looked up each time, so one that appears earlier in PATH would be run instead. */
static void add_shadows(struct strvec *list, const char *name)
{
    AUTO_STRING *found = process_find(name);
    for (struct bytes folders = bytes_of(getenv("PATH")); folders.len;) {
        struct bytes folder = bytes_cut(&folders, ':');
        AUTO_STRING *path = string_format("%.*s/%s", BYTES_ARG(folder), name);
        if (string_is(path, found))
            return;
        if (bytes_starts(folder, "/"))
            add_entry(list, path, NULL,
                      "where PATH looks first for the command that fetches a key");
    }
}

/* A file that a command is given may be its script, or the key itself. One that is missing could be
 * made. */
static void add_command(struct strvec *list, const struct config *config,
                        const struct source *source, bool with_program)
{
    AUTO_STRING *base = path_folder(config->file);
    AUTO_STRVEC argv = {0};
    source_command_line(config, source, &argv);
    if (with_program && source->kind == SOURCE_COMMAND && !strchr(source->command[0], '/'))
        add_shadows(list, source->command[0]);

    for (size_t i = !with_program; i < argv.count; i++) {
        AUTO_STRING *path = path_resolve(argv.items[i], base);
        if ((file_exists(path) || (with_program && *argv.items[i] == '/')) && !folder_exists(path))
            add_entry(list, path, NULL, "a part of the command that fetches a key");
    }
}

static void add_bitwarden(struct strvec *list)
{
    AUTO_VARIABLES shell = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    AUTO_STRVEC places = {0};
    struct error unreadable;
    variables_add_environment(&shell, (strv)environ);
    if (!key_environment_load(&env, &shell, &unreadable))
        variables_free(&env.dotenv);

    AUTO_STRING *program = bitwarden_program(&env);
    add_shadows(list, "bws");
    add_entry(list, program, NULL, "a part of the command that fetches a key");
    bitwarden_places(&env, &places);
    for (strv place = strvec_items(&places); *place; place++)
        add_entry(list, *place, NULL, "where Bitwarden's client is looked for");
}

static void add_google_account(struct strvec *list, const struct source *source, const char *base)
{
    AUTO_VARIABLES shell = {0};
    AUTO_KEY_ENVIRONMENT env = {0};
    struct found_variable found;
    struct error unreadable;
    variables_add_environment(&shell, (strv)environ);
    if (!key_environment_load(&env, &shell, &unreadable) ||
        !key_environment_find(&env, source->variables, &found) || bytes_starts(found.value, "{"))
        return;
    AUTO_STRING *path = bytes_copy(found.value);
    add_entry(list, path, base, "a Google account's key");
}

static void add_sources(struct strvec *list, const struct config *config)
{
    AUTO_STRING *base = path_folder(config->file);
    add_entry(list, config->ledger.password.file, base, "the ledger's password");
    add_command(list, config, &config->ledger.password, false);
    for (size_t i = 0; i <= config->credentials.count; i++) {
        const struct source *source = keyring_source(config, i);
        add_entry(list, source->file, base, "a key's source");
        add_command(list, config, source, false);
        if (i < config->credentials.count &&
            credential_ops(config->credentials.items[i].kind)->names_file)
            add_google_account(list, source, base);
    }
}

void sensitive_list_secrets(const struct config *config, struct strvec *list)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    add_entry(list, state_path(STATE_FOLDER), NULL, STATE);
    add_hermes(list);
    add_sources(list, config);
    add_entry(list, config->listen_tls.key, state_path(STATE_FOLDER), "the key of listen_tls");
    for (size_t i = 0; i < COUNT(fixed_secrets); i++)
        add_entry(list, fixed_secrets[i].path, NULL, fixed_secrets[i].what);
    add_optional(list, user_secrets, NULL);
    add_hugging_face(list);
    if (getenv(CODEX_HOME_VARIABLE))
        add_entry(list, "auth.json", getenv(CODEX_HOME_VARIABLE), LOGIN);

    for (strv name = STRV("docker.sock", "podman"); runtime && *name; name++)
        add_entry(list, *name, runtime, ENGINE);
    for (strv name = STRV("DOCKER_HOST", "CONTAINER_HOST"); *name; name++) {
        struct bytes address = bytes_of(getenv(*name));
        if (bytes_skip(&address, "unix://"))
            add_entry(list, address.ptr, NULL, ENGINE);
    }
    if (bytes_starts(bytes_of(getenv("SSH_AUTH_SOCK")), "/"))
        add_entry(list, getenv("SSH_AUTH_SOCK"), NULL, "your SSH agent");
}

void sensitive_list_trusted(const struct config *config, const char *engine, struct strvec *list)
{
    struct error none;
    AUTO_STRING *base = path_folder(config->file);
    AUTO_STRING *program = platform_own_path();
    AUTO_STRING *in_path = process_find("hermes-egress");
    AUTO_STRING *helper = helper_find(NULL, &none);
    AUTO_STRING *managed = hermes_managed_folder(bytes_of(getenv(HERMES_MANAGED_VARIABLE)));
    AUTO_STRVEC homes = {0};
    list_hermes_homes(&homes);

    add_entry(list, program, NULL, "our own program");
    add_entry(list, in_path, NULL, "our own program");
    add_entry(list, helper, NULL, "our helper");
    for (strv name = STRV(BRIDGE_PROGRAM, "cloud"); *name; name++) {
        AUTO_STRING *part = installed_file_find(*name, &none);
        add_entry(list, part, NULL, "our own program");
    }
    add_entry(list, getenv("HERMES_DOCKER_BINARY"), NULL, "the engine that Hermes runs");
    add_entry(list, engine, NULL, "the engine's client");
    add_entry(list, config->upstream.ca_file, base, "upstream.ca_file");
    add_entry(list, state_path(STATE_CONFIG), NULL, "our config");
    add_existing(list, "config.yaml", managed, "Hermes' config");
    for (strv home = strvec_items(&homes); *home; home++)
        add_entry(list, "config.yaml", *home, "Hermes' config");

    bool uses_bitwarden = config->ledger.password.kind == SOURCE_BITWARDEN;
    add_command(list, config, &config->ledger.password, true);
    for (size_t i = 0; i <= config->credentials.count; i++) {
        const struct source *source = keyring_source(config, i);
        add_command(list, config, source, true);
        uses_bitwarden |= source->kind == SOURCE_BITWARDEN;
    }
    if (uses_bitwarden)
        add_bitwarden(list);
}
