/* The proof runs this very program, in a scratch state folder, against a provider on loopback. The
 * probe in the sandbox lends us its network, so the image needs no client of its own. */
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "base/platform.h"
#include "base/process.h"
#include "ca/authority.h"
#include "ca/openssl.h"
#include "cli/doctor/doctor.h"
#include "proxy/net/sockets.h"
#include "sandbox-glue/link/foreground.h"
#include "sandbox-glue/link/inside.h"
#include "state/folder.h"
#include "state/sandbox_folder.h"

#define PROVIDER "provider.doctor.test"
#define VARIABLE "DOCTOR_KEY"

struct trial {
    const char *engine;
    strv flags;
    char *folder, *key;
    int listener;
};

static bool run_self(strv argv, struct buf *out, struct error *error)
{
    return capture_output(&(struct child){argv, .program = platform_own_image()}, out, error);
}

static void add_probe(strv flags, struct strvec *argv)
{
    STRVEC_ADD(argv, "hermes-egress", "run", "--timeout", "60");
    strvec_add_all(argv, flags);
    STRVEC_ADD(argv, "--", INSIDE_HELPER, "probe");
}

bool doctor_probe(strv flags, struct buf *report, struct error *error)
{
    AUTO_STRVEC argv = {0};
    add_probe(flags, &argv);
    return run_self(strvec_items(&argv), report, error);
}

static void read_until(SSL *ssl, const char *end, struct buf *out)
{
    for (size_t count;
         !bytes_has(buf_view(out), end) && SSL_read_ex(ssl, buf_reserve(out, KIB), KIB, &count);)
        buf_commit(out, count);
}

/* Answers one request, with whether it held the key. Its certificate is from the scratch CA. */
static bool play_provider(const struct trial *trial)
{
    struct error error;
    struct authority *authority = authority_load(&error);
    AUTO_BUF leaf = {0};
    AUTO_BUF key = GUARDED_BUF;
    AUTO_BUF request = {0};
    EVP_PKEY *leaf_key = private_key_new();
    if (!authority ||
        !authority_issue(authority, &(struct host){.name = PROVIDER}, leaf_key, &leaf))
        return false;
    private_key_export(leaf_key, &key);

    SSL *ssl = must(SSL_new(must(SSL_CTX_new(TLS_server_method()))));
    if (!SSL_use_certificate_ASN1(ssl, (unsigned char *)leaf.data, (int)buf_len(&leaf)) ||
        !SSL_use_PrivateKey_ASN1(EVP_PKEY_EC, ssl, (unsigned char *)key.data,
                                 (long)buf_len(&key)) ||
        !SSL_set_fd(ssl, accept(trial->listener, NULL, NULL)) || SSL_accept(ssl) != 1)
        return false;

    read_until(ssl, "\r\n\r\n", &request);
    AUTO_STRING *response =
        string_format("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX-Had-Key: %s\r\n"
                      "X-Echo: %s\r\n\r\n",
                      bytes_has(buf_view(&request), trial->key) ? "yes" : "no", trial->key);
    return SSL_write(ssl, response, (int)strlen(response)) > 0;
}

static bool set_stage(struct trial *trial, struct error *error)
{
    struct address address = address_loopback(0);
    trial->listener = socket_listen(&address);
    if (trial->listener < 0)
        return fail_errno(error, "cannot listen on loopback");

    AUTO_BUF engine = {0};
    AUTO_BUF ignored = {0};
    if (trial->engine) {
        buf_add_text(&engine, "engine: ");
        json_quote(bytes_of(trial->engine), &engine);
    }
    AUTO_STRING *config =
        string_format("listen: []\ncredentials: {" VARIABLE ": {hosts: [" PROVIDER "]}}\n"
                      "upstream: {ca_file: ca.crt, connect_to: {" PROVIDER ": \"127.0.0.1:%u\"}}\n"
                      "sandbox: {%s}\n",
                      socket_address(trial->listener).port, buf_string(&engine));
    bool created;
    return authority_ensure(NO_BYTES, &created, error) &&
           file_create(state_path(STATE_CONFIG), bytes_of(config), 0600, error) &&
           run_self(STRV("hermes-egress", "start"), &ignored, error);
}

/* Consumes the report through its next line that starts so, and gives the rest of that line. */
static bool next_finding(struct bytes *rest, const char *start, struct bytes *value)
{
    while (rest->len) {
        *value = bytes_cut(rest, '\n');
        if (bytes_skip(value, start))
            return true;
    }
    return false;
}

static void judge_report(const struct trial *trial, struct bytes report)
{
    struct error error;
    struct bytes rest = report, value = NO_BYTES;
    error_set(&error, false,
              "that is a fault of hermes-egress; do not use it, and please report it");
    doctor_note(!bytes_has(report, trial->key), "no key is in reach inside", &error);

    bool is_alone = next_finding(&rest, "interface ", &value) && bytes_is(value, "lo") &&
                    !next_finding(&rest, "interface ", &value);
    error_set(&error, false, "%s",
              trial->engine
                  ? "the engine ignored --network=none; check its plugins and any wrapper around it"
                  : "it got no network namespace; check any wrapper around the launcher");
    doctor_note(is_alone, "it has no interface but loopback", &error);

    rest = report;
    error_set(&error, false, "port 80 of the link does not answer; %s",
              trial->engine ? "the engine has to allow --sysctl "
                              "net.ipv4.ip_unprivileged_port_start=0"
                            : "this machine has to permit unprivileged user namespaces, or only "
                              "clients that use HTTPS_PROXY get out");
    doctor_note(next_finding(&rest, "denied ", &value) && bytes_has(value, "host_not_allowed"),
                "a host that is not allowed is denied", &error);
}

static void call_provider(const struct trial *trial, int probe, struct bytes report)
{
    struct bytes token = NO_BYTES;
    next_finding(&report, "variable " VARIABLE "=", &token);
    AUTO_STRING *request = string_format("GET / HTTP/1.1\r\nHost: " PROVIDER "\r\n"
                                         "Authorization: Bearer %.*s\r\n\r\n",
                                         BYTES_ARG(token));
    AUTO_BUF response = {0};
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    SSL *ssl = must(SSL_new(context));
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    AUTO_STRVEC only_one = {0};
    sandbox_folders(&only_one);
    AUTO_STRING *trusted =
        only_one.count ? sandbox_link_path(*only_one.items, CERTIFICATE_NAME) : NULL;
    if (trusted && SSL_CTX_load_verify_file(context, trusted) && SSL_set_fd(ssl, probe) &&
        SSL_set1_host(ssl, PROVIDER) && SSL_set_tlsext_host_name(ssl, PROVIDER) &&
        SSL_connect(ssl) == 1 && SSL_write(ssl, request, (int)strlen(request)) > 0)
        read_until(ssl, "\r\n\r\n", &response);
    SSL_free(ssl);
    SSL_CTX_free(context);

    struct error error;
    struct bytes answer = buf_view(&response), first_line = answer;
    error_set(&error, false,
              "the answer was `%.*s`; check this machine's clock and its openssl.cnf",
              BYTES_ARG(bytes_take_until(&first_line, "\r")));
    if (doctor_note(bytes_has(answer, "X-Had-Key: yes"), "a call's token is swapped for the key",
                    &error))
        doctor_note(!bytes_has(answer, trial->key), "a key that the provider echoes is masked",
                    &error);
}

/* The standard error of the trial's `run`. Its lock lasts as long as that does. */
static int open_complaints(const char *folder)
{
    AUTO_STRING *path = path_join(folder, "run.log");
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static bool examine(const struct trial *trial, struct error *error)
{
    int pair[2];
    if (!platform_socket_pair(pair, BLOCKING))
        return fail_errno(error, "cannot make a socket");
    AUTO_FD ours = pair[0];
    AUTO_FD theirs = pair[1];
    AUTO_FD complaints = open_complaints(trial->folder);
    flock(complaints, LOCK_SH);
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));

    pid_t pid;
    AUTO_STRVEC argv = {0};
    add_probe(trial->flags, &argv);
    STRVEC_ADD(&argv, PROVIDER);
    struct child run = {strvec_items(&argv), platform_own_image(), .in = CHILD_FD(theirs),
                        CHILD_FD(theirs), CHILD_FD(complaints)};
    if (!process_start(&run, &pid, error))
        return false;
    release_fd(&theirs);

    AUTO_BUF report = {0};
    while (!bytes_ends(buf_view(&report), "\n\n") && read(ours, buf_reserve(&report, 1), 1) == 1)
        buf_commit(&report, 1);
    bool has_reported = bytes_ends(buf_view(&report), "\n\n");
    if (has_reported) {
        doctor_note(true, "a sandbox starts, and its link comes up", error);
        judge_report(trial, buf_view(&report));
        call_provider(trial, ours, buf_view(&report));
    }
    shutdown(ours, SHUT_WR);
    process_wait(pid);

    AUTO_BUF said = {0};
    if (has_reported || lseek(complaints, 0, SEEK_SET) != 0 || !fd_read(complaints, MIB, &said))
        return has_reported || fail(error, "it said nothing; try `hermes-egress run -- true`");
    struct bytes text = bytes_trim(buf_view(&said));
    return fail(error, "%.*s", BYTES_ARG(bytes_from(text, text.len - size_min(text.len, 800))));
}

/* The trial's daemon may still be starting, and its `run` ending. */
static void clear_abandoned(const void *folder)
{
    AUTO_BUF ignored = {0};
    struct error error;
    clock_sleep(SECONDS(1));
    AUTO_FD complaints = open_complaints(folder);
    for (int tries = 600; tries && flock(complaints, LOCK_EX | LOCK_NB) != 0; tries--)
        clock_sleep(100);
    if (run_self(STRV("hermes-egress", "stop"), &ignored, &error))
        folder_remove(folder);
}

void doctor_prove(const char *engine, strv flags)
{
    /* Beside the real state, where the engine can be expected to see it too. */
    struct error error;
    const char *parent =
        folder_exists(state_path(STATE_FOLDER)) ? state_path(STATE_FOLDER) : "/tmp";
    AUTO_STRING *folder = path_join(parent, "hermes-egress-doctor-XXXXXX");
    AUTO_STRING *key = string_format("doctor-%08x%08x", randombytes_random(), randombytes_random());
    struct trial trial = {engine, flags, folder, key, -1};

    if (!mkdtemp(folder)) {
        error_set_errno(&error, "cannot make %s", folder);
        doctor_note(false, "a sandbox starts, and its link comes up", &error);
        return;
    }
    setenv("HERMES_HOME", folder, true);
    setenv("HERMES_EGRESS_HOME", folder, true);
    setenv(VARIABLE, key, true);
    state_relocate();

    /* Only now, or it would stop the user's own daemon. */
    struct cleanup_process cleanup_process = cleanup_process_start(clear_abandoned, folder);
    bool is_set = set_stage(&trial, &error);
    pid_t provider = is_set ? fork() : -1;
    if (provider == 0) {
        platform_die_with_parent();
        _exit(!play_provider(&trial));
    }
    if (!is_set || !examine(&trial, &error))
        doctor_note(false, "a sandbox starts, and its link comes up", &error);

    AUTO_BUF ignored = {0};
    if (provider > 0 && kill(provider, SIGKILL) == 0)
        process_wait(provider);
    if (is_set && !run_self(STRV("hermes-egress", "stop"), &ignored, &error))
        doctor_note(false, "the trial's own daemon stops", &error);
    release_fd(&trial.listener);
    folder_remove(folder);
    cleanup_process_stop(&cleanup_process);
}
