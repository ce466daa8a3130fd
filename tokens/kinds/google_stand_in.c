#include "tokens/kinds/google_stand_in.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>

#include "base/file.h"
#include "base/json.h"
#include "config/catalogue.h"
#include "state/folder.h"

/* An SDK wants a key to sign with, though nobody ever checks the signature. Making one is slow, so
 * it is kept, where the state can be written. */
static void harmless_key(struct buf *out)
{
    AUTO_STRING *path = path_join(state_path(STATE_STAND_INS), "harmless.pem");
    struct error ignored;
    if (file_read(path, 16 * KIB, out, &ignored))
        return;

    EVP_PKEY *key = must(EVP_RSA_gen(2048));
    BIO *pem = must(BIO_new(BIO_s_mem()));
    char *text;
    if (!PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL))
        must(NULL);
    size_t length = (size_t)BIO_get_mem_data(pem, &text);
    buf_add(out, bytes_at(text, length));
    BIO_free(pem);
    EVP_PKEY_free(key);

    if (!folder_make(state_path(STATE_STAND_INS), 0700, &ignored) ||
        !file_replace(path, buf_view(out), 0600, &ignored))
        return;
}

/* Some SDKs put the key's ID into what they sign and some only the email, so the token is in both.
 */
static bool write_account(const char *token, const char *project, struct stand_in_place place,
                          struct error *error)
{
    AUTO_FD lock = state_lock(error);
    AUTO_STRING *path = path_join(place.folder, ACCOUNT_NAME);
    AUTO_STRING *email = string_format("%s@stand-in.invalid", token);
    AUTO_JSON *account = must(cJSON_CreateObject());
    AUTO_BUF key = {0};
    AUTO_BUF text = {0};
    if (lock < 0)
        return false;

    harmless_key(&key);
    json_add_text(account, "type", "service_account");
    if (project)
        json_add_text(account, "project_id", project);
    json_add_text(account, "private_key_id", token);
    json_add_text(account, "private_key", buf_string(&key));
    json_add_text(account, "client_email", email);
    json_add_text(account, "client_id", "0");
    json_add_text(account, "token_uri", GOOGLE_TOKEN_URL);
    json_print(account, &text);
    return folder_make(place.folder, 0700, error) &&
           file_replace(path, buf_view(&text), 0644, error);
}

bool google_add_stand_in(struct strvec *variables, const char *project, struct stand_in_place place,
                         struct error *error)
{
    const char *token = strv_value(strvec_items(variables), GOOGLE_VARIABLE);
    if (!token)
        return true;
    if (!write_account(token, project, place, error))
        return false;
    AUTO_STRING *path = path_join(place.seen_as, ACCOUNT_NAME);
    strvec_set(variables, BYTES(GOOGLE_VARIABLE), bytes_of(path));
    return true;
}
