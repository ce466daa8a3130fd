#include "proxy/supervisor/questions.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/json.h"
#include "proxy/policy/audit.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/broker.h"
#include "proxy/supervisor/charges.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/notices.h"
#include "proxy/supervisor/permits.h"
#include "tokens/token.h"

#define LONGEST_WAIT MINUTES(1)
#define WATCH_LEASE  SECONDS(2)

/* Of one worker's slot. */
enum {
    MOST_OPEN = 5,
    MOST_A_MINUTE = 20,
    MOST_NOTICES_A_MINUTE = 3,
    MOST_REMEMBERED = 200,
    MOST_WAITING = 256, /* for one question */
};

struct request {
    struct node node;
    struct worker *worker;
    uint64_t id;
    bool is_gone;               /* its client has left */
    char method[16], path[200]; /* in visible ASCII */
};

struct question {
    struct node node;
    char id[sizeof "0123abcd"], sandbox[64];
    struct host host;
    millis asked, deadline;
    bool is_being_answered;
    struct list requests; /* the first is the one that is shown */
};

static struct list questions;
static millis watched_until;

static void tell(struct request *request, const struct refusal *refusal)
{
    permits_send_answer(request->worker, request->id, refusal);
    list_remove(&request->node);
    free(request);
}

static struct request *first_of(const struct question *question)
{
    return LIST_ITEM(question->requests.first, struct request, node);
}

static void close_question(struct question *question, const struct refusal *refusal)
{
    LIST_EACH (struct request, request, &question->requests, node)
        tell(request, refusal);
    list_remove(&question->node);
    free(question);
}

/* A new id, so that an answer is always for the request that was shown. */
static void pose(struct question *question)
{
    snprintf(question->id, sizeof question->id, "%08x", randombytes_random());
    question->is_being_answered = false;
}

/* A question outlasts its last client, since a lasting answer lets that client's next try pass.
 * Returns whether any client still waits. */
static bool drop_gone(struct question *question)
{
    bool is_awaited = false;
    LIST_EACH (struct request, request, &question->requests, node) {
        const struct request *next = LIST_ITEM(request->node.next, struct request, node);
        is_awaited |= !request->is_gone;
        if (!request->is_gone || question->requests.count == 1 || question->is_being_answered)
            continue;
        if (!request->node.previous &&
            !(string_is(request->method, next->method) && string_is(request->path, next->path)))
            pose(question);
        list_remove(&request->node);
        free(request);
    }
    return is_awaited;
}

static void explain(const char *sandbox, const struct worker_slot *slot, const struct host *host,
                    const char *why, struct refusal *out)
{
    struct host_text name = host_format_short(host);
    refusal_set(out, REFUSAL_HOST_NOT_ALLOWED,
                "%s is not allowed, and %s. To allow it, run outside the sandbox: hermes-egress "
                "allow %s%s%s%s. To answer such requests as they come: hermes-egress approve",
                name.text, why, slot->spec ? "--sandbox " : "", slot->spec ? sandbox : "",
                slot->spec ? " " : "", name.text);
}

static void explain_denial(const struct host *host, struct refusal *out)
{
    refusal_set(out, REFUSAL_APPROVAL_DENIED, "The user was asked about %s, and said no.",
                host_format_short(host).text);
}

static bool take_turn(struct quota *quota, unsigned most)
{
    if (clock_steady() >= quota->renewal)
        *quota = (struct quota){clock_steady() + MINUTES(1), 0};
    return quota->used++ < most;
}

static bool remember(struct strvec *hosts, const struct host *host)
{
    struct host_text text = host_format(host);
    if (hosts->count == MOST_REMEMBERED || strv_has(strvec_items(hosts), bytes_of(text.text)))
        return false;
    STRVEC_ADD(hosts, text.text);
    return true;
}

static void tell_user(struct worker_slot *slot, const struct host *host, const char *message)
{
    if (slot->spec && remember(&slot->asking.noticed, host) &&
        take_turn(&slot->asking.notices, MOST_NOTICES_A_MINUTE))
        notice_leave(slot->holder, message);
}

static struct question *find_for(const char *sandbox, const struct host *host, size_t *open)
{
    LIST_EACH (struct question, question, &questions, node) {
        bool is_its = string_is(question->sandbox, sandbox);
        *open += is_its;
        if (is_its && host_equal(&question->host, host))
            return question;
    }
    return NULL;
}

/* NULL once the request has been added to a question; otherwise why it was not. */
static const char *add(struct request *request, const char *sandbox, const struct host *host)
{
    size_t open = 0;
    struct question *question = find_for(sandbox, host, &open);
    if (question ? question->requests.count == MOST_WAITING
                 : open >= MOST_OPEN ||
                       !take_turn(&request->worker->slot->asking.questions, MOST_A_MINUTE))
        return "this sandbox has asked too much at once";
    if (!question) {
        question = NEW(struct question);
        snprintf(question->sandbox, sizeof question->sandbox, "%s", sandbox);
        question->host = *host;
        question->asked = clock_wall();
        question->deadline = clock_steady() + LONGEST_WAIT;
        pose(question);
        list_append(&questions, &question->node);
    }
    list_append(&question->requests, &request->node);
    drop_gone(question);
    return NULL;
}

static void read_visible(struct wire *in, char *out, size_t size)
{
    AUTO_BUF text = {0};
    percent_encode(bytes_first(wire_bytes(in), size), "/%:@,=+*", &text);
    if (snprintf(out, size, "%s", buf_string(&text)) >= (int)size)
        memcpy(out + size - sizeof "...", "...", sizeof "...");
}

/* An agent's own look-ups, which it does without, are no question for its user. */
static bool is_needless(const struct worker_slot *slot, const struct host *host, const char *path)
{
    AUTO_STRING *url = string_format("%s%s", host->name, path);
    return slot->spec && strv_has(strvec_items(&slot->spec->unreported), bytes_of(url));
}

bool questions_serve(struct worker *worker, struct wire *in)
{
    struct worker_slot *slot = worker->slot;
    struct request *request = NEW(struct request);
    struct refusal refusal;
    struct host host;
    request->worker = worker;
    request->id = wire_number(in, UINT64_MAX);
    AUTO_STRING *sandbox = holder_for(slot, wire_bytes(in));
    bool has_host = host_parse_name(wire_bytes(in), &host);
    host.port = (uint16_t)wire_number(in, UINT16_MAX);
    read_visible(in, request->method, sizeof request->method);
    read_visible(in, request->path, sizeof request->path);
    if (!has_host || !wire_done(in)) {
        free(request);
        return false;
    }

    if (strv_has(strvec_items(&slot->asking.refused), bytes_of(host_format(&host).text))) {
        explain_denial(&host, &refusal);
        tell(request, &refusal);
        return true;
    }
    bool is_quiet = is_needless(slot, &host, request->path);
    const char *why = is_quiet || clock_steady() > watched_until ? "nobody is there to ask"
                                                                 : add(request, sandbox, &host);
    if (!why)
        return true;
    explain(sandbox, slot, &host, why, &refusal);
    if (!is_quiet)
        tell_user(slot, &host, refusal.message);
    tell(request, &refusal);
    return true;
}

bool questions_withdraw(struct worker *worker, struct wire *in)
{
    uint64_t id = wire_number(in, UINT64_MAX);
    bool is_settled = wire_flag(in);
    LIST_EACH (struct question, question, &questions, node)
        LIST_EACH (struct request, request, &question->requests, node) {
            if (request->worker != worker || request->id != id)
                continue;
            request->is_gone = true;
            if (!drop_gone(question) && is_settled && !question->is_being_answered) {
                struct refusal unheard;
                explain_denial(&question->host, &unheard);
                close_question(question, &unheard);
            }
            return wire_done(in);
        }
    return wire_done(in);
}

void questions_forget(struct worker *worker)
{
    LIST_EACH (struct question, question, &questions, node) {
        if (first_of(question)->worker == worker)
            pose(question);
        LIST_EACH (struct request, request, &question->requests, node)
            if (request->worker == worker) {
                list_remove(&request->node);
                free(request);
            }
        if (question->requests.count == 0)
            close_question(question, NULL);
    }
}

void questions_tick(void)
{
    LIST_EACH (struct question, question, &questions, node) {
        struct refusal refusal;
        if (clock_steady() < question->deadline &&
            (question->is_being_answered || clock_steady() <= watched_until))
            continue;
        explain(question->sandbox, first_of(question)->worker->slot, &question->host,
                "nobody answered", &refusal);
        close_question(question, &refusal);
    }
}

static void describe(const struct question *question, cJSON *out)
{
    json_add_text(out, "id", question->id);
    json_add_text(out, "sandbox", question->sandbox);
    json_add_text(out, "method", first_of(question)->method);
    json_add_text(out, "host", question->host.name);
    json_add_number(out, "port", question->host.port);
    json_add_text(out, "path", first_of(question)->path);
}

void questions_watch(struct buf *reply)
{
    AUTO_JSON *list = must(cJSON_CreateArray());
    watched_until = clock_steady() + WATCH_LEASE;
    LIST_EACH (struct question, question, &questions, node)
        if (!question->is_being_answered)
            describe(question, json_append_object(list));
    json_print(list, reply);
}

static struct question *find(struct bytes id, struct error *error)
{
    LIST_EACH (struct question, question, &questions, node)
        if (bytes_is(id, question->id))
            return question;
    error_set(error, false,
              "no request waits under that id any more; `hermes-egress allow --review` lists the "
              "hosts that were refused");
    return NULL;
}

bool questions_take(struct wire *in, struct buf *reply, struct error *error)
{
    struct question *question = find(wire_bytes(in), error);
    if (!question)
        return false;
    AUTO_JSON *json = must(cJSON_CreateObject());
    question->is_being_answered = wire_flag(in);
    describe(question, json);
    json_print(json, reply);
    return true;
}

static void record(const struct question *question, enum answer answer)
{
    AUTO_BUF host = {0};
    AUTO_BUF line = {0};
    token_mask(bytes_of(question->host.name), &host);
    struct audit_record record = {
        .time = clock_wall(),
        .duration = clock_wall() > question->asked ? clock_wall() - question->asked : 0,
        .method = bytes_of(first_of(question)->method),
        .host = buf_view(&host),
        .path = bytes_of(first_of(question)->path),
        .port = question->host.port,
        .code = answer == ANSWER_NO ? REFUSAL_APPROVAL_DENIED : REFUSAL_NONE,
        .complete = true,
        .approval = answer_name(answer),
    };
    audit_format(&record, question->sandbox, &line);
    audit_log_write(AUDIT_REQUESTS, buf_view(&line));
}

/* A lasting yes is in the policy by now, and has let the requests go on; one that still waits was
 * not covered by it. */
bool questions_answer(struct wire *in, struct error *error)
{
    struct question *question = find(wire_bytes(in), error);
    enum answer answer = (enum answer)wire_number(in, ANSWER_COUNT - 1);
    struct refusal refusal;
    if (!question)
        return false;

    struct worker_slot *slot = first_of(question)->worker->slot;
    record(question, answer);
    explain(question->sandbox, slot, &question->host, "the answer was not for this request",
            &refusal);
    if (answer == ANSWER_NO) {
        explain_denial(&question->host, &refusal);
        if (slot->spec)
            remember(&slot->asking.refused, &question->host);
    }
    if (answer == ANSWER_ONCE)
        broker_approve(slot, &question->host);
    if (answer == ANSWER_ONCE && question->requests.count > 1) {
        tell(first_of(question), NULL);
        pose(question);
    } else {
        close_question(question, answer == ANSWER_ONCE ? NULL : &refusal);
    }
    return true;
}
