/* WebSocket frames: any split gives the same frames; and behind the response scrubber they keep
 * their places and sizes, and no message holds the key, however it was fragmented. */
#include "proxy/http/websocket.h"
#include "scrubbers.h"

enum { IS_SCRUBBED = 1 };

static void read_frames(struct feed *feed, unsigned options, struct buf *account)
{
    AUTO_BUF message = {0};
    struct websocket_parser parser = {0};
    for (struct bytes in = NO_BYTES, piece; feed_more(feed, &in); require(in.len == 0))
        for (enum websocket_step step; (step = websocket_parse(&parser, &in, &piece));) {
            if (step == WEBSOCKET_FLAW) {
                buf_add_text(account, "flaw");
                return;
            }
            if (step == WEBSOCKET_HEADER || step == WEBSOCKET_CONTROL) {
                buf_add(account, step == WEBSOCKET_HEADER ? piece : bytes_first(piece, 2));
                require(!(options & IS_SCRUBBED) || !bytes_has(bytes_from(piece, 2), KEY));
                continue;
            }

            buf_add(&message, piece);
            require(!(options & IS_SCRUBBED) || !bytes_has(buf_view(&message), KEY));
            if (step == WEBSOCKET_MESSAGE_END) {
                buf_printf(account, "(%zu bytes)", buf_len(&message));
                buf_clear(&message);
            }
        }
}

static void scrub_frames(struct feed *feed, UNUSED unsigned options, struct buf *account)
{
    AUTO_BUF out = {0};
    AUTO_BUF frames = {0};
    struct bytes input = feed->rest;
    scrub_response(&(struct head){.status = 101}, feed, &out);
    buf_add(account, buf_view(&out));
    require(is_masked_start(buf_view(&out), input));

    AUTO_FEED delivered = feed_of(buf_view(&out), SPLIT_NOWHERE);
    read_frames(&delivered, IS_SCRUBBED, &frames);
}

void fuzz(struct bytes input)
{
    AUTO_BUF frames = {0};
    AUTO_BUF scrubbed = {0};
    AUTO_BUF scrubbed_frames = {0};
    read_in_every_split(input, 0, read_frames, &frames);
    read_in_every_split(input, 0, scrub_frames, &scrubbed);

    AUTO_FEED delivered = feed_of(buf_view(&scrubbed), SPLIT_NOWHERE);
    read_frames(&delivered, IS_SCRUBBED, &scrubbed_frames);
    require_same(buf_view(&scrubbed_frames),
                 bytes_first(buf_view(&frames), buf_len(&scrubbed_frames)));
}
