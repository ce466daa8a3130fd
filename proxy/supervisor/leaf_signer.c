#include "proxy/supervisor/leaf_signer.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "ca/openssl.h"
#include "proxy/ipc/messages.h"
#include "proxy/supervisor/context.h"
#include "state/sandbox_folder.h"

enum { LEAF_BURST = 200, LEAF_INTERVAL = 10 };

/* A later sandbox of the same name gets another. */
static struct authority *derive(const char *sandbox, const struct sandbox_spec *spec)
{
    AUTO_STRING *label = string_format("sandbox %s %" PRId64, sandbox, spec->created);
    return authority_derive(supervisor.authority, label);
}

bool leaf_signer_save_authority(const char *sandbox, const struct sandbox_spec *spec,
                                struct error *error)
{
    if (!spec->has_own_ca)
        return true;
    AUTO_STRING *path = sandbox_path(sandbox, SANDBOX_CA_NAME);
    struct authority *authority = derive(sandbox, spec);
    AUTO_BUF present = {0};
    bool is_saved =
        file_read(path, MIB, &present, error) && authority_owns(authority, buf_view(&present));
    if (!is_saved) {
        unlink(path);
        is_saved = file_create(path, authority_certificate(authority), 0644, error);
    }
    authority_free(authority);
    return is_saved;
}

static const struct authority *authority_for(struct worker *worker)
{
    const struct worker_slot *slot = worker->slot;
    if (!slot->spec || !slot->spec->has_own_ca)
        return supervisor.authority;
    if (!worker->authority)
        worker->authority = derive(slot->holder, slot->spec);
    return worker->authority;
}

static void send_leaf(void *owner)
{
    struct worker *worker = owner;
    AUTO_BUF leaf = {0};
    struct buf body = {0};
    if (!authority_issue(authority_for(worker), &worker->wanted_leaf, worker->leaf_key, &leaf))
        log_line("cannot sign a certificate for %s", worker->wanted_leaf.name);
    wire_put_text(&body, worker->wanted_leaf.name);
    wire_put_bytes(&body, buf_view(&leaf));
    channel_send(worker->channel, TO_WORKER_LEAF, &body, NULL);
}

bool leaf_signer_serve(struct worker *worker, struct wire *in)
{
    struct bytes name = wire_bytes(in);
    if (timer_is_set(&worker->leaf_timer) || !wire_done(in) ||
        !host_parse_name(name, &worker->wanted_leaf) || !bytes_is(name, worker->wanted_leaf.name))
        return false;

    millis now = clock_steady();
    worker->leaf_debt = (worker->leaf_debt > now ? worker->leaf_debt : now) + LEAF_INTERVAL;
    millis wait = worker->leaf_debt - now - (millis)LEAF_BURST * LEAF_INTERVAL;
    if (wait > 0)
        timer_set(&worker->leaf_timer, wait);
    else
        send_leaf(worker);
    return true;
}

void leaf_signer_renew(struct worker *worker)
{
    AUTO_BUF key = GUARDED_BUF;
    struct buf body = GUARDED_BUF;
    authority_free(worker->authority);
    worker->authority = NULL;
    private_key_export(worker->leaf_key, &key);
    wire_put_bytes(&body, buf_view(&key));
    channel_send(worker->channel, TO_WORKER_HELLO, &body, NULL);
}

void leaf_signer_begin(struct worker *worker)
{
    timer_init(&worker->leaf_timer, send_leaf, worker);
    worker->leaf_key = private_key_new();
    leaf_signer_renew(worker);
}

void leaf_signer_end(struct worker *worker)
{
    timer_stop(&worker->leaf_timer);
    EVP_PKEY_free(worker->leaf_key);
    authority_free(worker->authority);
}
