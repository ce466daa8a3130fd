/* An AWS key, from variables, from the JSON of a `credential_process`, or from a credentials file.
 */
#include "base/json.h"
#include "tokens/kinds/kind.h"

#define RENEWAL_MARGIN  MINUTES(5)
#define STAND_IN_SECRET "hegress-stands-in-for-the-secret-key0000"

struct parts {
    struct bytes id, secret, session;
    millis expiry; /* 0 for never */
};

static struct bytes sibling(const struct variables *set, const char *name)
{
    struct found_variable found;
    return variables_find(set, STRV(name), &found) ? found.value : NO_BYTES;
}

/* Lines before any section count too, so a file of NAME=VALUE lines is read as well. */
static struct parts read_profile(struct bytes text, const char *profile)
{
    struct parts parts = {NO_BYTES, NO_BYTES, NO_BYTES, 0};
    for (bool is_wanted = !profile; text.len;) {
        struct bytes value = bytes_trim(bytes_cut(&text, '\n'));
        if (bytes_skip(&value, "[")) {
            bytes_skip(&value, "profile ");
            is_wanted = bytes_is(bytes_trim(bytes_cut(&value, ']')), profile ? profile : "default");
            continue;
        }
        bytes_skip(&value, "export ");
        struct bytes name = bytes_trim(bytes_cut(&value, '='));
        struct bytes *part = bytes_is_nocase(name, AWS_ID_VARIABLE)        ? &parts.id
                             : bytes_is_nocase(name, AWS_SECRET_VARIABLE)  ? &parts.secret
                             : bytes_is_nocase(name, AWS_SESSION_VARIABLE) ? &parts.session
                                                                           : NULL;
        value = bytes_trim(value);
        bytes_take(&value, is_one_of(bytes_peek(value, 0), "'\""));
        if (part && is_wanted)
            *part = bytes_take_until(&value, "'\" \t");
    }
    return parts;
}

static struct parts read_json(const cJSON *json, struct key *key)
{
    millis expiry = 0, soonest = clock_wall() + SECONDS(10);
    if (json_get(json, "Credentials"))
        json = json_get(json, "Credentials"); /* as `aws sts` prints it */
    if (clock_parse(bytes_of(json_text(json, "Expiration")), &expiry))
        key->renewal = expiry - RENEWAL_MARGIN > soonest ? expiry - RENEWAL_MARGIN : soonest;
    return (struct parts){bytes_of(json_text(json, "AccessKeyId")),
                          bytes_of(json_text(json, "SecretAccessKey")),
                          bytes_of(json_text(json, "SessionToken")), expiry};
}

static bool check_part(struct bytes value, const char *name, struct error *error)
{
    return key_check(value, error) || fail_in(error, "%s", name);
}

static bool read_key(UNUSED const struct config *config, const struct credential *credential,
                     const struct fetched *fetched, struct key *key, struct error *error)
{
    const char *profile = credential->source.profile;
    struct bytes text = bytes_trim(buf_view(&fetched->text));
    const struct variables *set = fetched->siblings;
    AUTO_JSON *json = bytes_starts(text, "{") ? json_parse(text) : NULL;
    struct parts parts = json  ? read_json(json, key)
                         : set ? (struct parts){text, sibling(set, AWS_SECRET_VARIABLE),
                                                sibling(set, AWS_SESSION_VARIABLE), 0}
                               : read_profile(text, profile);

    if (parts.expiry && parts.expiry <= clock_wall())
        return fail(error, "its Expiration has passed; log in to AWS again");
    if (parts.id.len == 0)
        return fail(error, "it has neither AccessKeyId in JSON nor aws_access_key_id under [%s]",
                    profile ? profile : "default");
    if (parts.secret.len == 0)
        return fail(error,
                    "the ID has no " AWS_SECRET_VARIABLE " beside it; add that in the same place");
    if (!check_part(parts.id, AWS_ID_VARIABLE, error) ||
        !check_part(parts.secret, AWS_SECRET_VARIABLE, error) ||
        (parts.session.len && !check_part(parts.session, AWS_SESSION_VARIABLE, error)))
        return false;

    key->secret = secret_new(parts.id);
    key->signing = secret_new(parts.secret);
    key->session = parts.session.len ? secret_new(parts.session) : NULL;
    return true;
}

static bool add_stand_in(struct strvec *variables, UNUSED const char *project,
                         UNUSED struct stand_in_place place, UNUSED struct error *error)
{
    if (strv_value(strvec_items(variables), AWS_ID_VARIABLE))
        strvec_set(variables, BYTES(AWS_SECRET_VARIABLE), BYTES(STAND_IN_SECRET));
    return true;
}

const struct credential_ops aws_ops = {
    .read = read_key,
    .add_stand_in = add_stand_in,
    .stand_in_secret = STAND_IN_SECRET,
};
