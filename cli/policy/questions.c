#include "cli/policy/questions.h"

#include <errno.h>

#include "cli/common/daemon.h"
#include "cli/policy/updates.h"

cJSON *questions_fetch(struct error *error)
{
    AUTO_BUF reply = {0};
    if (control_call(CONTROL_WATCH, NULL, &reply, error))
        return must(json_parse(buf_view(&reply)));
    if (error->number == ESRCH)
        return must(cJSON_CreateArray());

    struct error cause;
    if (!daemon_need_questions(&cause))
        *error = cause;
    return NULL;
}

bool question_takes(const cJSON *question, enum answer answer)
{
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(json_text(question, "sandbox"));
    return answer == ANSWER_SANDBOX   ? spec->exists
           : answer == ANSWER_PROJECT ? spec->project != NULL
                                      : true;
}

/* As `allow` would name it. */
struct host question_host(const cJSON *question)
{
    struct host host = {0};
    int64_t port = json_number(question, "port");
    if (host_parse_name(bytes_of(json_text(question, "host")), &host))
        host.port = port == PORT_HTTPS || port == PORT_HTTP ? 0 : (uint16_t)port;
    return host;
}

static bool put_in_force(const cJSON *question, enum answer answer, struct buf *outcome,
                         struct error *error)
{
    const char *sandbox = json_text(question, "sandbox");
    AUTO_SANDBOX_SPEC *spec = sandbox_spec_load(sandbox);
    struct host host = question_host(question);
    struct host_text name = host_format(&host);
    if (!question_takes(question, answer))
        return fail_usage(error, "%s %s; answer with --once, --always or --deny", sandbox,
                          spec->exists ? "has no project" : "is not a sandbox");

    switch (answer) {
    case ANSWER_SANDBOX:
        buf_printf(outcome, "%s is allowed for %s.", name.text, sandbox);
        return allow_for_sandbox(sandbox, STRV(name.text), error);
    case ANSWER_PROJECT:
        buf_printf(outcome, "%s is allowed for the project, in " PROJECT_FILE ".", name.text);
        return allow_for_project(spec->project, &host, error);
    case ANSWER_ALWAYS:
        buf_printf(outcome, "%s is allowed for every sandbox, in egress.yaml.", name.text);
        return allow_always(&host, error);
    default:
        buf_printf(outcome, "%s is %s.", name.text,
                   answer == ANSWER_ONCE ? "allowed for this one request" : "refused");
        return true;
    }
}

static bool call_about(enum control_request type, const char *id, uint64_t number,
                       struct buf *reply, struct error *error)
{
    struct buf request = {0};
    wire_put_text(&request, id);
    wire_put_number(&request, number);
    return control_call(type, &request, reply, error);
}

bool question_answer(const char *id, enum answer answer, struct buf *outcome, struct error *error)
{
    AUTO_BUF reply = {0};
    struct error too_late;
    if (!call_about(CONTROL_TAKE_QUESTION, id, true, &reply, error))
        return false;

    AUTO_JSON *question = json_parse(buf_view(&reply));
    if (put_in_force(question, answer, outcome, error))
        return call_about(CONTROL_ANSWER, id, answer, NULL, error);
    call_about(CONTROL_TAKE_QUESTION, id, false, NULL, &too_late);
    return false;
}
