#include "cli/common/command.h"

#include <stdio.h>

#include "base/log.h"
#include "config/values.h"

static size_t index_of(const struct command *command, struct bytes spelling)
{
    for (size_t i = 0; command->flags && command->flags[i].name; i++) {
        const struct flag *flag = &command->flags[i];
        if (bytes_is(spelling, flag->name) || (flag->letter && bytes_is(spelling, flag->letter)))
            return i;
    }
    return NOT_FOUND;
}

static bool fail_unknown(const struct command *command, struct bytes spelling, struct error *error)
{
    AUTO_STRVEC known = {0};
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        strvec_add(&known, bytes_of(flag->name));

    AUTO_STRING *typed = bytes_copy(spelling);
    const char *nearest = strv_nearest(strvec_items(&known), typed);
    if (nearest)
        return fail_usage(error, "`%s` has no flag %s; did you mean %s?", command->name,
                          value_shown(typed), nearest);
    return fail_usage(error, "`%s` has no flag %s; see `hermes-egress %s --help`", command->name,
                      value_shown(typed), command->name);
}

/* Consumes one flag with its value: --name VALUE, --name=VALUE, -n VALUE or -nVALUE. */
static bool parse_flag(strv *argv, struct arguments *out, struct error *error)
{
    struct bytes rest = bytes_of(*(*argv)++);
    struct bytes spelling =
        bytes_starts(rest, "--") ? bytes_take_until(&rest, "=") : bytes_take(&rest, 2);
    bool is_attached = bytes_skip(&rest, "=") || rest.len;

    size_t index = index_of(out->command, spelling);
    if (index == NOT_FOUND)
        return fail_unknown(out->command, spelling, error);

    const struct flag *flag = &out->command->flags[index];
    if (!flag->value && is_attached)
        return fail_usage(error, "%s takes no value", flag->name);
    if (flag->value && !is_attached && **argv && !bytes_starts(bytes_of(**argv), "--"))
        rest = bytes_of(*(*argv)++);
    if (flag->value && rest.len == 0)
        return fail_usage(error, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    strvec_add(&out->values[index], rest);
    return true;
}

bool arguments_parse(const struct command *command, strv argv, struct arguments *out,
                     struct error *error)
{
    out->command = command;
    for (bool in_flags = true; *argv;) {
        if (!in_flags || (*argv)[0] != '-' || !(*argv)[1]) {
            strvec_add(&out->operands, bytes_of(*argv++));
            in_flags &= !command->runs_command || out->operands.count <= command->own_operands;
        } else if (string_is(*argv, "--")) {
            in_flags = false;
            argv++;
        } else if (string_is(*argv, "--help") || string_is(*argv, "-h")) {
            return out->wants_help = true;
        } else if (!parse_flag(&argv, out, error)) {
            return false;
        }
    }

    if (out->operands.count > command->most_operands)
        return fail_usage(error, "`%s` does not take `%s`; see `hermes-egress %s --help`",
                          command->name, value_shown(out->operands.items[command->most_operands]),
                          command->name);
    return out->operands.count >= command->least_operands ||
           fail_usage(error, "`%s` needs %s, as in `%s`", command->name, command->operands,
                      command->example);
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < MOST_FLAGS; i++)
        strvec_free(&arguments->values[i]);
    strvec_free(&arguments->operands);
}

static size_t index_of_own(const struct arguments *arguments, const char *name)
{
    size_t index = index_of(arguments->command, bytes_of(name));
    if (index == NOT_FOUND)
        log_fatal("a command asked for a flag that it does not have");
    return index;
}

void arguments_add(struct arguments *arguments, const char *flag, const char *value)
{
    strvec_add(&arguments->values[index_of_own(arguments, flag)], bytes_of(value));
}

void arguments_copy(const struct arguments *arguments, struct arguments *out)
{
    out->command = arguments->command;
    for (size_t i = 0; i < MOST_FLAGS; i++)
        strvec_assign(&out->values[i], strvec_items(&arguments->values[i]));
    strvec_assign(&out->operands, strvec_items(&arguments->operands));
}

strv flag_values(const struct arguments *arguments, const char *name)
{
    return strvec_items(&arguments->values[index_of_own(arguments, name)]);
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return *flag_values(arguments, name);
}

const char *flag_value(const struct arguments *arguments, const char *name)
{
    strv values = flag_values(arguments, name);
    return *values ? values[strv_count(values) - 1] : NULL;
}

void flag_items(const struct arguments *arguments, const char *name, struct strvec *out)
{
    for (strv value = flag_values(arguments, name); *value; value++)
        strvec_add_split(out, bytes_of(*value));
}

const struct action *action_find(const struct arguments *arguments, const struct action *actions,
                                 struct error *error)
{
    const char *command = arguments->command->name, *typed = *strvec_items(&arguments->operands);
    AUTO_STRVEC known = {0};
    for (; actions->name && !string_is(actions->name, typed); actions++)
        STRVEC_ADD(&known, actions->name);
    if (actions->name && arguments->operands.count == actions->operands + 1)
        return actions;

    AUTO_BUF all = {0};
    const char *nearest = actions->name ? NULL : strv_nearest(strvec_items(&known), typed);
    strv_join(strvec_items(&known), ", ", &all);
    if (actions->name)
        error_set(error, true, "write `hermes-egress %s %s`", command, actions->usage);
    else
        error_set(error, true, "`%s` takes one of %s%s%s%s", command, buf_string(&all),
                  nearest ? "; did you mean `" : "", nearest ? nearest : "", nearest ? "`?" : "");
    return NULL;
}

void command_print_help(const struct command *command)
{
    printf("Usage: hermes-egress %s%s%s%s\n\n%s.\n", command->name,
           command->flags ? " [FLAG...]" : "", command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->flags)
        printf("\nFlags:\n");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        AUTO_STRING *form =
            string_format("%s%s%s %s", flag->letter ? flag->letter : "", flag->letter ? ", " : "",
                          flag->name, flag->value ? flag->value : "");
        printf("  %-26s %s\n", form, flag->help);
    }
    printf("\nExample:\n  %s\n", command->example);
}
