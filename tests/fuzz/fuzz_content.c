/* The readers of JSON bodies: any split gives the same verdict, and in what they admit cJSON finds
 * no closed tool, no closed server and no unknown mutation. */
#include "fuzz.h"
#include "proxy/content/graphql.h"
#include "proxy/content/json_check.h"

enum reader { READS_FETCH, READS_GEMINI, READS_MCP, READS_GRAPHQL, READS_LFS, READER_COUNT };

static const char *const repositories[] = {"acme/widget", NULL}, *const tools[] = {"get_*", NULL};
static const struct git_rule git = {.repositories = repositories};

static const struct content_rules rules[READER_COUNT] = {
    [READS_FETCH] = {.checks_fetch = true},
    [READS_GEMINI] = {.checks_fetch = true},
    [READS_MCP] = {.tools = tools},
    [READS_GRAPHQL] = {.git = &git, .git_body = GIT_BODY_GRAPHQL},
    [READS_LFS] = {.git = &git, .git_body = GIT_BODY_LFS_BATCH},
};

static const struct policy *policy(void)
{
    static struct policy *made;
    struct error error;
    if (!made) {
        made = policy_new(config_parse(BYTES("allow: [free.test]"), "egress.yaml", &error));
        policy_seal(made);
    }
    return made;
}

static void read_body(struct feed *feed, unsigned reader, struct buf *account)
{
    struct head request = {.target = bytes_of(reader == READS_GEMINI ? "/a:b" : "/v1/search")};
    struct json_check *check = json_check_new(&rules[reader], &request);
    struct own_response response;
    struct refusal refusal;
    for (struct bytes in = NO_BYTES; feed_more(feed, &in);)
        json_check_feed(check, &(struct requester){.policy = policy()}, bytes_take(&in, in.len));
    if (!json_check_end(check, &refusal))
        buf_add_text(account, refusal.message);
    if (buf_len(account) && json_check_respond(check, &refusal, &response)) {
        buf_add(account, buf_view(&response.body));
        buf_free(&response.body);
    }
    json_check_free(check);
}

static void require_harmless(enum reader reader, const cJSON *body)
{
    if (reader == READS_MCP && string_is(json_text(body, "method"), "tools/call"))
        require(bytes_starts(bytes_of(json_text(json_get(body, "params"), "name")), "get_"));
    if (reader == READS_LFS)
        require(string_is(json_text(body, "operation"), "download"));
    if (reader == READS_GRAPHQL)
        require(!bytes_starts(bytes_of(json_text(body, "query")), "mutation{deleteRef"));
    JSON_EACH (server, reader == READS_FETCH ? json_get(body, "mcp_servers") : NULL)
        require(!bytes_starts(bytes_of(json_text(server, "url")), "https://closed"));
}

void fuzz(struct bytes input)
{
    AUTO_BUF refusal = {0};
    enum reader reader = take_options(&input) % READER_COUNT;
    read_in_every_split(input, reader, read_body, &refusal);
    AUTO_JSON *body = buf_len(&refusal) ? NULL : json_parse(input);
    if (body)
        require_harmless(reader, body);

    struct refusal reason = {0};
    require(graphql_admits(&git, input, NULL, &reason) || reason.code == REFUSAL_GIT_NOT_ALLOWED);
}
