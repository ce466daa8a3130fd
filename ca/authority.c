#include "ca/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/file.h"
#include "ca/openssl.h"
#include "state/folder.h"

#define CA_LIFETIME DAYS(3650)
#define BACKDATING  DAYS(2) /* for clients whose clock is slow */

struct authority {
    X509 *certificate;
    EVP_PKEY *key;
    struct buf pem;
};

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_name_part(X509 *certificate, const char *field, const char *text)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

/* What the CA's certificate and a leaf have in common. */
static bool fill(X509 *certificate, X509 *issuer, const char *common_name, EVP_PKEY *key,
                 millis lifetime)
{
    uint64_t serial;
    randombytes_buf(&serial, sizeof serial);

    /* A common name has room for 64 bytes; clients go by the alternative name anyway. */
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           add_name_part(certificate, "O", "hermes-egress") &&
           (strlen(common_name) > 64 || add_name_part(certificate, "CN", common_name)) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), (long)(-BACKDATING / 1000)) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), (long)(lifetime / 1000)) &&
           X509_set_pubkey(certificate, key) &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
}

/* The number lets two of our CAs stand in one trust store. */
static bool self_sign(X509 *ca, EVP_PKEY *key, uint32_t number)
{
    AUTO_STRING *name = string_format("hermes-egress CA %08x", number);
    return fill(ca, ca, name, key, CA_LIFETIME) &&
           add_extension(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           add_extension(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign") &&
           X509_sign(ca, key, EVP_sha256());
}

bool authority_issue(const struct authority *authority, const struct host *host, EVP_PKEY *leaf_key,
                     struct buf *out)
{
    struct address address;
    AUTO_STRING *alternative =
        string_format("%s:%s", host_as_address(host, &address) ? "IP" : "DNS", host->name);
    AUTO_X509 *leaf = must(X509_new());
    X509 *ca = authority->certificate;

    if (!fill(leaf, ca, host->name, leaf_key, LEAF_LIFETIME) ||
        !add_extension(leaf, ca, NID_basic_constraints, "critical,CA:FALSE") ||
        !add_extension(leaf, ca, NID_key_usage, "critical,digitalSignature") ||
        !add_extension(leaf, ca, NID_ext_key_usage, "serverAuth") ||
        !add_extension(leaf, ca, NID_subject_alt_name, alternative) ||
        !add_extension(leaf, ca, NID_authority_key_identifier, "keyid") ||
        !X509_sign(leaf, authority->key, EVP_sha256()))
        return false;

    certificate_to_der(leaf, out);
    return true;
}

static void make_bundle(struct bytes certificate, struct bytes roots, struct buf *out)
{
    buf_add(out, certificate);
    buf_add(out, roots);
}

/* The certificate says which CA exists. While it is replaced, ca.key holds both keys. */
static bool save(struct bytes key, struct bytes certificate, struct bytes roots,
                 struct error *error)
{
    const char *key_path = state_path(STATE_CA_KEY);
    AUTO_BUF both = GUARDED_BUF;
    AUTO_BUF bundle = {0};
    buf_add(&both, key);
    make_bundle(certificate, roots, &bundle);
    bool replaces = file_exists(state_path(STATE_CA_CERTIFICATE));
    if (replaces && !file_read_optional(key_path, MIB, &both, error))
        return false;

    const struct file_content files[] = {
        {key_path, buf_view(&both), 0600},
        {state_path(STATE_CA_CERTIFICATE), certificate, 0644},
        {state_path(STATE_BUNDLE), buf_view(&bundle), 0644},
        {key_path, key, 0600},
    };
    return files_replace(files, COUNT(files) - !replaces, error);
}

bool authority_replace(struct bytes roots, struct error *error)
{
    AUTO_PKEY *key = EVP_EC_gen("P-256");
    AUTO_X509 *certificate = must(X509_new());
    AUTO_BIO *key_pem = must(BIO_new(BIO_s_secmem()));
    AUTO_BIO *certificate_pem = must(BIO_new(BIO_s_mem()));
    if (!key || !self_sign(certificate, key, randombytes_random()) ||
        !PEM_write_bio_PrivateKey(key_pem, key, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_X509(certificate_pem, certificate))
        return fail(error, "OpenSSL cannot make the CA: %s", openssl_reason());
    return save(bio_contents(key_pem), bio_contents(certificate_pem), roots, error);
}

bool authority_ensure(struct bytes roots, bool *created, struct error *error)
{
    *created = !file_exists(state_path(STATE_CA_CERTIFICATE));
    return !*created || authority_replace(roots, error);
}

bool authority_write_bundle(const struct authority *authority, struct bytes roots,
                            struct error *error)
{
    AUTO_BUF bundle = {0};
    AUTO_BUF present = {0};
    if (state_is_read_only())
        return true;
    make_bundle(buf_view(&authority->pem), roots, &bundle);

    const char *path = state_path(STATE_BUNDLE);
    if (file_read(path, 32 * MIB, &present, error) &&
        bytes_equal(buf_view(&present), buf_view(&bundle)))
        return true;
    return file_replace(path, buf_view(&bundle), 0644, error);
}

/* The one that belongs to the certificate, or else the last. */
static EVP_PKEY *read_key(BIO *keys, X509 *certificate)
{
    EVP_PKEY *key = NULL;
    for (EVP_PKEY *next; (next = PEM_read_bio_PrivateKey(keys, NULL, NULL, ""));) {
        EVP_PKEY_free(key);
        key = next;
        if (!certificate || X509_check_private_key(certificate, key))
            break;
    }
    return key;
}

static bool read_authority(struct authority *authority, struct error *error)
{
    AUTO_BUF certificate_pem = {0};
    AUTO_BUF key_pem = GUARDED_BUF;
    if (!file_read(state_path(STATE_CA_CERTIFICATE), MIB, &certificate_pem, error) ||
        !file_read(state_path(STATE_CA_KEY), MIB, &key_pem, error))
        return false;

    AUTO_BIO *certificate = bio_reading(buf_view(&certificate_pem));
    AUTO_BIO *key = bio_reading(buf_view(&key_pem));
    authority->certificate = PEM_read_bio_X509(certificate, NULL, NULL, "");
    authority->key = read_key(key, authority->certificate);
    if (!authority->certificate || !authority->key)
        return fail(error, "%s is damaged",
                    state_path(authority->key ? STATE_CA_CERTIFICATE : STATE_CA_KEY));
    if (!X509_check_private_key(authority->certificate, authority->key))
        return fail(error, "ca.key is not the key of ca.crt");
    if (X509_cmp_current_time(X509_get0_notAfter(authority->certificate)) <= 0)
        return fail(error, "ca.crt has expired");

    certificate_to_pem(authority->certificate, &authority->pem);
    return true;
}

struct authority *authority_load(struct error *error)
{
    struct authority *authority = NEW(struct authority);
    if (read_authority(authority, error))
        return authority;

    struct error cause = *error;
    error_set(error, false,
              "%.700s. Restore the CA, or get a new one with `hermes-egress rotate-ca`",
              cause.text);
    authority_free(authority);
    return NULL;
}

/* An ECPrivateKey on P-256 (RFC 5915), from which OpenSSL computes the public key. */
static EVP_PKEY *key_from_scalar(struct bytes scalar)
{
    AUTO_BUF der = GUARDED_BUF;
    buf_add(&der, BYTES("\x30\x31\x02\x01\x01\x04\x20"));
    buf_add(&der, scalar);
    buf_add(&der, BYTES("\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"));
    const unsigned char *next = (const unsigned char *)buf_view(&der).ptr;
    return must(d2i_PrivateKey(EVP_PKEY_EC, NULL, &next, (long)buf_len(&der)));
}

struct authority *authority_derive(const struct authority *authority, const char *label)
{
    struct {
        unsigned char scalar[32];
        uint32_t number;
    } seed;
    AUTO_BUF input = GUARDED_BUF;
    private_key_export(authority->key, &input);
    buf_add_text(&input, label);
    crypto_generichash((unsigned char *)&seed, sizeof seed,
                       (const unsigned char *)buf_view(&input).ptr, buf_len(&input), NULL, 0);
    seed.scalar[0] &= 0x7f; /* so that it is below the group's order */

    struct authority *derived = NEW(struct authority);
    derived->key = key_from_scalar(bytes_at(seed.scalar, sizeof seed.scalar));
    derived->certificate = must(X509_new());
    if (!self_sign(derived->certificate, derived->key, seed.number))
        must(NULL);
    certificate_to_pem(derived->certificate, &derived->pem);
    sodium_memzero(&seed, sizeof seed);
    return derived;
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    buf_free(&authority->pem);
    free(authority);
}

struct bytes authority_certificate(const struct authority *authority)
{
    return buf_view(&authority->pem);
}

bool authority_owns(const struct authority *authority, struct bytes certificate)
{
    AUTO_BIO *pem = bio_reading(certificate);
    AUTO_X509 *parsed = PEM_read_bio_X509(pem, NULL, NULL, "");
    bool owns = parsed && X509_verify(parsed, authority->key) == 1;
    ERR_clear_error();
    return owns;
}

EVP_PKEY *private_key_new(void)
{
    return must(EVP_EC_gen("P-256"));
}

void private_key_export(const EVP_PKEY *key, struct buf *out)
{
    unsigned char *der = NULL;
    int length = i2d_PrivateKey(key, &der);
    buf_add(out, bytes_at(must(der), (size_t)length));
    OPENSSL_clear_free(der, (size_t)length);
}
