#include "proxy/policy/places.h"

#include "base/encoding.h"
#include "proxy/http/body_fields.h"
#include "proxy/policy/oauth_emulator.h"
#include "proxy/policy/scope.h"
#include "proxy/policy/signing.h"
#include "tokens/token.h"

enum place_kind { PLACE_HEADER, PLACE_QUERY, PLACE_PATH, PLACE_BODY, PLACE_SUBPROTOCOL };

struct place {
    enum place_kind kind;
    struct bytes name;   /* as the request spells it; for a pattern, the pattern */
    const char *guarded; /* as the host's rules do; NULL if anything may stand here */
};

enum {
    LONGEST_SCHEME = 24,      /* the word before a token */
    LONGEST_PLACEHOLDER = 16, /* a password beside a token, such as x-oauth-basic */
    SHORTEST_KEY = 20,
    SHORTEST_UNMARKED_KEY = 32,
};

/* CGI and PHP read all of these as underscores. */
static int fold(int c)
{
    return is_one_of(c, "_. +") ? '-' : to_lower(c);
}

static bool folds_equal(struct bytes a, struct bytes b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (fold(bytes_peek(a, i)) != fold(bytes_peek(b, i)))
            return false;
    return true;
}

const char *place_among(strv list, struct bytes name)
{
    for (; list && *list; list++)
        if (folds_equal(name, bytes_of(*list)))
            return *list;
    return NULL;
}

static bool declares(const struct grant *grant, const struct place *place)
{
    const struct places *places = &grant->credential->places;
    const char *header = place_among(places->headers, place->name);
    switch (place->kind) {
    case PLACE_HEADER:
        return header && bytes_is_nocase(place->name, header);
    case PLACE_QUERY:
        return strv_has(places->query, place->name);
    case PLACE_BODY:
        return strv_has(places->body, place->name);
    case PLACE_PATH:
        return strv_has(places->path, place->name);
    default:
        return strv_has(places->subprotocol, place->name);
    }
}

static const char *noun_for(const struct place *place)
{
    static const char *const nouns[] = {"header", "query parameter", "path", "body field",
                                        "subprotocol"};
    return nouns[place->kind];
}

static bool is_authorization(const struct place *place)
{
    return place->kind == PLACE_HEADER && bytes_is_nocase(place->name, "Authorization");
}

static bool tolerate_foreign(const struct inspection *in, const struct place *place)
{
    const struct host_rules *host_rules = in->verdict->host_rules;
    if (!place->guarded || host_rules->admits_foreign_keys)
        return true;

    const struct rule *rule = host_rules->grants;
    while (rule->grant->credential->allows_foreign_keys)
        rule = rule->next;
    const char *name = rule->grant->credential->name;
    return refuse(in->refusal, REFUSAL_FOREIGN_CREDENTIAL,
                  "The %s %s holds a credential that is not this sandbox's token for %s. Send $%s, "
                  "or, to let other keys through, set `foreign_keys: allow` for %s in egress.yaml.",
                  noun_for(place), place->guarded, in->destination->host.name, name, name);
}

static bool refuse_too_many(const struct inspection *in)
{
    return refuse(in->refusal, REFUSAL_BAD_REQUEST,
                  "The request holds more than %d tokens. Send fewer.", MOST_SWAPS);
}

const struct grant *places_accept(const struct inspection *in, struct token_digest token)
{
    struct verdict *verdict = in->verdict;
    const struct token_entry *entry = policy_token_by_digest(in->policy, token);
    if (!entry) {
        refusal_set(in->refusal, REFUSAL_TOKEN_INVALID,
                    "This token is not valid here: it is unknown, was rotated or revoked, has "
                    "expired, or belongs to "
                    "another sandbox. Start the command again with `hermes-egress run`, or take "
                    "new tokens from `hermes-egress env` or `hermes-egress token mint`.");
        return NULL;
    }

    const struct grant *grant = policy_grant(in->policy, entry->credential);
    for (size_t i = 0; i < verdict->token_count; i++)
        if (verdict->token_entries[i] == entry)
            return grant;
    if (verdict->token_count == MOST_SWAPS && !refuse_too_many(in))
        return NULL;
    verdict->grant = verdict->grant ? verdict->grant : grant;
    verdict->token_entries[verdict->token_count++] = entry;
    return grant;
}

bool places_bind(const struct inspection *in, const struct grant *grant)
{
    const char *name = grant->credential->name;
    return host_rules_have_grant(in->verdict->host_rules, grant) ||
           refuse(in->refusal, REFUSAL_TOKEN_WRONG_HOST,
                  "The token of %s is not for %s. If its key belongs there, run outside the "
                  "sandbox: hermes-egress protect %s %s",
                  name, in->destination->host.name, name,
                  host_format_short(&in->destination->host).text);
}

static bool is_declared_for(const struct inspection *in, struct bytes token,
                            const struct place *place)
{
    const struct token_entry *entry = policy_token(in->policy, token);
    return entry && declares(policy_grant(in->policy, entry->credential), place);
}

/* Judges what stands where a key would. `*swap_for` is set if it is a token to be swapped. */
static bool judge(const struct inspection *in, const struct place *place, struct bytes value,
                  const struct grant **swap_for)
{
    *swap_for = NULL;
    if (!token_appears_in(value))
        return value.len == 0 || tolerate_foreign(in, place);

    if (!place->guarded && !is_authorization(place) && !is_declared_for(in, value, place))
        return true; /* inert text */
    if (place->kind == PLACE_QUERY && signing_is_query_place(place->name))
        return signing_refuse(in->refusal,
                              "a presigned URL would hand out the key's ID and a signature that "
                              "works outside. Make the request with the SDK instead");
    const struct grant *grant = places_accept(in, token_digest(value));
    if (!grant || !places_bind(in, grant))
        return false;
    *swap_for = declares(grant, place) ? grant : NULL;
    return true;
}

static bool add_swap(const struct inspection *in, struct swap swap)
{
    if (!swap.grant && !swap.user_grant)
        return true;
    if (in->verdict->swap_count == MOST_SWAPS)
        return refuse_too_many(in);
    in->verdict->swaps[in->verdict->swap_count++] = swap;
    return true;
}

static bool inspect_value(const struct inspection *in, const struct place *place,
                          struct bytes value, struct swap swap)
{
    return judge(in, place, value, &swap.grant) && add_swap(in, swap);
}

static bool inspect_encoded(const struct inspection *in, const struct place *place,
                            struct swap swap)
{
    AUTO_BUF decoded = {0};
    percent_decode(swap.at, &decoded);
    return inspect_value(in, place, buf_view(&decoded), swap);
}

/* Providers take a key as the user name too. One that we know has no long user names but emails. */
static bool user_may_be_key(const struct grant *beside, struct bytes user)
{
    return (user.len >= SHORTEST_KEY && catalogue_prefix(user).len) ||
           (user.len >= SHORTEST_UNMARKED_KEY && !bytes_has(user, "@") && beside &&
            beside->credential->provider);
}

/* RFC 7617 */
static bool inspect_basic(const struct inspection *in, const struct place *place, struct swap swap)
{
    AUTO_BUF decoded = {0};
    if (!base64_decode(swap.at, &decoded) || !bytes_has(buf_view(&decoded), ":"))
        return tolerate_foreign(in, place);

    struct bytes password = buf_view(&decoded), user = bytes_cut(&password, ':');
    bool in_user = token_appears_in(user), in_password = token_appears_in(password);
    if (!in_user && !in_password)
        return (user.len == 0 && password.len == 0) || tolerate_foreign(in, place);
    if ((in_user && !judge(in, place, user, &swap.user_grant)) ||
        (in_password && !judge(in, place, password, &swap.grant)))
        return false;

    bool other_half_may_be_key = (!in_password && password.len > LONGEST_PLACEHOLDER) ||
                                 (!in_password && catalogue_prefix(password).len) ||
                                 (!in_user && user_may_be_key(swap.grant, user));
    swap.form = SWAP_IN_BASIC;
    return (!other_half_may_be_key || tolerate_foreign(in, place)) && add_swap(in, swap);
}

static bool inspect_signature(const struct inspection *in, struct bytes scheme, struct swap swap)
{
    struct bytes id;
    if (!signing_read(in->request, scheme, swap.at, &id, &in->verdict->needs_body, in->refusal))
        return false;

    swap.form = SWAP_SIGNATURE;
    swap.grant = places_accept(in, token_digest(id));
    if (!swap.grant || !places_bind(in, swap.grant))
        return false;
    return swap.grant->signing
               ? add_swap(in, swap)
               : signing_refuse(in->refusal, "its token is not that of " AWS_ID_VARIABLE);
}

static bool is_scheme_byte(int c)
{
    return is_alnum(c) || c == '-';
}

static bool inspect_header(const struct inspection *in, const struct place *place, size_t index)
{
    struct bytes value = in->request->fields.items[index].value, rest = value;
    struct bytes scheme = bytes_take_while(&rest, is_scheme_byte);
    bool has_scheme = scheme.len <= LONGEST_SCHEME && bytes_take_while(&rest, is_blank).len;

    if (place_among(STRV("Bearer", "Basic", "token", "Key"), value))
        return true; /* what a client sends for a variable that is empty */
    if (has_scheme && bytes_is_nocase(scheme, "Basic") && !token_appears_in(rest))
        return inspect_basic(in, place, (struct swap){.field = index, .at = rest});

    struct swap swap = {.field = index, .at = has_scheme ? rest : value};
    if (has_scheme && bytes_starts(scheme, "AWS") && is_authorization(place) &&
        token_appears_in(rest))
        return inspect_signature(in, scheme, swap);

    /* Google's SDKs may skip the token endpoint, and send an assertion that they signed themselves.
     */
    AUTO_BUF inner = {0};
    bool is_assertion = in->policy->has_minted_keys && token_in_assertion(swap.at, &inner);
    return inspect_value(in, place, is_assertion ? buf_view(&inner) : swap.at, swap);
}

/* Which guarded places have been met. A server may read either of two, so a second is refused. */
struct seen {
    const char *names[2 * MOST_SWAPS];
    size_t count;
};

static bool note_once(const struct inspection *in, struct seen *seen, const struct place *place)
{
    if (!place->guarded)
        return true;

    bool repeated = seen->count == COUNT(seen->names);
    for (size_t i = 0; i < seen->count; i++)
        repeated |= seen->names[i] == place->guarded;
    if (repeated)
        return refuse(in->refusal, REFUSAL_FOREIGN_CREDENTIAL,
                      "The %s %s can hold a key, and is repeated. Send it once.", noun_for(place),
                      place->guarded);
    seen->names[seen->count++] = place->guarded;
    return true;
}

/* The two sides of the {} in a pattern. */
static struct bytes pattern_split(const char *pattern, struct bytes *after)
{
    *after = bytes_of(pattern);
    struct bytes before = bytes_take(after, bytes_find(*after, BYTES("{}")));
    bytes_take(after, 2);
    return before;
}

static bool inspect_subprotocols(const struct inspection *in, struct seen *seen, size_t index)
{
    strv patterns = strvec_items(&in->verdict->host_rules->guarded.subprotocol);
    for (struct bytes list = in->request->fields.items[index].value, item;
         list_next_item(&list, &item);)
        for (strv pattern = patterns; *pattern; pattern++) {
            struct bytes after, before = pattern_split(*pattern, &after), value = item;
            if (!bytes_equal_nocase(bytes_take(&value, before.len), before) ||
                (before.len == 0 && !token_appears_in(value)))
                continue;

            struct place place = {PLACE_SUBPROTOCOL, bytes_of(*pattern), *pattern};
            if (!note_once(in, seen, &place) ||
                !inspect_value(in, &place, value, (struct swap){.field = index, .at = value}))
                return false;
            break;
        }
    return true;
}

static bool inspect_headers(const struct inspection *in)
{
    strv guarded = strvec_items(&in->verdict->host_rules->guarded.headers);
    struct seen seen = {.count = 0};

    for (size_t i = 0; i < in->request->fields.count; i++) {
        const struct field *field = &in->request->fields.items[i];
        struct place place = {PLACE_HEADER, field->name, place_among(guarded, field->name)};
        if (field->kind == FIELD_SUBPROTOCOL && !inspect_subprotocols(in, &seen, i))
            return false;
        if (!place.guarded && field->kind != FIELD_AUTHORIZATION && !token_appears_in(field->value))
            continue;
        if (!note_once(in, &seen, &place) || !inspect_header(in, &place, i))
            return false;
    }
    return true;
}

/* A query, or a body. */
struct field_walk {
    const struct inspection *in;
    enum place_kind kind;
    strv guarded;
    struct seen seen;
};

static bool is_name_padding(int c)
{
    return is_space(c) || c == '+';
}

/* Some servers read key[] as key, drop spaces before a name, or end it at a NUL. */
static struct bytes stem_of(struct bytes name)
{
    bytes_take_while(&name, is_name_padding);
    name = bytes_cut(&name, '\0');
    return bytes_trim(bytes_cut(&name, '['));
}

/* A server that does not split at semicolons would find the key inside another field's value. */
static bool inspect_field(void *owner, const struct body_field *field)
{
    static const enum swap_form forms[] = {[SYNTAX_JSON] = SWAP_IN_JSON,
                                           [SYNTAX_FORM] = SWAP_IN_QUERY,
                                           [SYNTAX_MULTIPART] = SWAP_AS_IS};
    struct field_walk *walk = owner;
    struct place place = {walk->kind, field->name,
                          place_among(walk->guarded, stem_of(field->name))};
    struct swap swap = {forms[field->syntax], walk->kind == PLACE_BODY ? SWAP_BODY : SWAP_TARGET,
                        .at = field->raw};
    if (!place.guarded && walk->kind == PLACE_BODY)
        return true;
    if (!note_once(walk->in, &walk->seen, &place) ||
        !judge(walk->in, &place, field->value, &swap.grant))
        return false;
    if (swap.grant && field->is_ambiguous)
        return refuse(walk->in->refusal, REFUSAL_BAD_REQUEST,
                      "A server could take the %s %s for something else. Separate it from its "
                      "neighbours with &, declare a JSON body as such, and give a multipart field "
                      "no file name.",
                      noun_for(&place), place.guarded);
    return add_swap(walk->in, swap);
}

static bool inspect_query(const struct inspection *in)
{
    struct field_walk walk = {in, PLACE_QUERY,
                              .guarded = strvec_items(&in->verdict->host_rules->guarded.query)};
    struct bytes query = request_query(in->request);
    return (!*walk.guarded && !token_appears_in(query)) ||
           form_visit_fields(query, inspect_field, &walk) == BODY_READ;
}

static struct bytes content_type(const struct head *request)
{
    const struct field *field = fields_find(&request->fields, FIELD_CONTENT_TYPE);
    return field ? field->value : NO_BYTES;
}

bool places_need_body(const struct inspection *in)
{
    return in->verdict->host_rules->guarded.body.count && request_has_body(in->request) &&
           (body_may_have_fields(content_type(in->request)) ||
            fields_count(&in->request->fields, FIELD_CONTENT_TYPE) > 1);
}

static bool is_guarded_in_body(const void *owner, struct bytes name)
{
    const struct host_rules *host_rules = owner;
    return place_among(strvec_items(&host_rules->guarded.body), stem_of(name));
}

/* It keeps one field more than note_once() admits, so that one is refused as a repeat. */
struct body_excerpt *places_excerpt_body(const struct inspection *in, struct bytes body)
{
    return body_excerpt_new(content_type(in->request), body, COUNT((struct seen){0}.names) + 1,
                            is_guarded_in_body, in->verdict->host_rules);
}

bool places_inspect_body(const struct inspection *in, struct bytes body,
                         const struct body_excerpt *excerpt)
{
    const struct fields *fields = &in->request->fields;
    const struct field *coding = fields_find(fields, FIELD_CONTENT_ENCODING);
    struct field_walk walk = {in, PLACE_BODY,
                              .guarded = strvec_items(&in->verdict->host_rules->guarded.body)};
    size_t swaps_before = in->verdict->swap_count;

    bool is_legible = fields_count(fields, FIELD_CONTENT_TYPE) <= 1 &&
                      (!coding || bytes_is_nocase(coding->value, "identity"));
    enum body_reading reading =
        !is_legible ? BODY_MALFORMED
        : excerpt   ? body_excerpt_visit(excerpt, inspect_field, &walk)
                    : body_visit_fields(content_type(in->request), body, inspect_field, &walk);
    if (reading != BODY_MALFORMED)
        return reading == BODY_READ;

    in->verdict->swap_count = swaps_before;
    return in->verdict->host_rules->admits_foreign_keys ||
           refuse(in->refusal, REFUSAL_BAD_REQUEST,
                  "A body for %s can hold a key, and this one cannot be checked. Send well-formed "
                  "JSON in UTF-8 or a form, uncompressed.",
                  in->destination->host.name);
}

/* Finds the part of `path` that fills the pattern's {}. */
static bool fills_pattern(const char *pattern, struct bytes path, struct bytes *value)
{
    struct bytes after, before = pattern_split(pattern, &after);
    if (!bytes_equal_nocase(bytes_take(&path, before.len), before))
        return false;

    char stops[] = {'/', (char)(after.len ? bytes_peek(after, 0) : '/'), '\0'};
    *value = bytes_take_until(&path, stops);
    return true;
}

static bool inspect_path(const struct inspection *in)
{
    strv patterns = strvec_items(&in->verdict->host_rules->guarded.path);
    struct bytes path = request_path(in->request), value;
    AUTO_BUF decoded = {0};
    if (!*patterns)
        return true;

    percent_decode(path, &decoded);
    for (; *patterns; patterns++) {
        struct place place = {PLACE_PATH, bytes_of(*patterns), *patterns};
        if ((!path_is_plain(path) || bytes_starts(buf_view(&decoded), "//")) &&
            !tolerate_foreign(in, &place))
            return false;
        if (fills_pattern(*patterns, path, &value))
            return inspect_encoded(in, &place,
                                   (struct swap){SWAP_IN_PATH, SWAP_TARGET, .at = value});
        if (fills_pattern(*patterns, buf_view(&decoded), &value))
            return tolerate_foreign(in, &place);
    }
    return true;
}

bool places_inspect(const struct inspection *in)
{
    return inspect_path(in) && inspect_query(in) && inspect_headers(in);
}
