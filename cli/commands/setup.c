#include "cli/setup/setup.h"

#include "cli/commands/commands.h"

const struct command setup_command = {
    "setup",
    .summary = "Find your keys, make the CA and the tokens, and write the config",
    .example = "hermes-egress setup --yes --only OPENROUTER_API_KEY",
    .flags =
        (const struct flag[]){
            {"--yes", "-y", NULL, "ask nothing, and adopt model providers' keys only"},
            {"--only", NULL, "NAME,...", "adopt just these keys"},
            {"--listen", NULL, "ADDRESS:PORT", "the shared listener; default 127.0.0.1:9090"},
            {"--tunnel-port", NULL, "PORT", "the same, on 127.0.0.1"},
            {"--from-hermes", NULL, NULL,
             "copy the terminal: and proxy: settings of Hermes' config"},
            {"--rotate-tokens", NULL, NULL, "replace every token, at once and without a restart"},
            {"--grace", NULL, "DURATION", "with that: the old tokens work this much longer"},
            {"--from-bitwarden", NULL, NULL, "take keys from Bitwarden Secrets Manager"},
            {"--no-bitwarden", NULL, NULL, "take them from Hermes' .env again"},
            {"--restart", NULL, NULL, "then start the daemon, or restart it"},
            {"--no-restart", NULL, NULL,
             "the default: a running daemon takes the changes as it is"},
            {0},
        },
    .run = setup_run,
};
