/* The commands of a push: any split gives the same verdict, and an admitted push names no ref but
 * a granted branch. */
#include "fuzz.h"
#include "proxy/content/git_push.h"

static void require_only_granted(struct bytes commands)
{
    uint64_t length;
    while (bytes_to_number(bytes_take(&commands, 4), 16, UINT16_MAX, &length) && length) {
        struct bytes line = bytes_take(&commands, length - 4), old = bytes_cut(&line, ' ');
        if (bytes_is(old, "shallow"))
            continue;
        require(!bytes_is(bytes_cut(&line, ' '), "0000000000000000000000000000000000000000"));
        require(bytes_starts(line, "refs/heads/agent/") && !bytes_has(bytes_cut(&line, 0), ".."));
    }
}

static void read_push(struct feed *feed, UNUSED unsigned options, struct buf *account)
{
    const struct git_rule rule = {STRV("acme/widget"), STRV(AGENT_BRANCHES), 1};
    struct git_push push = {0};
    struct own_response response;
    struct refusal refusal;
    struct bytes body = NO_BYTES;
    bool is_judged = false;
    while (!is_judged && feed_more(feed, &body))
        is_judged = git_push_read(&push, &rule, body, false);
    require(is_judged || git_push_read(&push, &rule, body, true));

    buf_add_text(account, push.cause);
    git_rule_explain(&rule, "it is refused", &refusal);
    if (!push.cause) {
        require_only_granted(body);
    } else if (git_push_respond(&push, &refusal, &response)) {
        require(bytes_ends(buf_view(&response.body), "0000"));
        buf_add(account, buf_view(&response.body));
        buf_free(&response.body);
    }
    git_push_free(&push);
}

void fuzz(struct bytes input)
{
    AUTO_BUF account = {0};
    read_in_every_split(input, 0, read_push, &account);
}
