#include "proxy/http/request_decoder.h"

#include <zstd.h>

#include "proxy/http/inflater.h"

#define STEP (32 * KIB)

enum { LARGEST_WINDOW_LOG = 23 }; /* 8 MiB, as RFC 9659 sets for HTTP */

bool request_decoder_open(struct request_decoder *decoder, const struct head *request)
{
    const struct field *field = fields_find(&request->fields, FIELD_CONTENT_ENCODING);
    struct bytes name = field ? field->value : BYTES("identity");
    decoder->coding = bytes_is_nocase(name, "zstd")   ? REQUEST_ZSTD
                      : bytes_is_nocase(name, "gzip") ? REQUEST_GZIP
                                                      : REQUEST_PLAIN;
    return fields_count(&request->fields, FIELD_CONTENT_ENCODING) <= 1 &&
           (decoder->coding != REQUEST_PLAIN || bytes_is_nocase(name, "identity"));
}

static bool step_zstd(struct request_decoder *decoder, struct bytes *in, struct bytes *out)
{
    static char space[STEP];
    ZSTD_inBuffer from = {in->ptr, size_min(in->len, STEP), 0};
    ZSTD_outBuffer to = {space, sizeof space, 0};
    if (!decoder->zstd) {
        decoder->zstd = must(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    }
    size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);
    bytes_take(in, from.pos);
    *out = bytes_at(space, to.pos);
    decoder->is_at_end = result == 0;
    decoder->owes_output = to.pos == to.size && result != 0;
    return !ZSTD_isError(result);
}

static bool step_gzip(struct request_decoder *decoder, struct bytes *in, struct bytes *out)
{
    if (!decoder->inflater)
        decoder->inflater = inflater_new(bytes_peek(*in, 0));
    bool is_sound = inflater_step(decoder->inflater, in, STEP, out);
    decoder->owes_output = inflater_owes_output(decoder->inflater);
    decoder->is_at_end = inflater_is_at_end(decoder->inflater);
    return is_sound;
}

/* Servers differ on whether they read on after the first frame or member, so none may follow. */
bool request_decoder_step(struct request_decoder *decoder, struct bytes *in, struct bytes *out)
{
    *out = NO_BYTES;
    if (decoder->coding == REQUEST_PLAIN) {
        *out = bytes_take(in, STEP);
        return true;
    }
    return !(decoder->is_at_end && in->len) &&
           (decoder->coding == REQUEST_ZSTD ? step_zstd : step_gzip)(decoder, in, out);
}

void request_decoder_free(struct request_decoder *decoder)
{
    inflater_free(decoder->inflater);
    ZSTD_freeDCtx(decoder->zstd);
    *decoder = (struct request_decoder){0};
}
