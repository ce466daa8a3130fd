/* Signature Version 4, as the IAM User Guide gives it in "Create a signed AWS API request". */
#include "tokens/kinds/sigv4.h"

#include <openssl/sha.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/encoding.h"

enum { LONGEST_SCOPE_PART = 64 };

static bool is_scope_byte(int c)
{
    return is_alnum(c) || is_one_of(c, "-_.");
}

static bool is_scope_part(struct bytes part)
{
    return part.len && part.len <= LONGEST_SCOPE_PART && bytes_all(part, is_scope_byte);
}

bool sigv4_read_claim(struct bytes text, struct sigv4_claim *out)
{
    struct bytes credential = NO_BYTES;
    size_t count = 0;
    for (out->signed_headers = NO_BYTES; text.len;) {
        struct bytes part = bytes_trim(bytes_cut(&text, ','));
        if (bytes_skip(&part, "Credential=") && ++count == 1)
            credential = part;
        else if (bytes_skip(&part, "SignedHeaders="))
            out->signed_headers = part;
    }
    out->id = bytes_cut(&credential, '/');
    bytes_cut(&credential, '/'); /* the day */
    out->region = bytes_cut(&credential, '/');
    out->service = bytes_cut(&credential, '/');
    return count == 1 && out->id.len && is_scope_part(out->region) && is_scope_part(out->service) &&
           bytes_is(credential, "aws4_request");
}

void sigv4_hash(struct bytes data, struct buf *out)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    must(SHA256((const unsigned char *)data.ptr, data.len, digest));
    hex_encode(bytes_at(digest, sizeof digest), out);
}

void sigv4_format_time(millis wall, struct buf *out)
{
    AUTO_BUF full = {0};
    clock_format(wall, &full);
    struct bytes rest = buf_view(&full);
    for (struct bytes time = bytes_take_until(&rest, ".Z"); time.len; bytes_take(&time, 1))
        buf_add(out, bytes_take_until(&time, "-:"));
    buf_add_byte(out, 'Z');
}

static void encode_anew(struct bytes text, void (*decode)(struct bytes, struct buf *),
                        struct buf *out)
{
    AUTO_BUF plain = {.care = BUF_WIPED};
    decode(text, &plain);
    percent_encode(buf_view(&plain), "", out);
}

static void add_object_path(struct bytes path, struct buf *out)
{
    while (path.len) {
        encode_anew(bytes_take_until(&path, "/"), percent_decode, out);
        buf_add(out, bytes_take(&path, 1));
    }
}

/* Every service but S3 normalizes the path, and encodes it a second time. */
static void add_normal_path(struct bytes path, struct buf *out)
{
    size_t start = buf_len(out);
    for (struct bytes rest = path; rest.len;) {
        struct bytes segment = bytes_cut(&rest, '/');
        if (bytes_is(segment, "..")) {
            while (buf_len(out) > start && out->data[--out->end] != '/')
                ;
        } else if (segment.len && !bytes_is(segment, ".")) {
            buf_add_byte(out, '/');
            percent_encode(segment, "", out);
        }
    }
    if (buf_len(out) == start || bytes_ends(path, "/"))
        buf_add_byte(out, '/');
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort(struct strvec *words)
{
    if (words->count)
        qsort(words->items, words->count, sizeof *words->items, compare_words);
}

/* While they are sorted, a space stands between name and value: it comes before all that an encoded
 * name can hold, as the equals sign does not. */
static void add_query(struct bytes query, struct buf *out)
{
    AUTO_STRVEC pairs = {0};
    while (query.len) {
        AUTO_BUF pair = {.care = BUF_WIPED};
        struct bytes value = bytes_cut(&query, '&');
        if (value.len == 0)
            continue;
        encode_anew(bytes_cut(&value, '='), form_decode, &pair);
        buf_add_byte(&pair, ' ');
        encode_anew(value, form_decode, &pair);
        strvec_add(&pairs, buf_view(&pair));
    }
    sort(&pairs);
    for (size_t i = 0; i < pairs.count; i++)
        *strchr(pairs.items[i], ' ') = '=';
    strv_join(strvec_items(&pairs), "&", out);
}

static void list_header_names(const struct sigv4_request *request, struct strvec *out)
{
    for (size_t i = 0; i < request->header_count; i++) {
        AUTO_STRING *name = bytes_copy(request->headers[i].name);
        for (char *c = name; *c; c++)
            *c = (char)to_lower(*c);
        strvec_add_once(out, bytes_of(name));
    }
    sort(out);
}

static void add_header(const struct sigv4_request *request, const char *name, struct buf *out)
{
    int separator = ':';
    buf_add_text(out, name);
    for (size_t i = 0; i < request->header_count; i++) {
        if (!bytes_is_nocase(request->headers[i].name, name))
            continue;
        buf_add_byte(out, separator);
        separator = ',';
        for (struct bytes value = bytes_trim(request->headers[i].value); value.len;) {
            buf_add(out, bytes_take_until(&value, " \t"));
            buf_add_text(out, bytes_take_while(&value, is_blank).len ? " " : "");
        }
    }
    buf_add_byte(out, '\n');
}

static void hash_request(const struct sigv4_request *request, strv headers, struct buf *out)
{
    AUTO_BUF text = {.care = BUF_WIPED};
    bool is_s3 =
        strv_has(STRV("s3", "s3express", "s3-outposts", "s3-object-lambda"), request->service);

    buf_printf(&text, "%.*s\n", BYTES_ARG(request->method));
    (is_s3 ? add_object_path : add_normal_path)(request->path, &text);
    buf_add_byte(&text, '\n');
    add_query(request->query, &text);
    buf_add_byte(&text, '\n');
    for (strv name = headers; *name; name++)
        add_header(request, *name, &text);
    buf_add_byte(&text, '\n');
    strv_join(headers, ";", &text);
    buf_printf(&text, "\n%.*s", BYTES_ARG(request->payload_hash));
    sigv4_hash(buf_view(&text), out);
}

/* Replaces the key by its HMAC of `data`. */
static void derive(struct buf *key, struct bytes data)
{
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)buf_view(key).ptr, buf_len(key));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)data.ptr, data.len);
    buf_clear(key);
    crypto_auth_hmacsha256_final(&state,
                                 (unsigned char *)buf_reserve(key, crypto_auth_hmacsha256_BYTES));
    buf_commit(key, crypto_auth_hmacsha256_BYTES);
    sodium_memzero(&state, sizeof state);
}

void sigv4_sign(const struct sigv4_request *request, const struct secret *id,
                const struct secret *signing, struct buf *out)
{
    AUTO_STRVEC headers = {0};
    AUTO_BUF statement = {0};
    AUTO_BUF key = {.care = BUF_WIPED};
    AUTO_STRING *scope = string_format("%.8s/%.*s/%.*s/aws4_request", request->time.ptr,
                                       BYTES_ARG(request->region), BYTES_ARG(request->service));

    list_header_names(request, &headers);
    buf_printf(&statement, SIGV4_SCHEME "\n%.*s\n%s\n", BYTES_ARG(request->time), scope);
    hash_request(request, strvec_items(&headers), &statement);

    buf_add_text(&key, "AWS4");
    secret_write(signing, &key);
    for (struct bytes parts = bytes_of(scope); parts.len;)
        derive(&key, bytes_cut(&parts, '/'));
    derive(&key, buf_view(&statement));

    buf_add_text(out, SIGV4_SCHEME " Credential=");
    secret_write(id, out);
    buf_printf(out, "/%s, SignedHeaders=", scope);
    strv_join(strvec_items(&headers), ";", out);
    buf_add_text(out, ", Signature=");
    hex_encode(buf_view(&key), out);
}
