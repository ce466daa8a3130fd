#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mask.h"
#include "base/process.h"
#include "base/say.h"
#include "cli/output/terminal.h"
#include "cli/setup/first_run.h"
#include "cli/table.h"
#include "config/values.h"
#include "proxy/ipc/messages.h"
#include "proxy/ipc/tokenize.h"
#include "proxy/worker/worker.h"
#include "sandbox-glue/docker_wrapper/wrapper.h"
#include "sandbox-glue/engine/engine.h"
#include "sandbox-glue/engine/exec_transport.h"
#include "sandbox-glue/link/inside.h"

static void print_overview(FILE *to)
{
    fprintf(to, "Usage: hermes-egress COMMAND [ARGUMENT...]\n\n"
                "Gives sandboxes tokens in place of API keys, and swaps them at the boundary.\n\n");
    for (size_t i = 0; commands[i]; i++)
        fprintf(to, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(to, "\nStart with `hermes-egress setup`. `hermes-egress help COMMAND` says more.\n");
}

static const struct command *find_command(const char *name, struct error *error)
{
    AUTO_STRVEC known = {0};
    for (size_t i = 0; commands[i]; i++) {
        if (string_is(commands[i]->name, name))
            return commands[i];
        strvec_add(&known, bytes_of(commands[i]->name));
    }

    const char *nearest = strv_nearest(strvec_items(&known), name);
    if (nearest)
        error_set(error, true, "there is no command `%s`; did you mean `%s`?", value_shown(name),
                  nearest);
    else
        error_set(error, true, "there is no command `%s`; see `hermes-egress help`",
                  value_shown(name));
    return NULL;
}

static int execute(const struct command *command, char **argv)
{
    CLEANUP(arguments_free) struct arguments arguments = {0};
    struct error error;
    int code = EXIT_DONE;

    mask_by_daemon = tokenize_message;
    bool succeeded = arguments_parse(command, (strv)argv, &arguments, &error);
    if (command->runs_command)
        process_hide_arguments(argv);
    if (succeeded && arguments.wants_help)
        command_print_help(command);
    else if (succeeded)
        succeeded = command->run(&arguments, &code, &error);

    if (succeeded && fflush(stdout) != 0)
        succeeded = fail_errno(&error, "cannot write the output");
    if (succeeded)
        return code;
    say("%s", error.text);
    return code                    ? code
           : command->runs_command ? EXIT_LAUNCH_FAILED
           : error.is_usage        ? EXIT_MISUSED
                                   : EXIT_FAILED;
}

/* Were one of them closed, the first file that we open would receive our output. */
static void ensure_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        ;
    release_fd(&fd);
}

int main(int argc, char **argv)
{
    ensure_standard_streams();
    core_init();
    signal(SIGCHLD, SIG_DFL);
    if (argc > 0 && bytes_ends(bytes_of(argv[0]), WRAPPER_NAME))
        return wrapper_main(argv + 1, first_run_ensure_daemon);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MISUSED;
    }

    if (string_is(argv[1], WORKER_COMMAND))
        return worker_main();
    if (string_is(argv[1], EXEC_TRANSPORT_COMMAND) && argc >= 5)
        return exec_transport_main(argv + 2);
    if (string_is(argv[1], "--rotate-tokens"))
        return execute(&setup_command, argv + 1);
    if (strv_has(STRV("--version", "-V", "version"), bytes_of(argv[1])))
        return puts("hermes-egress " VERSION) < 0;

    bool wants_help = strv_has(STRV("help", "--help", "-h"), bytes_of(argv[1]));
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return EXIT_DONE;
    }

    struct error error;
    const struct command *command = find_command(argv[wants_help ? 2 : 1], &error);
    if (!command) {
        say("%s", error.text);
        return EXIT_MISUSED;
    }
    return execute(command, wants_help ? (char *[]){(char[]){"--help"}, NULL} : argv + 2);
}
