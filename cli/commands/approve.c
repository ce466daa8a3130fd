#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/common/daemon.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"
#include "cli/policy/questions.h"

static const struct {
    enum answer answer;
    char key;
    const char *offer, *flag;
} choices[] = {
    {ANSWER_ONCE, 'o', "(o)nce", "--once"},
    {ANSWER_SANDBOX, 's', "this (s)andbox", NULL},
    {ANSWER_PROJECT, 'p', "this (p)roject", "--project"},
    {ANSWER_ALWAYS, 'a', "(a)lways", "--always"},
    {ANSWER_NO, 'n', "(n)o", "--deny"},
};

static bool has_question(const cJSON *questions, const char *id)
{
    JSON_EACH (question, questions)
        if (string_is(json_text(question, "id"), id))
            return true;
    return false;
}

/* The path has no blank, so no part of it can wrap into what looks like a line of ours. */
static void print_question(const cJSON *question)
{
    struct host host = question_host(question);
    printf("%s asks to reach %s%s%s\n  %s %s\n", json_text(question, "sandbox"), colour(BOLD),
           host_format(&host).text, colour(PLAIN), json_text(question, "method"),
           json_text(question, "path"));
    if (strstr(host.name, "xn--"))
        printf("  %sThis name has letters outside ASCII, and may imitate another.%s\n",
               colour(YELLOW), colour(PLAIN));
}

static void print_offer(const cJSON *question)
{
    fputs("  Allow it?", stdout);
    for (size_t i = 0; i < COUNT(choices); i++)
        if (question_takes(question, choices[i].answer))
            printf(" %s%s", choices[i].offer, i + 1 < COUNT(choices) ? "," : " ");
}

/* True if the key settled the question. */
static bool take_key(const cJSON *question, int key)
{
    for (size_t i = 0; i < COUNT(choices); i++) {
        AUTO_BUF outcome = {0};
        struct error error;
        if (choices[i].key != to_lower(key) || !question_takes(question, choices[i].answer))
            continue;
        printf("%c\n", choices[i].key);
        fflush(stdout);
        if (question_answer(json_text(question, "id"), choices[i].answer, &outcome, &error)) {
            printf("  %s\n\n", buf_string(&outcome));
            return true;
        }
        say("%s", error.text);
        print_offer(question);
    }
    return false;
}

/* A key that was meant for one question must never answer the next. */
static bool ask_about(const cJSON *question, int *key, struct error *error)
{
    terminal_drop_keys();
    print_question(question);
    print_offer(question);
    putchar('\a');
    while ((*key = terminal_await_key(QUESTIONS_INTERVAL)) != EOF && !take_key(question, *key)) {
        AUTO_JSON *questions = questions_fetch(error);
        if (!questions)
            return false;
        if (!has_question(questions, json_text(question, "id"))) {
            puts("\n  It no longer waits.\n");
            fflush(stdout);
            clock_sleep(SECONDS(1));
            break;
        }
    }
    return true;
}

static bool ask_about_each(struct error *error)
{
    for (int key = 0, round = 0; key != EOF; round = 1) {
        AUTO_JSON *questions = questions_fetch(error);
        if (questions && round == 0)
            puts("Waiting for sandboxes to ask for hosts. Ctrl-C ends this.\n");
        if (!questions || (json_first(questions) && !ask_about(json_first(questions), &key, error)))
            return false;
        if (!json_first(questions))
            key = terminal_await_key(QUESTIONS_INTERVAL);
    }
    return true;
}

static bool ask_on_terminal(struct error *error)
{
    if (!terminal_is_interactive())
        return fail_usage(error, "there is no terminal to ask on; use `approve --watch --json`, "
                                 "and answer with `approve ID`");
    if (!terminal_take_keys(error))
        return false;
    bool has_ended = ask_about_each(error);
    terminal_restore();
    return has_ended;
}

static void print_line(const cJSON *question, bool as_json)
{
    if (as_json) {
        AUTO_STRING *line = must(cJSON_PrintUnformatted(question));
        puts(line);
    } else {
        printf("%s: ", json_text(question, "id"));
        print_question(question);
    }
}

static bool watch(bool as_json, struct error *error)
{
    AUTO_JSON *earlier = NULL;
    terminal_end_with_reader();
    for (cJSON *questions; (questions = questions_fetch(error)); clock_sleep(QUESTIONS_INTERVAL)) {
        if (!earlier)
            say("watching; answer with `hermes-egress approve ID`");
        JSON_EACH (question, questions)
            if (!has_question(earlier, json_text(question, "id")))
                print_line(question, as_json);
        json_release(&earlier);
        earlier = questions;
        if (fflush(stdout) != 0)
            return fail_errno(error, "cannot write");
    }
    return false;
}

static bool approve(const struct arguments *arguments, UNUSED int *exit_code, struct error *error)
{
    const char *id = *strvec_items(&arguments->operands);
    bool watches = flag_given(arguments, "--watch"), as_json = flag_given(arguments, "--json");
    enum answer answer = ANSWER_SANDBOX;
    size_t answers = 0;
    for (size_t i = 0; i < COUNT(choices); i++)
        if (choices[i].flag && flag_given(arguments, choices[i].flag)) {
            answer = choices[i].answer;
            answers++;
        }
    if (answers > (id ? 1 : 0) || (id && watches) || (as_json && !watches))
        return fail_usage(error, "give an ID with at most one answer, or --watch [--json], or "
                                 "nothing");
    if (!id)
        return watches ? watch(as_json, error) : ask_on_terminal(error);

    AUTO_BUF outcome = {0};
    if (!daemon_need_questions(error) || !question_answer(id, answer, &outcome, error))
        return false;
    puts(buf_string(&outcome));
    return true;
}

const struct command approve_command = {
    "approve",
    "[ID]",
    "Answer sandboxes that ask for a host; with an ID, allow that one for its sandbox",
    "hermes-egress approve",
    (const struct flag[]){
        {"--watch", .help = "list the questions as they come, and answer none"},
        {"--json", .help = "with --watch: one JSON object a line"},
        {"--once", .help = "allow only the request that waits"},
        {"--project", .help = "allow the host in the project's hermes-egress.yaml"},
        {"--always", .help = "allow the host for every sandbox"},
        {"--deny", .help = "refuse, and do not let that sandbox ask again"},
        {0},
    },
    .most_operands = 1,
    .run = approve,
};
