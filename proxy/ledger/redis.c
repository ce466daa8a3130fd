/* The ledger in Redis or Valkey, where redis.lua does the work. hiredis reads the replies. The
 * connection is our own, since Debian 12's hiredis has no TLS. */
#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>

#include "base/wire.h"
#include "proxy/ledger/store.h"
#include "proxy/loader/call.h"

#define PATIENCE SECONDS(2)

enum { ANSWER_SIZE = 3 + ACCOUNT_COUNT };

EMBED(redis_script, "proxy/ledger/redis.lua");

struct redis {
    struct call call;
    redisReader *reader;
    char script_id[41];
};

/* Its words, as the protocol has them. The password passes through. */
struct command {
    struct buf words;
    size_t count;
};

static void release_reply(redisReply **reply)
{
    freeReplyObject(*reply);
}

#define AUTO_REPLY CLEANUP(release_reply) redisReply

static void add_bytes(struct command *command, struct bytes word)
{
    buf_printf(&command->words, "$%zu\r\n", word.len);
    buf_add(&command->words, word);
    buf_add_text(&command->words, "\r\n");
    command->count++;
}

static void add_number(struct command *command, int64_t number)
{
    AUTO_STRING *text = string_format("%" PRId64, number);
    add_bytes(command, bytes_of(text));
}

static struct command command_of(strv words)
{
    struct command command = {.words.care = BUF_WIPED};
    for (; *words; words++)
        add_bytes(&command, bytes_of(*words));
    return command;
}

static redisReply *receive(struct redis *redis, struct error *error)
{
    void *reply = NULL;
    while (redisReaderGetReply(redis->reader, &reply) == REDIS_OK && !reply) {
        AUTO_BUF input = {0};
        if (!call_receive(&redis->call, &input, error))
            return NULL;
        redisReaderFeed(redis->reader, buf_view(&input).ptr, buf_len(&input));
    }
    if (!reply)
        error_set(error, false, "it does not speak Redis' protocol");
    return reply;
}

/* Frees the command. NULL unless the reply is of the wanted type. */
static redisReply *ask(struct redis *redis, struct command *command, int wanted,
                       struct error *error)
{
    AUTO_BUF words = buf_take(&command->words);
    AUTO_BUF text = {.care = BUF_WIPED};
    buf_printf(&text, "*%zu\r\n", command->count);
    buf_add(&text, buf_view(&words));
    redis->call.deadline = clock_steady() + PATIENCE;
    redisReply *reply =
        call_send(&redis->call, buf_view(&text), error) ? receive(redis, error) : NULL;
    if (!reply || reply->type == wanted)
        return reply;
    error_set(error, false, "it answered: %.200s",
              reply->type == REDIS_REPLY_ERROR ? reply->str : "nonsense");
    freeReplyObject(reply);
    return NULL;
}

static bool log_in(struct redis *redis, const struct snapshot *settings, struct error *error)
{
    AUTO_BUF password = GUARDED_BUF;
    struct command command = command_of(STRV("AUTH", settings->config->ledger.user));
    secret_write(settings->ledger_password, &password);
    add_bytes(&command, buf_view(&password));
    AUTO_REPLY *reply = ask(redis, &command, REDIS_REPLY_STATUS, error);
    return reply;
}

static bool select_database(struct redis *redis, const char *number, struct error *error)
{
    struct command command = command_of(STRV("SELECT", number));
    AUTO_REPLY *reply = ask(redis, &command, REDIS_REPLY_STATUS, error);
    return reply;
}

static bool load_script(struct redis *redis, struct error *error)
{
    struct command command = command_of(STRV("SCRIPT", "LOAD", redis_script));
    AUTO_REPLY *reply = ask(redis, &command, REDIS_REPLY_STRING, error);
    return reply && (bytes_to_string(bytes_at(reply->str, reply->len), redis->script_id,
                                     sizeof redis->script_id) ||
                     fail(error, "it does not speak Redis' protocol"));
}

static void disconnect(void *connection)
{
    struct redis *redis = connection;
    call_end(&redis->call);
    redisReaderFree(redis->reader);
    free(redis);
}

static void *connect_to(const struct snapshot *settings, struct error *error)
{
    const struct ledger_settings *ledger = &settings->config->ledger;
    struct redis *redis = NEW(struct redis);
    *redis =
        (struct redis){{-1, NULL, clock_steady() + PATIENCE}, .reader = must(redisReaderCreate())};
    bool is_up = call_dial(&redis->call, settings->config, &ledger->host, error);
    if (is_up)
        setsockopt(redis->call.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (is_up && ledger->secure)
        call_secure(&redis->call, &settings->roots, &ledger->host);
    if (is_up && (!settings->ledger_password || log_in(redis, settings, error)) &&
        (!ledger->database || select_database(redis, ledger->database, error)) &&
        load_script(redis, error))
        return redis;
    disconnect(redis);
    return NULL;
}

/* Between replies, the server has nothing to say unless it has gone. */
static bool is_usable(void *connection)
{
    return poll(&(struct pollfd){((struct redis *)connection)->call.fd, POLLIN, 0}, 1, 0) == 0;
}

static struct command operation(const struct redis *redis, const char *name)
{
    return command_of(STRV("EVALSHA", redis->script_id, "0", name));
}

static struct command operation_on_accounts(const struct redis *redis, const char *name,
                                            const struct posting *posting)
{
    struct command command = operation(redis, name);
    for (enum account i = 0; i < ACCOUNT_COUNT; i++) {
        add_bytes(&command, bytes_of(posting->accounts[i].name));
        add_number(&command, posting->claim->limits[i]);
        add_number(&command, posting->accounts[i].life);
    }
    return command;
}

static bool post(struct redis *redis, struct command *command, struct ledger_claim *claim,
                 int64_t *figure, struct error *error)
{
    AUTO_REPLY *reply = ask(redis, command, REDIS_REPLY_ARRAY, error);
    if (!reply)
        return false;
    uint64_t outcome =
        reply->elements == ANSWER_SIZE ? (uint64_t)reply->element[0]->integer : UINT64_MAX;
    if (outcome > CLAIM_OVER_RATE ||
        (uint64_t)reply->element[1]->integer >=
            (outcome == CLAIM_OVER_RATE ? claim->rate_count : ACCOUNT_COUNT))
        return fail(error, "it answered nonsense");
    claim->outcome = (unsigned)outcome;
    claim->cause = (size_t)reply->element[1]->integer;
    *figure = reply->element[2]->integer;
    for (enum account i = 0; i < ACCOUNT_COUNT; i++)
        claim->spent[i] = reply->element[3 + i]->integer;
    return true;
}

static void add_lease(struct command *command, const char *owner)
{
    add_bytes(command, bytes_of(owner));
    add_number(command, LEDGER_LEASE);
}

static bool admit(void *redis, const struct posting *posting, struct error *error)
{
    struct ledger_claim *claim = posting->claim;
    struct command command = operation_on_accounts(redis, "admit", posting);
    add_lease(&command, posting->owner);
    add_bytes(&command, bytes_of(claim->reservation));
    add_bytes(&command, buf_view(&posting->record));
    add_number(&command, claim->reserved);
    for (size_t i = 0; i < claim->rate_count; i++) {
        add_bytes(&command, bytes_of(claim->rates[i].key));
        add_number(&command, (int64_t)claim->rates[i].rate.count);
        add_number(&command, claim->rates[i].rate.window);
    }
    return post(redis, &command, claim, &claim->wait, error);
}

static bool charge(void *redis, const struct posting *posting, struct error *error)
{
    struct ledger_claim *claim = posting->claim;
    const struct ledger_entry *entry = &claim->entry;
    const int64_t figures[] = {claim->reserved, (int64_t)entry->requests,
                               (int64_t)entry->input_tokens, (int64_t)entry->output_tokens,
                               entry->cost};
    struct command command = operation_on_accounts(redis, "charge", posting);
    add_bytes(&command, bytes_of(claim->reservation));
    for (size_t i = 0; i < COUNT(figures); i++)
        add_number(&command, figures[i]);
    for (enum grain i = 0; i < GRAIN_COUNT; i++) {
        AUTO_STRING *name =
            string_format("%d %s %s %s", entry->is_estimated, posting->rows[i].holder,
                          entry->credential, entry->model.text);
        add_number(&command, posting->rows[i].start);
        add_number(&command, posting->rows[i].expires);
        add_bytes(&command, bytes_of(name));
    }
    return post(redis, &command, claim, &claim->charged, error);
}

static bool read_accounts(void *redis, const struct posting *posting, struct error *error)
{
    struct command command = operation_on_accounts(redis, "accounts", posting);
    return post(redis, &command, posting->claim, &posting->claim->charged, error);
}

static struct bytes item_of(const redisReply *reply, size_t index)
{
    return bytes_at(reply->element[index]->str, reply->element[index]->len);
}

static bool renew(void *redis, const char *owner, struct buf *out, struct error *error)
{
    struct command command = operation(redis, "renew");
    add_lease(&command, owner);
    AUTO_REPLY *reply = ask(redis, &command, REDIS_REPLY_ARRAY, error);
    for (size_t i = 0; reply && i < reply->elements; i++)
        wire_put_bytes(out, item_of(reply, i));
    return reply;
}

static uint64_t number_in(struct bytes text)
{
    uint64_t number;
    return bytes_to_number(text, 10, INT64_MAX, &number) ? number : 0;
}

/* Each figure of a row comes as a row of its own. */
static void show_figure(millis start, struct bytes name, uint64_t figure, ledger_visitor *visit,
                        void *owner)
{
    uint64_t column = number_in(bytes_cut(&name, ' '));
    struct ledger_entry row = {start,
                               .requests = column == 1 ? figure : 0,
                               column == 2 ? figure : 0,
                               column == 3 ? figure : 0,
                               column == 4 ? (money)figure : 0,
                               bytes_is(bytes_cut(&name, ' '), "1")};
    struct bytes holder = bytes_cut(&name, ' '), credential = bytes_cut(&name, ' ');
    ledger_entry_name(&row, holder, credential, name);
    visit(owner, &row);
}

static redisReply *ask_about(struct redis *redis, const char *name, enum grain grain, millis time,
                             struct error *error)
{
    struct command command = operation(redis, name);
    add_number(&command, grain);
    add_number(&command, time);
    return ask(redis, &command, REDIS_REPLY_ARRAY, error);
}

static bool read_rows(void *redis, enum grain grain, millis since, ledger_visitor *visit,
                      void *owner, struct error *error)
{
    AUTO_REPLY *periods = ask_about(redis, "periods", grain, since, error);
    for (size_t i = 0; periods && i < periods->elements; i++) {
        millis start = (millis)number_in(item_of(periods, i));
        AUTO_REPLY *fields = ask_about(redis, "rows", grain, start, error);
        if (!fields)
            return false;
        for (size_t j = 0; j + 1 < fields->elements; j += 2)
            show_figure(start, item_of(fields, j), number_in(item_of(fields, j + 1)), visit, owner);
    }
    return periods;
}

const struct ledger_store redis_store = {connect_to, is_usable, admit,     charge,    read_accounts,
                                         renew,      NULL,      read_rows, disconnect};
