#define ZLIB_CONST
#include "proxy/http/inflater.h"

#include <sodium.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/secret.h"

enum { GZIP_MAGIC = 0x1f, DETECT_HEADER = 32, AFTER_BLOCK = 128 };

struct inflater {
    z_stream zlib;
    bool is_at_end;
};

static unsigned char output[32 * KIB];

/* zlib's window holds what was inflated last. */
static void give_back(UNUSED void *unused, void *memory)
{
    free_wiped(memory);
}

/* Some servers send "deflate" without its zlib wrapper (RFC 9110 §8.4.1.2). */
struct inflater *inflater_new(int first_byte)
{
    struct inflater *inflater = NEW(struct inflater);
    bool has_header = first_byte == GZIP_MAGIC || (first_byte & 0x8f) == Z_DEFLATED;
    inflater->zlib.zfree = give_back;
    if (inflateInit2(&inflater->zlib, has_header ? MAX_WBITS + DETECT_HEADER : -MAX_WBITS) != Z_OK)
        must(NULL);
    return inflater;
}

void inflater_skip_checksum(struct inflater *inflater)
{
    inflateValidate(&inflater->zlib, false);
}

void inflater_free(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->zlib);
    free(inflater);
}

bool inflater_step(struct inflater *inflater, struct bytes *in, size_t room, struct bytes *out)
{
    z_stream *zlib = &inflater->zlib;
    room = size_min(sizeof output, size_max(room, KIB));
    if (inflater->is_at_end)
        inflateReset(zlib); /* gzip may have several members (RFC 1952 §2.2) */
    zlib->next_in = (const unsigned char *)in->ptr;
    zlib->avail_in = (unsigned)in->len;
    zlib->next_out = output;
    zlib->avail_out = (unsigned)room;

    int result = inflate(zlib, Z_BLOCK);
    inflater->is_at_end = result == Z_STREAM_END;
    *out = bytes_at(output, room - zlib->avail_out);
    bytes_take(in, in->len - zlib->avail_in);
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

void inflater_wipe_output(void)
{
    sodium_memzero(output, sizeof output);
}

bool inflater_owes_output(const struct inflater *inflater)
{
    return !inflater->is_at_end &&
           (inflater->zlib.avail_out == 0 || (inflater->zlib.data_type & AFTER_BLOCK));
}

bool inflater_is_after_block(const struct inflater *inflater)
{
    return inflater->is_at_end || (inflater->zlib.data_type & AFTER_BLOCK);
}

bool inflater_is_at_end(const struct inflater *inflater)
{
    return inflater->is_at_end;
}
