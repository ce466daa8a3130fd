#include "tokens/sources/environment.h"

#include "base/file.h"
#include "config/dotenv.h"
#include "state/folder.h"

bool key_environment_load(struct key_environment *env, const struct variables *shell,
                          struct error *error)
{
    env->shell = shell;
    env->dotenv_stamp = file_stamp(state_path(HERMES_DOTENV));
    return dotenv_load(state_path(HERMES_DOTENV), shell, &env->dotenv, error);
}

void key_environment_free(struct key_environment *env)
{
    variables_free(&env->dotenv);
}

bool variables_find(const struct variables *set, strv variables, struct found_variable *out)
{
    for (; *variables; variables++) {
        struct bytes value = NO_BYTES;
        variables_get(set, bytes_of(*variables), &value);
        out->name = *variables;
        out->value = bytes_trim(value);
        if (out->value.len)
            return true;
    }
    return false;
}

bool key_environment_find(const struct key_environment *env, strv variables,
                          struct found_variable *out)
{
    out->in_dotenv = variables_find(&env->dotenv, variables, out);
    return out->in_dotenv || variables_find(env->shell, variables, out);
}

void key_environment_export(const struct key_environment *env, struct strvec *out)
{
    variables_export(env->shell, out);
    variables_export(&env->dotenv, out);
}
