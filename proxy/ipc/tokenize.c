#include "proxy/ipc/tokenize.h"

#include <unistd.h>

#include "proxy/ipc/control.h"

#define PARTS(tokenized)                                                                           \
    {                                                                                              \
        &(tokenized)->tokens, &(tokenized)->granted, &(tokenized)->withheld, &(tokenized)->texts,  \
            &(tokenized)->replaced, &(tokenized)->warnings, &(tokenized)->project                  \
    }

void tokenized_free(struct tokenized *tokenized)
{
    struct strvec *parts[] = PARTS(tokenized);
    for (size_t i = 0; i < COUNT(parts); i++)
        strvec_free(parts[i]);
}

bool tokenize_request(const char *sandbox, strv texts, struct tokenized *out, struct error *error)
{
    struct buf request = GUARDED_BUF;
    AUTO_BUF reply = GUARDED_BUF;
    wire_put_text(&request, sandbox);
    wire_put_strv(&request, texts);
    wire_put_strv(&request, (strv)environ);
    if (!control_call(CONTROL_TOKENIZE, &request, &reply, error))
        return false;

    struct wire in = {buf_view(&reply), false};
    struct strvec *parts[] = PARTS(out);
    for (size_t i = 0; i < COUNT(parts); i++)
        wire_strvec(&in, parts[i]);
    return (wire_done(&in) && out->texts.count == strv_count(texts)) ||
           fail(error, "the running daemon is another release; run `hermes-egress restart`");
}

void tokenize_message(struct buf *text)
{
    AUTO_TOKENIZED tokenized = {0};
    struct error no_daemon;
    if (!tokenize_request(NULL, STRV(buf_string(text)), &tokenized, &no_daemon))
        return;
    buf_free(text);
    buf_add_text(text, *strvec_items(&tokenized.texts));
}

void tokenized_pack(struct tokenized *tokenized, struct buf *out)
{
    struct strvec *parts[] = PARTS(tokenized);
    for (size_t i = 0; i < COUNT(parts); i++)
        wire_put_strv(out, strvec_items(parts[i]));
}
