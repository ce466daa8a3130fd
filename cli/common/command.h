/* What a command consists of, and the parser of its arguments. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_MISUSED = 2, EXIT_NOT_RUNNING = 3 };
enum { MOST_FLAGS = 40, ANY_NUMBER = 1 << 20 };

/* A table of them ends with a NULL name. */
struct flag {
    const char *name;   /* with its dashes */
    const char *letter; /* "-e", or NULL */
    const char *value;  /* what it takes, for the help; NULL if nothing */
    const char *help;
};

struct arguments {
    const struct command *command;
    struct strvec values[MOST_FLAGS];
    struct strvec operands;
    bool wants_help;
};

struct command {
    const char *name, *operands, *summary, *example;
    const struct flag *flags;
    size_t least_operands, most_operands;
    bool runs_command; /* its first operand ends the flags, and its own failures exit with 125 */

    size_t own_operands; /* so many come before that first one */

    /* `*exit_code` starts as 0. On failure, one that is left at 0 follows from the error. */
    bool (*run)(const struct arguments *arguments, int *exit_code, struct error *error);
};

MUST_CHECK bool arguments_parse(const struct command *command, strv argv, struct arguments *out,
                                struct error *error);
void arguments_free(struct arguments *arguments);

/* As if the flag had been typed last. */
void arguments_add(struct arguments *arguments, const char *flag, const char *value);
void arguments_copy(const struct arguments *arguments, struct arguments *out);

bool flag_given(const struct arguments *arguments, const char *name);
const char *flag_value(const struct arguments *arguments, const char *name); /* the last, or NULL */
strv flag_values(const struct arguments *arguments, const char *name);

/* The items of all of its comma-separated values. */
void flag_items(const struct arguments *arguments, const char *name, struct strvec *out);

/* What a command such as `token` does, by its first operand. A table of them ends with a NULL name.
 */
struct action {
    const char *name, *usage;
    size_t operands; /* after its own name */
    bool (*run)(const struct arguments *arguments, const char *name, struct error *error);
};

const struct action *action_find(const struct arguments *arguments, const struct action *actions,
                                 struct error *error);

void command_print_help(const struct command *command);
