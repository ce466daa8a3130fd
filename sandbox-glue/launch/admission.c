#include "sandbox-glue/launch/admission.h"

#include <stdlib.h>

#include "config/catalogue.h"
#include "config/values.h"
#include "sandbox-glue/launch/environment.h"
#include "sandbox-glue/launch/secret_advice.h"
#include "sandbox-glue/link/inside.h"
#include "state/sandbox_folder.h"
#include "tokens/kinds/kind.h"

static struct bytes name_of(const char *entry)
{
    struct bytes rest = bytes_of(entry);
    return bytes_take_until(&rest, "=");
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "_.-");
}

bool admission_is_exposed(strv exposed, struct bytes name)
{
    for (; exposed && *exposed; exposed++)
        if (bytes_equal(name_of(*exposed), name))
            return true;
    return false;
}

/* Gives each entry its value, from our own environment if it has none. Exposing a variable that was
 * given a value lets in that one, and not the shell's. */
static bool collect(const struct admission_request *request, struct strvec *valued,
                    struct strvec *unset, struct error *error)
{
    for (strv entries = request->forwarded; entries && *entries; entries++) {
        AUTO_STRING *name = bytes_copy(name_of(*entries));
        if (!*name || !bytes_all(bytes_of(name), is_name_byte) || value_shown(name) != name)
            return fail_usage(error,
                              "`%s` is not a variable's name; write -e NAME or -e NAME=VALUE",
                              value_shown(name));

        const char *equals = strchr(*entries, '='), *value = equals ? equals + 1 : getenv(name);
        if (!equals && admission_is_exposed(request->exposed, bytes_of(name)) &&
            strv_value(strvec_items(valued), name))
            continue;
        if (value)
            strvec_set(valued, bytes_of(name), bytes_of(value));
        else
            strvec_add_once(unset, bytes_of(name));
    }
    return true;
}

static bool has_token(const struct tokenized *tokenized, struct bytes value)
{
    for (strv entry = strvec_items(&tokenized->tokens); *entry; entry++)
        if (bytes_has(value, strchr(*entry, '=') + 1))
            return true;
    return false;
}

static bool looks_secret(const struct tokenized *tokenized, struct bytes name, struct bytes value)
{
    return text_has_key(value) || (value.len && !has_token(tokenized, value) &&
                                   (name_looks_secret(name) || text_may_hold_secret(value)));
}

static bool turn_away(enum admission_kind kind, const char *name, const char *why,
                      struct admitted *out, struct error *error)
{
    if (kind != ADMIT_HERMES_EXEC)
        return fail_usage(error, "%s", why);
    strvec_set(&out->left_out, bytes_of(name), bytes_of(why));
    return true;
}

static bool admit_variable(enum admission_kind kind, const struct admission_request *request,
                           const struct tokenized *tokenized, const char *entry,
                           struct admitted *out, struct error *error)
{
    struct bytes value = bytes_of(entry), name = bytes_cut(&value, '=');
    AUTO_STRING *variable = bytes_copy(name);
    bool exposed = admission_is_exposed(request->exposed, name);

    struct error refusal;
    if (kind != ADMIT_RUN && !admission_check_own_variables(STRV(variable), &refusal))
        return turn_away(kind, variable, refusal.text, out, error);

    if (strv_value(strvec_items(&tokenized->tokens), variable)) {
        if (exposed || !has_token(tokenized, value))
            strvec_printf(&out->notices,
                          "%s is protected, so it enters as a token for the daemon's key",
                          variable);
    } else if (strv_has(strvec_items(&tokenized->withheld), name)) {
        strvec_printf(&out->notices, "%s is protected but not granted, so it stays out", variable);
    } else if (exposed || !looks_secret(tokenized, name, value)) {
        if (value.len &&
            (bytes_is_nocase(name, "HTTPS_PROXY") || bytes_is_nocase(name, "HTTP_PROXY")))
            strvec_printf(&out->notices,
                          "%s replaces the sandbox's own proxy; to go through another, "
                          "set upstream.proxy in egress.yaml instead",
                          variable);
        strvec_set(&out->variables, name, value);
    } else {
        AUTO_BUF advice = {0};
        secret_advise(
            &(struct unprotected_secret){variable, value, !request->sandbox, kind != ADMIT_RUN},
            &advice);
        return turn_away(kind, variable, buf_string(&advice), out, error);
    }
    return true;
}

static void add_notices(const struct tokenized *tokenized, strv unset, struct strvec *notices)
{
    strvec_add_all(notices, strvec_items(&tokenized->warnings));
    for (strv name = strvec_items(&tokenized->replaced); *name; name++)
        strvec_printf(notices, "the key of %s was in a variable or an argument, and is replaced",
                      *name);
    for (; *unset; unset++)
        if (!strv_value(strvec_items(&tokenized->tokens), *unset))
            strvec_printf(notices, "%s is not set here, so it is not passed on", *unset);
}

bool admit(const struct admission_request *request, struct admitted *out, struct error *error)
{
    return admit_as(ADMIT_RUN, request, out, error);
}

bool admit_as(enum admission_kind kind, const struct admission_request *request,
              struct admitted *out, struct error *error)
{
    AUTO_STRVEC texts = {0};
    AUTO_STRVEC unset = {0};
    AUTO_TOKENIZED tokenized = {0};
    if (!collect(request, &texts, &unset, error))
        return false;

    size_t variable_count = texts.count;
    size_t flag_count = strv_count(request->flags);
    strvec_add_all(&texts, request->flags);
    strvec_add_all(&texts, request->command);
    AUTO_STRING *folder = request->sandbox ? sandbox_link_path(request->sandbox, NULL) : NULL;
    struct stand_in_place place = {folder,
                                   request->link_folder ? request->link_folder : INSIDE_FOLDER};
    if (!tokenize_request(request->sandbox, strvec_items(&texts), &tokenized, error) ||
        (kind != ADMIT_HERMES_TRIAL &&
         !stand_ins_complete(&tokenized.tokens, *strvec_items(&tokenized.project), place, error)))
        return false;

    /* SDKs ignore a quota project in a service account's file, which is what the sandbox gets. */
    if (tokenized.project.count > 1)
        strvec_set(&out->variables, BYTES(GOOGLE_QUOTA_VARIABLE),
                   bytes_of(strvec_items(&tokenized.project)[1]));

    strv safe_texts = strvec_items(&tokenized.texts);
    for (size_t i = 0; i < variable_count; i++)
        if (!admit_variable(kind, request, &tokenized, safe_texts[i], out, error))
            return false;
    environment_merge(&out->variables, strvec_items(&tokenized.tokens));
    strvec_add_all(&out->tokens, strvec_items(&tokenized.tokens));
    for (size_t i = 0; i < flag_count; i++)
        STRVEC_ADD(&out->flags, safe_texts[variable_count + i]);
    strvec_add_all(&out->command, safe_texts + variable_count + flag_count);
    strvec_add_all(&out->granted, strvec_items(&tokenized.granted));
    add_notices(&tokenized, strvec_items(&unset), &out->notices);
    return true;
}

void admitted_free(struct admitted *admitted)
{
    strvec_free(&admitted->tokens);
    strvec_free(&admitted->flags);
    strvec_free(&admitted->variables);
    strvec_free(&admitted->command);
    strvec_free(&admitted->granted);
    strvec_free(&admitted->notices);
    strvec_free(&admitted->left_out);
}

bool admission_check_own_variables(strv entries, struct error *error)
{
    AUTO_STRVEC own = {0};
    environment_for_proxy("", "", &own);
    STRVEC_ADD(&own, "ALL_PROXY=", "all_proxy=");

    for (; entries && *entries; entries++) {
        AUTO_STRING *name = bytes_copy(name_of(*entries));
        if (strv_value(strvec_items(&own), name))
            return fail_usage(error,
                              "%s is refused: it would turn the sandbox's clients away from "
                              "the proxy or its CA. For a proxy or a CA of your own, set "
                              "upstream.proxy or upstream.ca_file",
                              name);
    }
    return true;
}
