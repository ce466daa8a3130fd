/* `describe FORM` copies a template from standard input, with the command table in place of the
 * line that holds @COMMANDS@. It runs during the build, and is not installed. */
#include <stdio.h>

#include "base/file.h"
#include "cli/table.h"
#include "sandbox-glue/backends/backend.h"

#define FLAG_EACH(each, command)                                                                   \
    for (const struct flag *(each) = (command)->flags; (each) && (each)->name; (each)++)

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", is_one_of(*text, special) ? "\\" : "", *text);
}

/* Between single quotes, in any of the shells. */
static void print_quotable(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            printf("'\\''");
        else
            putchar(*text);
    }
}

/* In a usage, lower case is typed as it stands: `sh|json`, or `ls | stop NAME`. */
static bool has_choices(const char *usage)
{
    return usage && *usage >= 'a' && *usage <= 'z';
}

static void print_choices(const char *usage)
{
    for (struct bytes rest = bytes_of(usage); has_choices(usage) && rest.len;) {
        struct bytes choice = bytes_trim(bytes_cut(&rest, '|'));
        AUTO_STRING *word = bytes_copy(bytes_cut(&choice, ' '));
        printf("%s%s", word, rest.len ? " " : "");
    }
}

enum takes { TAKES_NOTHING, TAKES_TEXT, TAKES_CHOICE, TAKES_FOLDER, TAKES_FILE };

static bool is_backend(const struct flag *flag)
{
    return string_is(flag->name, "--backend");
}

static enum takes flag_takes(const struct flag *flag)
{
    if (!flag->value)
        return TAKES_NOTHING;
    if (has_choices(flag->value) || is_backend(flag))
        return TAKES_CHOICE;
    if (string_is(flag->value, "DIR"))
        return TAKES_FOLDER;
    bool is_path = string_is(flag->value, "PATH") || bytes_starts(bytes_of(flag->value), "SRC");
    return is_path ? TAKES_FILE : TAKES_TEXT;
}

static void print_values(const struct flag *flag)
{
    print_choices(flag->value);
    for (size_t i = 0; is_backend(flag) && backends[i]; i++)
        printf("%s%s", i ? " " : "", backends[i]->name);
}

static void describe_markdown(const struct command *command)
{
    printf("### %s%s%s%s\n\n%s.\n\n", command->name, command->flags ? " [FLAG...]" : "",
           command->operands ? " " : "", or_empty(command->operands), command->summary);
    if (command->flags)
        printf("| Flag | Effect |\n|---|---|\n");
    FLAG_EACH (flag, command) {
        printf("| `%s%s%s` ", or_empty(flag->letter), flag->letter ? "`, `" : "", flag->name);
        print_escaped(or_empty(flag->value), "|");
        printf(" | ");
        print_escaped(flag->help, "|");
        printf(" |\n");
    }
    printf("\nExample:\n\n```\n%s\n```\n\n", command->example);
}

static void describe_bash(const struct command *command)
{
    static const char *const takes[] = {"", "text", "choice", "folder", "file"};
    printf("    commands+=' %s'\n    operands[%s]='", command->name, command->name);
    print_choices(command->operands);
    printf("%s'\n", command->runs_command ? "COMMAND" : "");
    FLAG_EACH (flag, command) {
        printf("    flags[%s]+=' %s'\n", command->name, flag->name);
        for (strv name = STRV(flag->name, flag->letter); flag->value && *name; name++) {
            printf("    takes['%s %s']='%s ", command->name, *name, takes[flag_takes(flag)]);
            print_values(flag);
            printf("'\n");
        }
    }
}

static void describe_zsh_flag(const struct flag *flag, const char *name)
{
    static const char *const takes[] = {"", " ", "(", "_files -/", "_files"};
    printf("    '*%s%s[", name, !flag->value ? "" : name == flag->letter ? "+" : "=");
    print_quotable(flag->help);
    printf("]");
    if (flag->value) {
        printf(":");
        print_escaped(flag->value, ":");
        printf(":%s", takes[flag_takes(flag)]);
        print_values(flag);
    }
    printf("%s'\n", flag_takes(flag) == TAKES_CHOICE ? ")" : "");
}

static void describe_zsh(const struct command *command)
{
    printf("summaries+=('%s:", command->name);
    print_quotable(command->summary);
    printf("')\n[[ $words[2] == %s ]] && specs=(\n", command->name);
    FLAG_EACH (flag, command)
        for (strv name = STRV(flag->name, flag->letter); *name; name++)
            describe_zsh_flag(flag, *name);
    if (command->runs_command)
        printf("    '(-)*::command:_normal'\n");
    if (has_choices(command->operands)) {
        printf("    '1:action:(");
        print_choices(command->operands);
        printf(")' '*: : '\n");
    } else if (command->operands && !command->runs_command) {
        printf("    '*:%s: '\n", command->operands);
    }
    printf(")\n");
}

static void describe_fish(const struct command *command)
{
    static const char *const takes[] = {"", "-x", "-xa '", "-xa '(__fish_complete_directories)'",
                                        "-rF"};
    printf("complete -c hermes-egress -n __hermes_egress_needs_command -a %s -d '", command->name);
    print_escaped(command->summary, "'");
    printf("'\n");
    if (command->runs_command)
        printf("complete -c hermes-egress -n '__hermes_egress_in %s' -F\n", command->name);
    if (has_choices(command->operands)) {
        printf("complete -c hermes-egress -n '__hermes_egress_needs_action %s' -a '",
               command->name);
        print_choices(command->operands);
        printf("'\n");
    }
    FLAG_EACH (flag, command) {
        printf("complete -c hermes-egress -n '__hermes_egress_in %s' -l %s%s%s %s", command->name,
               flag->name + 2, flag->letter ? " -s " : "", flag->letter ? flag->letter + 1 : "",
               takes[flag_takes(flag)]);
        print_values(flag);
        printf("%s -d '", flag_takes(flag) == TAKES_CHOICE ? "'" : "");
        print_escaped(flag->help, "'");
        printf("'\n");
    }
}

static const struct form {
    const char *name;
    void (*describe)(const struct command *command);
} forms[] = {
    {"markdown", describe_markdown},
    {"bash", describe_bash},
    {"zsh", describe_zsh},
    {"fish", describe_fish},
};

static void fill(struct bytes template, const struct form *form)
{
    while (template.len) {
        AUTO_STRING *line = bytes_copy(bytes_cut(&template, '\n'));
        if (!bytes_has(bytes_of(line), "@COMMANDS@"))
            puts(line);
        else
            for (size_t i = 0; commands[i]; i++)
                form->describe(commands[i]);
    }
}

int main(int argc, char **argv)
{
    core_init();
    for (size_t i = 0; argc == 2 && i < COUNT(forms); i++) {
        if (!string_is(forms[i].name, argv[1]))
            continue;
        AUTO_BUF template = {0};
        if (!fd_read(0, 1 << 20, &template))
            return EXIT_FAILED;
        fill(buf_view(&template), &forms[i]);
        return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
    }
    fprintf(stderr, "usage: describe markdown|bash|zsh|fish <TEMPLATE\n");
    return EXIT_MISUSED;
}
