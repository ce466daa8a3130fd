/* Undoes the Content-Encoding of a request's body, in small steps and without I/O. */
#pragma once

#include "proxy/http/message.h"

/* A zeroed one passes the body through. */
struct request_decoder {
    enum { REQUEST_PLAIN, REQUEST_GZIP, REQUEST_ZSTD } coding;
    struct inflater *inflater;
    struct ZSTD_DCtx_s *zstd;
    bool owes_output, is_at_end;
};

/* False for any coding but gzip and zstd. */
MUST_CHECK bool request_decoder_open(struct request_decoder *decoder, const struct head *request);

/* Consumes some of `in`. `out` gets a piece of bounded size, which lasts until any decoder's next
 * step. There is more to do while `in` has bytes, or the decoder `owes_output`. */
MUST_CHECK bool request_decoder_step(struct request_decoder *decoder, struct bytes *in,
                                     struct bytes *out);

static inline bool request_decoder_is_whole(const struct request_decoder *decoder)
{
    return decoder->coding == REQUEST_PLAIN || decoder->is_at_end;
}

void request_decoder_free(struct request_decoder *decoder);
