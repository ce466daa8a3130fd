#include "proxy/supervisor/worker_records.h"

#include <stdlib.h>

#include "base/mask.h"
#include "proxy/ipc/messages.h"
#include "proxy/ipc/refusal_list.h"
#include "proxy/policy/audit_journal.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/metrics.h"
#include "tokens/token.h"

enum { TICKS_TO_REPORT = 3, MOST_UNREPORTED = 4096 };

struct unreported {
    struct node node;
    struct buf key; /* as add_key() writes it */
    millis asked;
    unsigned ticks;
    enum refusal_code code; /* the broker's, if it has made no connection */
    bool was_connected;
};

static void add_masked(const struct host *host, struct buf *out)
{
    size_t start = buf_len(out);
    token_mask(bytes_of(host->name), out);
    mask_keys(out->data + out->start + start, buf_len(out) - start);
}

static void add_key(uint16_t port, struct bytes host, struct buf *out)
{
    buf_add_number(out, sizeof port, port);
    buf_add(out, host);
}

static void forget(struct worker *worker, struct unreported *unreported)
{
    table_remove(&worker->unreported, buf_view(&unreported->key));
    list_remove(&unreported->node);
    buf_free(&unreported->key);
    free(unreported);
}

static struct unreported *find(const struct worker *worker, const struct audit_record *record)
{
    AUTO_BUF key = {0};
    if (worker->unreported.count == 0)
        return NULL;
    add_key(record->port, record->host, &key);
    return table_get(&worker->unreported, buf_view(&key));
}

static void note_report(struct worker *worker, const struct audit_record *record)
{
    struct unreported *unreported = find(worker, record);
    if (unreported)
        forget(worker, unreported);
}

static void write_unreported(struct worker *worker, struct unreported *unreported)
{
    AUTO_BUF line = {0};
    struct audit_record record = {
        unreported->asked, .method = BYTES("CONNECT"), .host = buf_view(&unreported->key),
        .code = unreported->was_connected ? REFUSAL_NONE : unreported->code, .note = "no_request"};
    uint64_t port;
    if (bytes_read_number(&record.host, sizeof record.port, &port))
        record.port = (uint16_t)port;
    audit_format(&record, worker->slot->holder, &line);
    audit_log_write(AUDIT_REQUESTS, buf_view(&line));
    forget(worker, unreported);
}

void records_expect(struct worker *worker, const struct host *host)
{
    AUTO_BUF key = {0};
    add_key(host->port, NO_BYTES, &key);
    add_masked(host, &key);
    if (table_get(&worker->unreported, buf_view(&key)))
        return;
    if (worker->unreported.count == MOST_UNREPORTED)
        write_unreported(worker, OWNER(worker->unreported_list.first, struct unreported, node));

    struct unreported *unreported = NEW(struct unreported);
    *unreported = (struct unreported){.key = buf_take(&key), .asked = clock_wall()};
    table_add(&worker->unreported, buf_view(&unreported->key), unreported);
    list_append(&worker->unreported_list, &unreported->node);
}

void records_note_connection(const struct worker *worker, const struct host *host, millis asked,
                             const struct address *peer, enum refusal_code code)
{
    AUTO_BUF name = {0};
    AUTO_BUF line = {0};
    AUTO_STRING *address = peer ? string_copy(address_format(peer).text) : NULL;
    millis now = clock_wall();
    add_masked(host, &name);
    struct audit_record record = {asked,
                                  now > asked ? now - asked : 0,
                                  BYTES("CONNECT"),
                                  buf_view(&name),
                                  .port = host->port,
                                  .status = peer ? 200 : 0,
                                  .code = code,
                                  .complete = peer || code,
                                  .address = address};
    audit_format(&record, worker->slot->holder, &line);
    audit_log_write_soon(AUDIT_CONNECTIONS, buf_view(&line));

    struct unreported *unreported = find(worker, &record);
    if (unreported) {
        unreported->code = code;
        unreported->was_connected |= peer != NULL;
    }
}

static bool is_to_be_reported(const struct sandbox_spec *spec, const struct audit_record *record)
{
    if (record->code != REFUSAL_HOST_NOT_ALLOWED)
        return true;
    AUTO_STRING *url = string_format("%.*s%.*s", BYTES_ARG(record->host), BYTES_ARG(record->path));
    return !strv_has(strvec_items(&spec->unreported), bytes_of(url));
}

static bool read_record(struct wire *in, struct audit_record *record)
{
    if (!wire_more(in))
        return false;
    audit_unpack(in, record);
    return !in->broken;
}

/* `note` may be NULL. */
static void write_records(struct worker *worker, struct wire *in, const char *note)
{
    AUTO_BUF lines = {0};
    for (struct audit_record record; read_record(in, &record);) {
        AUTO_STRING *minted_holder =
            record.minted_holder.len ? holder_for(worker->slot, record.minted_holder) : NULL;
        const char *sandbox = minted_holder ? minted_holder : worker->slot->holder;
        record.note = note;
        if (note && clock_wall() > record.time)
            record.duration = clock_wall() - record.time;
        note_report(worker, &record);
        audit_format(&record, sandbox, &lines);
        if (supervisor.snapshot->config->metrics)
            metrics_count(&record, sandbox);
        if (worker->slot->spec && is_to_be_reported(worker->slot->spec, &record))
            refusal_list_add(&worker->slot->refusals, &record);
    }
    audit_log_write(AUDIT_REQUESTS, buf_view(&lines));
}

bool records_serve(struct worker *worker, struct wire *in)
{
    write_records(worker, in, NULL);
    return wire_done(in);
}

/* An exchange that is still open will be recorded, by the worker or from its journal. */
static void consult_journal(struct worker *worker)
{
    AUTO_BUF packed = {0};
    audit_journal_read(worker->journal, &packed, &packed);
    struct wire in = {buf_view(&packed), false};
    for (struct audit_record record; read_record(&in, &record);)
        note_report(worker, &record);
}

void records_tick(struct worker *worker)
{
    if (worker->unreported.count)
        consult_journal(worker);
    LIST_EACH (struct unreported, unreported, &worker->unreported_list, node)
        if (++unreported->ticks == TICKS_TO_REPORT)
            write_unreported(worker, unreported);
}

void records_begin(struct worker *worker)
{
    channel_send(worker->channel, TO_WORKER_JOURNAL, NULL,
                 &(struct descriptors){{worker->journal}, 1});
}

void records_end(struct worker *worker)
{
    AUTO_BUF unsent = {0};
    AUTO_BUF open = {0};
    if (worker->slot) {
        audit_journal_read(worker->journal, &unsent, &open);
        write_records(worker, &(struct wire){buf_view(&unsent), false}, NULL);
        write_records(worker, &(struct wire){buf_view(&open), false}, "worker_died");
        LIST_EACH (struct unreported, unreported, &worker->unreported_list, node)
            write_unreported(worker, unreported);
    }
    table_free(&worker->unreported);
    release_fd(&worker->journal);
}
