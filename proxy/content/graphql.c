/* Every object in GitHub's schema leads to every other. So a field that has a selection of its own
 * must be known, and what it leads to decides what may be selected next. */
#include "proxy/content/graphql.h"

enum { MOST_DEPTH = 40 };

enum place { NOWHERE, AT_QUERY, AT_MUTATION, IN_REPOSITORY, IN_ACCOUNT, IN_CARD, IN_SCHEMA };

/* clang-format off */
static const char *const parts_of_repository[] = {
    "nodes", "edges", "node", "pageInfo", "repository", "parent", "headRepository", "baseRepository",
    "pullRequest", "pullRequests", "issue", "issues", "issueOrPullRequest", "pullRequestTemplates",
    "issueTemplates", "ref", "defaultBranchRef", "baseRef", "headRef", "compare", "target",
    "branchProtectionRule", "commits", "commit", "mergeCommit", "potentialMergeCommit", "files",
    "comments", "commentEdge", "reviews", "latestReviews", "reviewRequests", "reviewThreads",
    "reactionGroups", "labels", "milestone", "milestones", "autoMergeRequest", "statusCheckRollup",
    "contexts", "checkSuite", "workflowRun", "workflow", "checkRunCountsByState",
    "statusContextCountsByState", "primaryLanguage", "licenseInfo", "authors", NULL,
}, *const accounts[] = {
    "owner", "headRepositoryOwner", "author", "user", "users", "assignees", "assignedActors",
    "assignableUsers", "mergedBy", "enabledBy", "requestedReviewer", NULL,
}, *const types_in_repository[] = {
    "Repository", "PullRequest", "Issue", "Commit", "CheckRun", "StatusContext", NULL,
};
/* clang-format on */

struct parser {
    const struct git_rule *rule;
    const cJSON *variables;
    struct bytes rest;
    struct bytes token;   /* empty at the end, and at anything that we do not read */
    struct bytes refused; /* the field that was, if any */
};

static bool is_ignored(int c)
{
    return is_one_of(c, " \t\r\n,");
}

static bool is_name_byte(int c)
{
    return is_alnum(c) || c == '_';
}

/* Comments and block strings are not read, since parsers differ in where they end. */
static size_t string_length(struct bytes text)
{
    size_t at = 1;
    while (bytes_peek(text, at) >= ' ' && text.ptr[at] != '"')
        at += text.ptr[at] == '\\' ? 2 : 1;
    return bytes_peek(text, at) == '"' && !bytes_starts(text, "\"\"\"") ? at + 1 : 0;
}

/* Returns the token that it leaves. */
static struct bytes advance(struct parser *parser)
{
    struct bytes left = parser->token, *rest = &parser->rest;
    bytes_take_while(rest, is_ignored);
    int c = bytes_peek(*rest, 0);
    parser->token = is_name_byte(c)              ? bytes_take_while(rest, is_name_byte)
                    : c == '"'                   ? bytes_take(rest, string_length(*rest))
                    : bytes_starts(*rest, "...") ? bytes_take(rest, 3)
                                                 : bytes_take(rest, is_one_of(c, "{}()[]:=!$@.+-"));
    return left;
}

static bool skip(struct parser *parser, const char *token)
{
    return bytes_is(parser->token, token) && advance(parser).len;
}

static bool take_name(struct parser *parser, struct bytes *out)
{
    return is_name_byte(bytes_peek(parser->token, 0)) && (*out = advance(parser)).len;
}

static bool skip_arguments(struct parser *parser)
{
    if (!skip(parser, "("))
        return true;
    while (!skip(parser, ")"))
        if (bytes_is(parser->token, "(") || !advance(parser).len)
            return false;
    return true;
}

static bool skip_directives(struct parser *parser)
{
    for (struct bytes name; skip(parser, "@");)
        if (!take_name(parser, &name) || !skip_arguments(parser))
            return false;
    return true;
}

static struct bytes take_text(struct parser *parser)
{
    struct bytes name;
    if (bytes_starts(parser->token, "\"")) {
        struct bytes quoted = advance(parser);
        return bytes_first(bytes_from(quoted, 1), quoted.len - 2);
    }
    AUTO_STRING *variable = skip(parser, "$") && take_name(parser, &name) ? bytes_copy(name) : NULL;
    return bytes_of(variable ? json_text(parser->variables, variable) : NULL);
}

static bool names_granted_repository(struct parser *parser)
{
    struct bytes owner = NO_BYTES, name = NO_BYTES, key;
    if (!skip(parser, "("))
        return false;
    while (take_name(parser, &key) && skip(parser, ":")) {
        struct bytes *value = bytes_is(key, "owner")  ? &owner
                              : bytes_is(key, "name") ? &name
                                                      : NULL;
        if (!value || value->len || !(*value = take_text(parser)).len || bytes_has(*value, "/"))
            return false;
    }
    AUTO_STRING *whole = string_format("%.*s/%.*s", BYTES_ARG(owner), BYTES_ARG(name));
    return skip(parser, ")") && git_rule_has_repository(parser->rule, bytes_of(whole));
}

static enum place place_behind(enum place place, struct bytes field)
{
    switch (place) {
    case AT_QUERY:
        return strv_has(STRV("viewer", "rateLimit"), field)  ? IN_ACCOUNT
               : strv_has(STRV("__type", "__schema"), field) ? IN_SCHEMA
                                                             : NOWHERE;
    case AT_MUTATION:
        return strv_has(STRV("createPullRequest", "addComment"), field) ? IN_REPOSITORY : NOWHERE;
    case IN_REPOSITORY:
        return strv_has(parts_of_repository, field)                    ? IN_REPOSITORY
               : strv_has(accounts, field)                             ? IN_ACCOUNT
               : strv_has(STRV("projectItems", "projectCards"), field) ? IN_CARD
                                                                       : NOWHERE;
    case IN_CARD:
        return strv_has(STRV("nodes", "pageInfo", "project", "column", "fieldValueByName"), field)
                   ? IN_CARD
                   : NOWHERE;
    case IN_ACCOUNT:
        return strv_has(STRV("nodes", "pageInfo", "organization"), field) ? IN_ACCOUNT : NOWHERE;
    default:
        return place;
    }
}

/* A fragment applies only to objects of its type, wherever it is used. */
static enum place place_of_type(struct bytes type)
{
    return strv_has(types_in_repository, type) ? IN_REPOSITORY
           : bytes_starts(type, "__")          ? IN_SCHEMA
                                               : IN_ACCOUNT;
}

static bool read_selection(struct parser *parser, enum place place, size_t depth);

static bool read_field(struct parser *parser, enum place place, size_t depth)
{
    struct bytes field;
    if (!take_name(parser, &field) || (skip(parser, ":") && !take_name(parser, &field)))
        return false;

    bool is_repository = place == AT_QUERY && bytes_is(field, "repository");
    enum place inner = !is_repository                     ? place_behind(place, field)
                       : names_granted_repository(parser) ? IN_REPOSITORY
                                                          : NOWHERE;
    bool is_read = (is_repository || skip_arguments(parser)) && skip_directives(parser);
    bool is_leaf = !bytes_is(parser->token, "{") && (depth > 0 || bytes_is(field, "__typename"));
    if (inner == NOWHERE && !is_leaf)
        parser->refused = field;
    return is_read && (is_leaf || read_selection(parser, inner, depth + 1));
}

/* What follows its three dots. At the top it could hide a mutation. */
static bool read_fragment_use(struct parser *parser, enum place place, size_t depth)
{
    struct bytes name;
    if (depth == 0)
        return false;
    if (skip(parser, "on"))
        return take_name(parser, &name) && skip_directives(parser) &&
               read_selection(parser, place_of_type(name), depth + 1);
    if (take_name(parser, &name))
        return skip_directives(parser);
    return skip_directives(parser) && read_selection(parser, place, depth + 1);
}

static bool read_selection(struct parser *parser, enum place place, size_t depth)
{
    if (place == NOWHERE || depth > MOST_DEPTH || !skip(parser, "{"))
        return false;
    while (!skip(parser, "}"))
        if (!(skip(parser, "...") ? read_fragment_use : read_field)(parser, place, depth))
            return false;
    return true;
}

static bool read_definition(struct parser *parser)
{
    struct bytes name;
    if (skip(parser, "fragment"))
        return take_name(parser, &name) && bytes_is(parser->token, "on") &&
               read_fragment_use(parser, IN_ACCOUNT, 1);

    enum place place = skip(parser, "mutation") ? AT_MUTATION : AT_QUERY;
    if (place == AT_MUTATION || skip(parser, "query"))
        take_name(parser, &name);
    return skip_arguments(parser) && skip_directives(parser) && read_selection(parser, place, 0);
}

bool graphql_admits(const struct git_rule *rule, struct bytes document, const cJSON *variables,
                    struct refusal *refusal)
{
    struct parser parser = {rule, variables, document, NO_BYTES, NO_BYTES};
    bool is_sound;
    advance(&parser);
    do
        is_sound = read_definition(&parser);
    while (is_sound && parser.token.len);
    if (is_sound && parser.rest.len == 0)
        return true;

    AUTO_STRING *cause =
        string_format("its GraphQL field `%.*s` is not known to be within the grant",
                      BYTES_ARG(bytes_first(parser.refused, 64)));
    git_rule_explain(rule,
                     parser.refused.len ? cause
                                        : "its GraphQL is malformed, or has a comment, a block "
                                          "string or a fragment at its top",
                     refusal);
    return false;
}
