/* What the supervisor and its broker accept from a worker, in messages and in its journal: only an
 * allowed name is resolved, only a vetted address is dialled, and every record is one line of JSON
 * under that sandbox's name. Nothing is really resolved, dialled or charged. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "fuzz.h"
#include "proxy/ipc/messages.h"
#include "proxy/policy/audit_journal.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/jobs.h"
#include "proxy/supervisor/ledger_queue.h"
#include "proxy/supervisor/permits.h"
#include "proxy/supervisor/questions.h"
#include "proxy/supervisor/worker_records.h"
#include "proxy/supervisor/worker_requests.h"
#include "state/folder.h"

#define PUBLIC  "203.0.114.1"
#define PRIVATE "10.0.0.1"

/* A part that starts with one of these is no message. */
enum { LETS_WORK_END = 0xfd, WRITES_JOURNAL = 0xfe, TICKS = 0xff };

static const char config_text[] =
    "credentials: {A_KEY: {hosts: [a.test], rate: 9/s, budget: 5/day, api: openai},\n"
    "  B_KEY: {hosts: [b.test]}}\n"
    "allow: ['*.free.test']\n"
    "deny: [no.free.test]\n";

static struct list jobs, ledger_tasks;

/* Each takes the place of the function of its name. */
#define WRAP(result, name, parameters)                                                             \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters

WRAP(void, job_start, (UNUSED struct job_queue * queue, struct job *job))
{
    list_append(&jobs, &job->node);
}

WRAP(bool, job_cancel, (UNUSED struct job_queue * queue, UNUSED struct job *job))
{
    return false;
}

WRAP(void, lookup_resolve, (const char *name, struct lookup *lookup))
{
    require(string_is(name, "a.test") ||
            (host_name_matches("*.free.test", name) && !string_is(name, "no.free.test")));
    lookup->addresses.count = 2;
    require(address_parse(BYTES(PRIVATE), &lookup->addresses.items[0]) &&
            address_parse(bytes_of(*name == 'p' ? PRIVATE : PUBLIC), &lookup->addresses.items[1]));
}

WRAP(struct dial *, dial_start,
     (const struct addresses *addresses, UNUSED dial_done *done, UNUSED void *owner))
{
    for (const struct address *to = addresses->items; to < addresses->items + addresses->count;
         to++)
        require(address_is_loopback(to) ? to->port == 8080
                                        : string_is(address_format_ip(to).text, PUBLIC) &&
                                              (to->port == PORT_HTTPS || to->port == PORT_HTTP));
    return NULL;
}

WRAP(void, ledger_queue_add, (struct ledger_task * task))
{
    require(string_is(task->claim.entry.holder, "box") && task->claim.entry.cost >= 0);
    list_append(&ledger_tasks, &task->node);
}

static void require_own_records(struct bytes lines)
{
    while (lines.len) {
        AUTO_JSON *record = json_parse(bytes_cut(&lines, '\n'));
        require(string_is(json_text(record, "sandbox"), "box"));
    }
}

WRAP(void, audit_log_write, (UNUSED enum audit_log which, struct bytes lines))
{
    require_own_records(lines);
}

WRAP(void, audit_log_write_soon, (UNUSED enum audit_log which, struct bytes lines))
{
    require_own_records(lines);
}

WRAP(void, notice_leave, (UNUSED const char *sandbox, const char *text))
{
    require(!strchr(text, '\n'));
}

static void do_nothing(UNUSED void *owner)
{
}

static void begin(void)
{
    static struct snapshot snapshot;
    static struct token_store tokens;
    char folder[] = "/tmp/hermes-egress-fuzz-XXXXXX";
    struct error error;
    require(mkdtemp(folder) && setenv("HERMES_EGRESS_HOME", folder, true) == 0 &&
            authority_replace(NO_BYTES, &error));
    supervisor.authority = authority_load(&error);
    folder_remove(folder);

    snapshot.config = config_parse(bytes_of(config_text), "egress.yaml", &error);
    require(snapshot.config);
    holder_scope(token_store_add(&tokens, "box", "bwrap"), STRV("A_KEY"), 0);
    supervisor.snapshot = &snapshot;
    supervisor.tokens = &tokens;
    supervisor.progress = TASK(do_nothing, NULL);
    loop_begin();
    permits_begin();
}

static void let_work_end(void)
{
    loop_stop();
    loop_run();
    charges_flush();
    for (struct job *job; (job = LIST_ITEM(jobs.first, struct job, node));) {
        list_remove(&job->node);
        job->work(job);
        job->done(job);
    }
    for (struct ledger_task *task;
         (task = LIST_ITEM(ledger_tasks.first, struct ledger_task, node));) {
        list_remove(&task->node);
        task->claim.outcome = CLAIM_ADMITTED;
        task->done(task, NULL);
    }
}

static bool play(struct worker *worker, struct bytes part)
{
    unsigned type = take_options(&part);
    if (type == LETS_WORK_END)
        let_work_end();
    else if (type == WRITES_JOURNAL)
        require(pwrite(worker->journal, part.ptr, part.len, 0) >= 0);
    else if (type == TICKS)
        records_tick(worker);
    else
        return requests_serve(worker, &(struct message){type, .body = {part, false}});
    return true;
}

void fuzz(struct bytes input)
{
    static const struct channel_events unheard = {NULL, do_nothing};
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(NULL);
    AUTO_BUF watched = {0};
    struct worker_slot slot = {"box", .spec = spec};
    struct worker worker = {.slot = &slot, .journal = audit_journal_create()};
    int pair[2];
    if (!supervisor.snapshot)
        begin();
    STRVEC_ADD(&spec->host_ports, "8080");
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    worker.channel = channel_open(pair[0], LARGEST_FROM_WORKER, false, &unheard, NULL);
    slot.worker = &worker;
    requests_begin(&worker);
    questions_watch(&watched);

    while (input.len && play(&worker, take_part(&input)))
        ;
    let_work_end();

    channel_close(worker.channel);
    worker.channel = NULL;
    requests_end(&worker);
    requests_release(&slot);
    let_work_end();
    close(pair[1]);
}
