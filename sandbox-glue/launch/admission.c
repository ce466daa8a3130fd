#include "sandbox-glue/launch/admission.h"

#include <stdlib.h>

#include "config/catalogue.h"
#include "config/values.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/launch/secret_advice.h"
#include "sandbox-glue/link/inside.h"
#include "state/sandbox_folder.h"
#include "tokens/kinds/stand_in.h"

static struct bytes name_of(const char *entry)
{
    struct bytes rest = bytes_of(entry);
    return bytes_take_until(&rest, "=");
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "_.-");
}

static bool is_exposed(names exposed, struct bytes name)
{
    for (; exposed && *exposed; exposed++)
        if (bytes_equal(name_of(*exposed), name))
            return true;
    return false;
}

/* Gives each entry its value, from our own environment if it has none. Exposing a variable that was
 * given a value lets in that one, and not the shell's. */
static bool collect(const struct admission_request *request, struct words *valued,
                    struct words *unset, struct error *error)
{
    for (names entries = request->forwarded; entries && *entries; entries++) {
        AUTO_STRING *name = bytes_copy(name_of(*entries));
        if (!*name || !bytes_all(bytes_of(name), is_name_byte) || value_shown(name) != name)
            return fail_usage(error,
                              "`%s` is not a variable's name; write -e NAME or -e NAME=VALUE",
                              value_shown(name));

        const char *equals = strchr(*entries, '='), *value = equals ? equals + 1 : getenv(name);
        if (!equals && is_exposed(request->exposed, bytes_of(name)) &&
            names_value(words_list(valued), name))
            continue;
        if (value)
            words_set(valued, bytes_of(name), bytes_of(value));
        else
            words_add_once(unset, bytes_of(name));
    }
    return true;
}

static bool has_token(const struct disguise *disguise, struct bytes value)
{
    for (names entry = words_list(&disguise->tokens); *entry; entry++)
        if (bytes_has(value, strchr(*entry, '=') + 1))
            return true;
    return false;
}

static bool looks_secret(const struct disguise *disguise, struct bytes name, struct bytes value)
{
    return text_has_key(value) || (value.len && !has_token(disguise, value) &&
                                   (name_looks_secret(name) || text_may_hold_secret(value)));
}

static bool turn_away(enum admission_kind kind, const char *name, const char *why,
                      struct admitted *out, struct error *error)
{
    if (kind != ADMIT_HERMES_EXEC)
        return fail_usage(error, "%s", why);
    words_set(&out->left_out, bytes_of(name), bytes_of(why));
    return true;
}

static bool admit_variable(enum admission_kind kind, const struct admission_request *request,
                           const struct disguise *disguise, const char *entry, struct admitted *out,
                           struct error *error)
{
    struct bytes value = bytes_of(entry), name = bytes_cut(&value, '=');
    AUTO_STRING *variable = bytes_copy(name);
    bool exposed = is_exposed(request->exposed, name);

    struct error refusal;
    if (kind != ADMIT_RUN && !admission_check_own_variables(NAMES(variable), &refusal))
        return turn_away(kind, variable, refusal.text, out, error);

    if (names_value(words_list(&disguise->tokens), variable)) {
        if (exposed || !has_token(disguise, value))
            words_printf(&out->notices,
                         "%s is protected, so it enters as a token for the daemon's key", variable);
    } else if (names_have(words_list(&disguise->withheld), name)) {
        words_printf(&out->notices, "%s is protected but not granted, so it stays out", variable);
    } else if (exposed || !looks_secret(disguise, name, value)) {
        if (value.len &&
            (bytes_is_nocase(name, "HTTPS_PROXY") || bytes_is_nocase(name, "HTTP_PROXY")))
            words_printf(&out->notices,
                         "%s replaces the sandbox's own proxy; to go through another, "
                         "set upstream.proxy in egress.yaml instead",
                         variable);
        words_set(&out->variables, name, value);
    } else {
        AUTO_BUF advice = {0};
        secret_advise(
            &(struct unprotected_secret){variable, value, !request->sandbox, kind != ADMIT_RUN},
            &advice);
        return turn_away(kind, variable, buf_string(&advice), out, error);
    }
    return true;
}

static void add_notices(const struct disguise *disguise, names unset, struct words *notices)
{
    words_add_all(notices, words_list(&disguise->warnings));
    for (names name = words_list(&disguise->replaced); *name; name++)
        words_printf(notices, "the key of %s was in a variable or an argument, and is replaced",
                     *name);
    for (; *unset; unset++)
        if (!names_value(words_list(&disguise->tokens), *unset))
            words_printf(notices, "%s is not set here, so it is not passed on", *unset);
}

bool admit(const struct admission_request *request, struct admitted *out, struct error *error)
{
    return admit_as(ADMIT_RUN, request, out, error);
}

bool admit_as(enum admission_kind kind, const struct admission_request *request,
              struct admitted *out, struct error *error)
{
    AUTO_WORDS texts = {0};
    AUTO_WORDS unset = {0};
    AUTO_DISGUISE disguise = {0};
    if (!collect(request, &texts, &unset, error))
        return false;

    size_t variable_count = texts.count;
    size_t flag_count = names_count(request->flags);
    words_add_all(&texts, request->flags);
    words_add_all(&texts, request->command);
    AUTO_STRING *folder = request->sandbox ? sandbox_link_path(request->sandbox, NULL) : NULL;
    struct stand_in_place place = {folder,
                                   request->link_folder ? request->link_folder : INSIDE_FOLDER};
    if (!disguise_request(request->sandbox, words_list(&texts), &disguise, error) ||
        (kind != ADMIT_HERMES_TRIAL &&
         !stand_ins_complete(&disguise.tokens, *words_list(&disguise.project), place, error)))
        return false;

    /* SDKs ignore a quota project in a service account's file, which is what the sandbox gets. */
    if (disguise.project.count > 1)
        words_set(&out->variables, BYTES(GOOGLE_QUOTA_VARIABLE),
                  bytes_of(words_list(&disguise.project)[1]));

    names disguised = words_list(&disguise.texts);
    for (size_t i = 0; i < variable_count; i++)
        if (!admit_variable(kind, request, &disguise, disguised[i], out, error))
            return false;
    environment_merge(&out->variables, words_list(&disguise.tokens));
    words_add_all(&out->tokens, words_list(&disguise.tokens));
    for (size_t i = 0; i < flag_count; i++)
        WORDS_ADD(&out->flags, disguised[variable_count + i]);
    words_add_all(&out->command, disguised + variable_count + flag_count);
    words_add_all(&out->granted, words_list(&disguise.granted));
    add_notices(&disguise, words_list(&unset), &out->notices);
    return true;
}

void admitted_free(struct admitted *admitted)
{
    words_free(&admitted->tokens);
    words_free(&admitted->flags);
    words_free(&admitted->variables);
    words_free(&admitted->command);
    words_free(&admitted->granted);
    words_free(&admitted->notices);
    words_free(&admitted->left_out);
}

bool admission_check_own_variables(names entries, struct error *error)
{
    AUTO_WORDS own = {0};
    environment_for_proxy("", "", &own);
    WORDS_ADD(&own, "ALL_PROXY=", "all_proxy=");

    for (; entries && *entries; entries++) {
        AUTO_STRING *name = bytes_copy(name_of(*entries));
        if (names_value(words_list(&own), name))
            return fail_usage(error,
                              "%s is refused: it would turn the sandbox's clients away from "
                              "the proxy or its CA. For a proxy or a CA of your own, set "
                              "upstream.proxy or upstream.ca_file",
                              name);
    }
    return true;
}
