#include "proxy/ipc/tokenize.h"

#include <unistd.h>

#include "proxy/ipc/control.h"

#define PARTS(disguise)                                                                            \
    {                                                                                              \
        &(disguise)->tokens, &(disguise)->granted, &(disguise)->withheld, &(disguise)->texts,      \
            &(disguise)->replaced, &(disguise)->warnings, &(disguise)->project                     \
    }

void disguise_free(struct disguise *disguise)
{
    struct words *parts[] = PARTS(disguise);
    for (size_t i = 0; i < COUNT(parts); i++)
        words_free(parts[i]);
}

bool disguise_request(const char *sandbox, names texts, struct disguise *out, struct error *error)
{
    struct buf request = GUARDED_BUF;
    AUTO_BUF reply = GUARDED_BUF;
    wire_put_text(&request, sandbox);
    wire_put_names(&request, texts);
    wire_put_names(&request, (names)environ);
    if (!control_call(CONTROL_DISGUISE, &request, &reply, error))
        return false;

    struct wire in = {buf_view(&reply), false};
    struct words *parts[] = PARTS(out);
    for (size_t i = 0; i < COUNT(parts); i++)
        wire_words(&in, parts[i]);
    return (wire_done(&in) && out->texts.count == names_count(texts)) ||
           fail(error, "the running daemon is another release; run `hermes-egress restart`");
}

void disguise_message(struct buf *text)
{
    AUTO_DISGUISE disguise = {0};
    struct error no_daemon;
    if (!disguise_request(NULL, NAMES(buf_string(text)), &disguise, &no_daemon))
        return;
    buf_free(text);
    buf_add_text(text, *words_list(&disguise.texts));
}

void disguise_pack(struct disguise *disguise, struct buf *out)
{
    struct words *parts[] = PARTS(disguise);
    for (size_t i = 0; i < COUNT(parts); i++)
        wire_put_names(out, words_list(parts[i]));
}
