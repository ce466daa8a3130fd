#include "proxy/http/body_decoder.h"

#include <stdlib.h>

#include "base/secret.h"
#include "proxy/http/inflater.h"
#include "proxy/http/websocket.h"

enum {
    COST_OF_BLOCK = 512,  /* even an empty one takes about as long as this many bytes */
    GRPC_PREFIX_SIZE = 5, /* whether the message is compressed, and its length */
};

void body_decoder_add(struct body_decoder *decoder, struct body_observer *observer)
{
    observer->next = decoder->observers;
    decoder->observers = observer;
}

static const char *show(const struct body_decoder *decoder, struct body_piece piece)
{
    const char *problem = NULL;
    for (struct body_observer *each = decoder->observers; each && !problem; each = each->next)
        problem = each->observe(each, &piece);
    return problem;
}

static const char *show_plain(const struct body_decoder *decoder, struct bytes data, bool is_last)
{
    return show(decoder, (struct body_piece){PIECE_PLAIN, data, data, .ends_message = is_last});
}

static const char *inflate_some(struct body_decoder *decoder, struct bytes *in, size_t *allowance)
{
    if (!decoder->inflater) {
        decoder->inflater = inflater_new(bytes_peek(*in, 0));
        inflater_skip_checksum(decoder->inflater);
    }
    do {
        struct body_piece piece = {.kind = PIECE_COMPRESSED};
        struct bytes offered = bytes_first(*in, *allowance ? in->len : 0), rest = offered;
        bool is_sound = inflater_step(decoder->inflater, &rest, *allowance, &piece.content);
        *allowance -= size_min(*allowance, piece.content.len + COST_OF_BLOCK);
        piece.wire = bytes_take(in, offered.len - rest.len);
        piece.ends_block = is_sound && inflater_is_after_block(decoder->inflater);

        const char *problem = show(decoder, piece);
        if (problem || !is_sound) {
            inflater_wipe_output();
            return problem ? problem
                           : "its compressed body is damaged, and cannot be checked for keys";
        }
    } while ((in->len && *allowance) || inflater_owes_output(decoder->inflater));
    return NULL;
}

static const char *end_inflating(struct body_decoder *decoder)
{
    if (decoder->inflater && !inflater_is_at_end(decoder->inflater))
        return "its compressed body stops short";
    inflater_free(decoder->inflater);
    decoder->inflater = NULL;
    return show(decoder,
                (struct body_piece){PIECE_COMPRESSED, NO_BYTES, NO_BYTES, .ends_message = true});
}

static const char *take_grpc_prefix(struct body_decoder *decoder, struct bytes *in)
{
    struct body_piece piece = {PIECE_FRAMING, bytes_take(in, 1), .content = NO_BYTES};
    decoder->prefix = decoder->prefix << 8 | (uint64_t)bytes_peek(piece.wire, 0);
    if (++decoder->prefix_length < GRPC_PREFIX_SIZE)
        return show(decoder, piece);

    uint64_t flag = decoder->prefix >> 32;
    decoder->remaining = decoder->prefix & UINT32_MAX;
    decoder->prefix = decoder->prefix_length = 0;
    decoder->is_compressed = flag == 1;
    piece.ends_message = decoder->remaining == 0;
    return flag > 1 ? "a gRPC message is malformed, and cannot be checked for keys"
                    : show(decoder, piece);
}

static const char *take_grpc_message(struct body_decoder *decoder, struct bytes *in,
                                     size_t *allowance)
{
    struct bytes offered = bytes_first(*in, (size_t)decoder->remaining), rest = offered;
    const char *problem = decoder->is_compressed ? inflate_some(decoder, &rest, allowance)
                                                 : show_plain(decoder, bytes_take(&rest, rest.len),
                                                              offered.len == decoder->remaining);
    decoder->remaining -= bytes_take(in, offered.len - rest.len).len;
    return problem || decoder->remaining || !decoder->is_compressed ? problem
                                                                    : end_inflating(decoder);
}

static const char *decode_grpc(struct body_decoder *decoder, struct bytes *in, size_t allowance)
{
    const char *problem = NULL;
    while (in->len && allowance && !problem)
        problem = decoder->remaining ? take_grpc_message(decoder, in, &allowance)
                                     : take_grpc_prefix(decoder, in);
    return problem;
}

static const char *show_frame_part(const struct body_decoder *decoder, enum websocket_step step,
                                   struct bytes part)
{
    if (step == WEBSOCKET_FLAW)
        return "a WebSocket frame is malformed or compressed, and cannot be checked for keys";
    if (step == WEBSOCKET_HEADER)
        return show(decoder, (struct body_piece){PIECE_FRAMING, part, .content = NO_BYTES});
    if (step == WEBSOCKET_CONTROL)
        return show(decoder,
                    (struct body_piece){PIECE_CONTROL, part, .content = bytes_from(part, 2)});
    return show_plain(decoder, part, step == WEBSOCKET_MESSAGE_END);
}

static const char *decode_frames(struct body_decoder *decoder, struct bytes *in)
{
    const char *problem = NULL;
    struct bytes part = NO_BYTES;
    if (!decoder->frames)
        decoder->frames = NEW(struct websocket_parser);
    for (enum websocket_step step;
         !problem && (step = websocket_parse(decoder->frames, in, &part));)
        problem = show_frame_part(decoder, step, part);
    return problem;
}

const char *body_decode(struct body_decoder *decoder, struct bytes *in, size_t allowance)
{
    switch (decoder->coding) {
    case CODING_DEFLATE:
        return in->len ? inflate_some(decoder, in, &allowance) : NULL;
    case CODING_GRPC:
        return decode_grpc(decoder, in, allowance);
    case CODING_WEBSOCKET:
        return decode_frames(decoder, in);
    default:
        return show_plain(decoder, bytes_take(in, in->len), false);
    }
}

const char *body_decode_end(struct body_decoder *decoder)
{
    switch (decoder->coding) {
    case CODING_DEFLATE:
        return end_inflating(decoder);
    case CODING_GRPC:
        return decoder->remaining && decoder->is_compressed
                   ? "a compressed gRPC message stops short"
                   : NULL;
    case CODING_WEBSOCKET:
        return NULL;
    default:
        return show_plain(decoder, NO_BYTES, true);
    }
}

void body_decoder_free(struct body_decoder *decoder)
{
    inflater_free(decoder->inflater);
    free_wiped(decoder->frames);
}
