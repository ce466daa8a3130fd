#include "bench/turn.h"

#include "base/buf.h"

#define MODEL "\"model\":\"claude-sonnet-4-5\""
#define CODE                                                                                       \
    "    for (size_t i = 0; i < count; i++) {\\n        if (!is_ready(&items[i]))\\n"              \
    "            return fail(error, \\\"item %zu is not ready\\\", i);\\n    }\\n"

enum { CONVERSATION = 200 * 1000, CODE_IN_A_RESULT = 10, DELTAS = 498 };

struct bytes turn_request(void)
{
    static struct buf text;
    if (buf_len(&text))
        return buf_view(&text);
    buf_add_text(&text, "{" MODEL ",\"messages\":[");
    while (buf_len(&text) < CONVERSATION) {
        buf_add_text(&text, "{\"role\":\"assistant\",\"content\":[{\"type\":\"tool_use\",\"id\":"
                            "\"toolu_1\",\"name\":\"Read\",\"input\":{\"file_path\":\"main.c\"}}]},"
                            "{\"role\":\"user\",\"content\":[{\"type\":\"tool_result\","
                            "\"tool_use_id\":\"toolu_1\",\"content\":\"");
        for (int i = 0; i < CODE_IN_A_RESULT; i++)
            buf_add_text(&text, CODE);
        buf_add_text(&text, "\"}]},");
    }
    buf_add_text(&text, "{\"role\":\"user\",\"content\":\"Go on\"}],\"max_tokens\":32000,"
                        "\"stream\":true}");
    return buf_view(&text);
}

static void add_event(struct buf *text, const char *type, const char *rest)
{
    buf_printf(text, "event: %s\ndata: {\"type\":\"%s\",%s}\n\n", type, type, rest);
}

struct bytes turn_response(void)
{
    static struct buf text;
    if (buf_len(&text))
        return buf_view(&text);
    add_event(&text, "message_start",
              "\"message\":{" MODEL ",\"usage\":{\"input_tokens\":5,"
              "\"cache_read_input_tokens\":50000}}");
    for (int i = 0; i < DELTAS; i++)
        add_event(&text, "content_block_delta",
                  "\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\" a few more words\"}");
    add_event(&text, "message_delta", "\"usage\":{\"output_tokens\":1200}");
    return bytes_of(buf_string(&text));
}
