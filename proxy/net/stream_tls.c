/* OpenSSL never touches the socket. It reads what we received and writes into our buffer, so it is
 * a codec that cannot block, hides no pending input, and costs one system call for many records. */
#include <openssl/err.h>

#include "ca/openssl.h"
#include "proxy/net/stream_state.h"

#define TLS_RECORD     (16 * KIB)
#define MOST_PROVOKED  (8 * KIB)
#define MOST_EARLY     (64 * KIB)
#define MOST_ENCRYPTED MIB /* in one wake-up */

enum { FEEDINGS_PER_STEP = 64 }; /* two for each record */

/* One call into OpenSSL can go through thousands of records that carry nothing, such as KeyUpdates.
 * Saying that no more has come is the way to make it return. */
static bool may_feed(struct stream *stream)
{
    return !stream->is_reading || ++stream->feedings % FEEDINGS_PER_STEP || !loop_turn_is_over();
}

static int bio_read(BIO *bio, char *into, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);
    struct bytes taken = bytes_take(&stream->feed, may_feed(stream) ? size : 0);
    BIO_clear_retry_flags(bio);
    if (taken.len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(into, taken.ptr, taken.len);
    *count = taken.len;
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);

    /* What OpenSSL answers by itself knows no back-pressure: an alert for each attempt at
     * renegotiation, say. No honest peer provokes much of that. */
    if (stream->secured && stream->is_reading && (stream->provoked += size) > MOST_PROVOKED)
        return 0;
    buf_add(&stream->wire_out, bytes_at(data, size));
    *count = size;
    return 1;
}

static long bio_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO *bio_for(struct stream *stream)
{
    static BIO_METHOD *method;
    if (!method) {
        method = must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    return bio;
}

/* True if OpenSSL only waits, and can go on later. */
static bool note_tls_result(struct stream *stream, int result)
{
    int error = SSL_get_error(stream->ssl, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_X509_LOOKUP)
        return true;
    if (error != SSL_ERROR_ZERO_RETURN)
        stream->tls_failure = openssl_reason();
    stream_end_input(stream, stream->tls_failure ? STREAM_CUT : STREAM_CLOSED);
    return false;
}

static void shake_hands(struct stream *stream)
{
    int result = SSL_do_handshake(stream->ssl);
    stream->secured = result == 1;
    if (!stream->secured)
        note_tls_result(stream, result);
    else if (stream->events->secured)
        stream->events->secured(stream->owner);
}

static void read_records(struct stream *stream)
{
    static char plain[READ_SIZE + 2 * TLS_RECORD];
    size_t filled = 0, count;
    while (stream->feed.len && sizeof plain - filled >= TLS_RECORD) {
        if (!SSL_read_ex(stream->ssl, plain + filled, sizeof plain - filled, &count)) {
            if (!note_tls_result(stream, 0))
                stream->feed = NO_BYTES;
            break;
        }
        filled += count;
    }
    stream_deliver(stream, plain, filled);
    if (is_open(stream) && stream->feed.len)
        stream_fall_behind(stream);
}

/* A session ticket makes OpenSSL set up both of its buffers, and it gives each back only after its
 * next use. An empty write, or a read that finds nothing, counts as one. */
static void shed_write_buffer(struct stream *stream)
{
    size_t count;
    if (stream->output == WRITING && stream->input == READING &&
        !SSL_write_ex(stream->ssl, "", 0, &count))
        ERR_clear_error();
}

static void shed_read_buffer(struct stream *stream)
{
    size_t count;
    if (stream->input == READING && !stream->feed.len &&
        !SSL_peek_ex(stream->ssl, &(char){0}, 1, &count))
        ERR_clear_error();
}

void stream_decrypt(struct stream *stream, struct bytes received)
{
    AUTO_BUF joined = buf_take(&stream->wire_in);
    if (buf_len(&joined))
        buf_add(&joined, received);
    stream->feed = buf_len(&joined) ? buf_view(&joined) : received;

    if (!stream->secured && !stream->tls_failure)
        shake_hands(stream);
    stream->is_reading = true;
    if (is_open(stream) && stream->secured)
        read_records(stream);
    stream->is_reading = false;
    if (!is_open(stream))
        return;

    /* That write also answers a KeyUpdate, so it waits for a peer that does not read. */
    if (stream->secured && stream->role == STREAM_UPSTREAM && !buf_len(&stream->wire_out))
        shed_write_buffer(stream);

    /* Nobody sends this much before seeing a certificate; and OpenSSL shrugs off a lost alert. */
    if ((!stream->secured && stream->feed.len > MOST_EARLY) || stream->provoked > MOST_PROVOKED)
        stream_end_input(stream, STREAM_CUT);
    else
        buf_add(&stream->wire_in, stream->feed);
    stream->feed = NO_BYTES;
    if (buf_len(&stream->wire_out) || buf_len(&stream->out))
        task_schedule(&stream->flush);
}

/* A session ticket goes with our first answer. Straight after the handshake, it would race with the
 * request of a client that reads in one thread and writes in another, as Python's `websockets`
 * does, and now and then hang it. */
static bool offer_ticket(struct stream *stream)
{
    bool is_first = !stream->has_spoken;
    stream->has_spoken = true;
    return is_first && SSL_is_server(stream->ssl) && SSL_new_session_ticket(stream->ssl);
}

static void encrypt_some(struct stream *stream, struct bytes plain)
{
    size_t count;
    bool has_ticket = offer_ticket(stream);
    buf_reserve(&stream->wire_out, plain.len + plain.len / 256 + 64);
    if (!SSL_write_ex(stream->ssl, plain.ptr, plain.len, &count))
        stream->tls_failure = openssl_reason();
    else if (has_ticket)
        shed_read_buffer(stream);
}

bool stream_encrypt_at_once(struct stream *stream, struct bytes data)
{
    if (data.len < TLS_RECORD / 2 || !stream->secured || stream->output != WRITING ||
        buf_len(&stream->out) + buf_len(&stream->wire_out) + data.len > MOST_ENCRYPTED)
        return false;

    /* The rest of a long read is likely to follow, and growing the buffer would copy it. */
    if (!buf_len(&stream->wire_out) && data.len >= 2 * TLS_RECORD && buf_total() < PLENTY)
        buf_reserve(&stream->wire_out, READ_SIZE + 2 * TLS_RECORD);
    stream_encrypt(stream);
    if (!stream->tls_failure)
        encrypt_some(stream, data);
    return true;
}

bool stream_encrypt(struct stream *stream)
{
    struct bytes plain = bytes_first(buf_view(&stream->out), MOST_ENCRYPTED);
    stream->is_reading = false; /* an owner may close it from inside a read */
    if (!stream->secured || stream->tls_failure)
        return false;

    if (plain.len && buf_len(&stream->wire_out) < MOST_ENCRYPTED) {
        encrypt_some(stream, plain);
        buf_consume(&stream->out, stream->tls_failure ? SIZE_MAX : plain.len);
    }
    if (buf_len(&stream->out))
        return true;
    if (stream->output == SHUTTING && stream->output_end == STREAM_CLOSED &&
        !(SSL_get_shutdown(stream->ssl) & SSL_SENT_SHUTDOWN) && SSL_shutdown(stream->ssl) < 0)
        ERR_clear_error();
    return false;
}

void stream_start_tls(struct stream *stream, SSL *ssl)
{
    BIO *bio = bio_for(stream);
    SSL_set_bio(ssl, bio, bio);
    stream->ssl = ssl;
    if (buf_len(&stream->wire_out) == 0)
        stream->wire_out.care = BUF_PLAIN;
    task_schedule(&stream->retry);
}

SSL *stream_tls(const struct stream *stream)
{
    return stream->ssl;
}

const char *stream_tls_failure(const struct stream *stream)
{
    return stream->tls_failure;
}
