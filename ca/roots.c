#include "ca/roots.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/folder.h"
#include "ca/openssl.h"
#include "state/folder.h"

#define LARGEST_BUNDLE (8 * MIB)

static uint32_t subject_hash(const X509_NAME *name)
{
    return (uint32_t)X509_NAME_hash_ex(name, NULL, NULL, NULL);
}

/* Returns how many it added, and whether it stopped only at the end. */
static size_t add_certificates(struct roots *roots, BIO *pem, bool *whole)
{
    size_t count = 0;
    for (;; count++) {
        AUTO_X509 *certificate = PEM_read_bio_X509_AUX(pem, NULL, NULL, "");
        if (!certificate)
            break;

        AUTO_BUF der = {0};
        certificate_to_der(certificate, &der);
        buf_add_number(&roots->index, 4, subject_hash(X509_get_subject_name(certificate)));
        buf_add_counted(&roots->index, 4, buf_view(&der));
        certificate_to_pem(certificate, &roots->pem);
    }
    *whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    return count;
}

static bool add_file(struct roots *roots, const char *path, struct error *error)
{
    AUTO_BUF file = {0};
    AUTO_BUF text = {0};
    if (!file_read(path, LARGEST_BUNDLE, &file, error))
        return false;

    /* Windows exports a certificate as DER, and its editors add their own marks to PEM. */
    AUTO_X509 *single = certificate_from_der(buf_view(&file));
    if (single)
        certificate_to_pem(single, &text);
    else
        text_normalize(buf_view(&file), &text);

    bool whole;
    AUTO_BIO *pem = bio_reading(buf_view(&text));
    size_t count = add_certificates(roots, pem, &whole);
    if (!whole)
        return fail_usage(error, "certificate %zu in %s is damaged; export it again", count + 1,
                          path);
    return count || fail_usage(error,
                               "%s holds no certificate; it should be in PEM, which starts "
                               "with -----BEGIN CERTIFICATE-----",
                               path);
}

/* SSL_CERT_FILE names one after `eval "$(hermes-egress env)"`, and under the local backend. */
static bool is_our_bundle(const char *path)
{
    AUTO_STRING *file = realpath(path, NULL);
    AUTO_STRING *bundle = realpath(state_path(STATE_BUNDLE), NULL);
    AUTO_STRING *sandboxes = realpath(state_path(STATE_SANDBOXES), NULL);
    return file && (string_is(file, bundle) || (sandboxes && path_is_within(file, sandboxes)));
}

static void add_system_roots(struct roots *roots)
{
    const char *const candidates[] = {
        getenv("SSL_CERT_FILE"),
        X509_get_default_cert_file(),
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    };
    struct error ignored;

    for (size_t i = 0; i < COUNT(candidates) && buf_len(&roots->index) == 0; i++)
        if (candidates[i] && !is_our_bundle(candidates[i]))
            (void)add_file(roots, candidates[i], &ignored);
}

bool roots_load(struct roots *roots, const struct config *config, struct error *error)
{
    add_system_roots(roots);
    if (!config->upstream.ca_file)
        return true;

    AUTO_STRING *path = config_resolve_path(config, config->upstream.ca_file);
    if (add_file(roots, path, error))
        return true;
    error->is_usage = true;
    return fail_in(error, "upstream.ca_file");
}

void roots_free(struct roots *roots)
{
    buf_free(&roots->index);
    buf_free(&roots->pem);
}

/* Moves every root of that subject into the store's cache, where later chains find it. As with
 * OpenSSL's own look-ups, `found` borrows the store's reference. */
static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
                           X509_OBJECT *found)
{
    X509_STORE *store = X509_LOOKUP_get_store(lookup);
    struct bytes index = buf_view(X509_LOOKUP_get_method_data(lookup)), der;
    uint64_t hash, wanted = subject_hash(name);

    while (bytes_read_number(&index, 4, &hash) && bytes_read_counted(&index, 4, &der)) {
        AUTO_X509 *root = type == X509_LU_X509 && hash == wanted ? certificate_from_der(der) : NULL;
        if (root)
            X509_STORE_add_cert(store, root);
    }

    X509 *cached = X509_OBJECT_get0_X509(
        X509_OBJECT_retrieve_by_subject(X509_STORE_get0_objects(store), type, name));
    if (!cached || !X509_OBJECT_set1_X509(found, cached))
        return 0;
    X509_free(cached);
    return 1;
}

static void free_index(X509_LOOKUP *lookup)
{
    struct buf *index = X509_LOOKUP_get_method_data(lookup);
    buf_free(index);
    free(index);
}

X509_STORE *roots_open_store(struct bytes index)
{
    static X509_LOOKUP_METHOD *method;
    if (!method) {
        method = must(X509_LOOKUP_meth_new("hermes-egress roots"));
        X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject);
        X509_LOOKUP_meth_set_free(method, free_index);
    }

    struct buf *copy = NEW(struct buf);
    buf_add(copy, index);
    X509_STORE *store = must(X509_STORE_new());
    X509_LOOKUP_set_method_data(must(X509_STORE_add_lookup(store, method)), copy);
    return store;
}
