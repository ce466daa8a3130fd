/* Plain, compressed and gRPC bodies: in any split the client gets the same, which is what was sent
 * but for stars, and never more of the key than its public prefix. */
#define ZLIB_CONST
#include <zlib.h>

#include "scrubbers.h"

enum { IS_CODED = 1, IS_GRPC = 2, NEEDS_PACKING = 4, HAS_GZIP_HEADER = 8 };

static int window_for(unsigned options)
{
    return MAX_WBITS + (options & HAS_GZIP_HEADER ? 16 : 0);
}

/* Random bytes are rarely a valid stream, so this makes one of them. */
static void pack(struct bytes text, unsigned options, struct buf *out)
{
    AUTO_BUF packed = {0};
    uInt room = (uInt)(2 * text.len + KIB);
    z_stream zlib = {.next_in = (const Bytef *)text.ptr,
                     .avail_in = (uInt)text.len,
                     .next_out = (Bytef *)buf_reserve(&packed, room),
                     .avail_out = room};
    require(deflateInit2(&zlib, 6, Z_DEFLATED, window_for(options), 1, Z_DEFAULT_STRATEGY) == Z_OK);
    require(deflate(&zlib, Z_FINISH) == Z_STREAM_END);
    buf_commit(&packed, zlib.total_out);
    deflateEnd(&zlib);

    if (options & IS_GRPC)
        buf_add_number(out, 5, (uint64_t)1 << 32 | buf_len(&packed));
    buf_add(out, buf_view(&packed));
}

/* How much of the text a client could get out of what it was given. */
static size_t count_legible(struct bytes delivered, unsigned options)
{
    static Bytef text[64 * KIB];
    delivered = bytes_from(delivered, options & IS_GRPC ? 5 : 0);
    z_stream zlib = {.next_in = (const Bytef *)delivered.ptr,
                     .avail_in = (uInt)delivered.len,
                     .next_out = text,
                     .avail_out = sizeof text};
    require(inflateInit2(&zlib, window_for(options)) == Z_OK);
    inflate(&zlib, Z_SYNC_FLUSH);
    inflateEnd(&zlib);
    return zlib.total_out;
}

static size_t key_at; /* in the text that was packed */

static void scrub_body(struct feed *feed, unsigned options, struct buf *account)
{
    AUTO_BUF out = {0};
    struct bytes body = feed->rest;
    struct field coding = {.value = BYTES("gzip"),
                           .kind =
                               options & IS_GRPC ? FIELD_GRPC_ENCODING : FIELD_CONTENT_ENCODING};
    struct head head = {.status = 200, .fields = {&coding, options & IS_CODED}};

    bool is_passed = scrub_response(&head, feed, &out);
    require(is_masked_start(buf_view(&out), body) && !bytes_has(buf_view(&out), KEY));
    require(is_passed ? buf_len(&out) == body.len : options & IS_CODED);
    if (key_at != NOT_FOUND)
        require(!is_passed && count_legible(buf_view(&out), options) <= key_at + PUBLIC_LENGTH);
    buf_add(account, is_passed ? buf_view(&out) : BYTES("withheld"));
}

void fuzz(struct bytes input)
{
    AUTO_BUF packed = {0};
    AUTO_BUF account = {0};
    unsigned options = take_options(&input);
    bool packs = (options & IS_CODED) && (options & NEEDS_PACKING);
    key_at = packs ? bytes_find(input, BYTES(KEY)) : NOT_FOUND;
    if (packs)
        pack(input, options, &packed);

    struct bytes body = packs ? buf_view(&packed) : input;
    read_in_every_split(body, options, scrub_body, &account);

    /* Every spelling of the key starts with one of these. */
    if ((packs || !(options & IS_CODED)) && !bytes_has(input, "sk-") && !bytes_has(input, "c2s") &&
        !bytes_has(input, "NrL") && !bytes_has(input, "zay"))
        require_same(buf_view(&account), body);
}
