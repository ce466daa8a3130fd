#include "ca/stores.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/encoding.h"
#include "ca/openssl.h"

/* The next certificate's DER, which is not parsed. */
static bool next_certificate(BIO *pem, struct buf *der)
{
    unsigned char *data = NULL;
    long length = 0;
    bool is_found = PEM_bytes_read_bio(&data, &length, NULL, PEM_STRING_X509, pem, NULL, NULL);
    buf_clear(der);
    if (is_found)
        buf_add(der, bytes_at(data, (size_t)length));
    OPENSSL_free(data);
    ERR_clear_error();
    return is_found;
}

/* The format's checksum is SHA-1 over the password in UTF-16, a fixed phrase, and the store. */
static void add_checksum(struct buf *store)
{
    AUTO_BUF input = {0};
    for (const char *c = "changeit"; *c; c++)
        buf_add_number(&input, 2, (uint64_t)*c);
    buf_add_text(&input, "Mighty Aphrodite");
    buf_add(&input, buf_view(store));

    unsigned char digest[20] = {0};
    EVP_Digest(buf_view(&input).ptr, buf_len(&input), digest, NULL, EVP_sha1(), NULL);
    buf_add(store, bytes_at(digest, sizeof digest));
}

void store_for_java(struct bytes pem, struct buf *out)
{
    enum { VERSION_2 = 2, TRUSTED_CERTIFICATE = 2 };
    AUTO_BUF entries = {0};
    AUTO_BIO *certificates = bio_reading(pem);
    AUTO_BUF der = {0};
    size_t count = 0;

    while (next_certificate(certificates, &der)) {
        AUTO_STRING *alias = string_format("root-%zu", count++);
        buf_add_number(&entries, 4, TRUSTED_CERTIFICATE);
        buf_add_counted(&entries, 2, bytes_of(alias));
        buf_add_number(&entries, 8, 0); /* when it was added */
        buf_add_counted(&entries, 2, BYTES("X.509"));
        buf_add_counted(&entries, 4, buf_view(&der));
    }
    buf_add_number(out, 4, 0xfeedfeed);
    buf_add_number(out, 4, VERSION_2);
    buf_add_number(out, 4, count);
    buf_add(out, buf_view(&entries));
    add_checksum(out);
}

void store_for_chromium(struct bytes pem, struct buf *out)
{
    AUTO_BIO *certificates = bio_reading(pem);
    AUTO_BUF der = {0};
    buf_add_text(out, "{\"CACertificates\": [");
    for (const char *comma = ""; next_certificate(certificates, &der); comma = ", ") {
        buf_printf(out, "%s\"", comma);
        base64_encode(buf_view(&der), out);
        buf_add_byte(out, '"');
    }
    buf_add_text(out, "]}\n");
}
