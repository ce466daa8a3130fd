/* The ledger in SQLite. A commit survives the death of the process, and the last ones may not
 * survive that of the machine: to wait for the disk would add milliseconds to each request. */
#include <fcntl.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/wire.h"
#include "proxy/ledger/store.h"
#include "state/folder.h"

enum { BUSY_PATIENCE = 2000, MOST_STATEMENTS = 32 };

static const char schema[] =
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS accounts(name TEXT PRIMARY KEY, spent INT, reserved INT, expires "
    "INT)"
    " WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS reservations(id TEXT PRIMARY KEY, owner TEXT, record BLOB) WITHOUT "
    "ROWID;"
    "CREATE TABLE IF NOT EXISTS owners(name TEXT PRIMARY KEY, expires INT) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS hits(key TEXT, number INT, time INT, expires INT,"
    " PRIMARY KEY(key, number)) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS spend(grain INT, start INT, holder TEXT, credential TEXT, model "
    "TEXT,"
    " estimated INT, requests INT, input INT, output INT, cost INT, expires INT,"
    " PRIMARY KEY(grain, start, holder, credential, model, estimated)) WITHOUT ROWID;"
    "PRAGMA user_version = 1;"
    "COMMIT";

struct database {
    sqlite3 *handle;
    struct {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[MOST_STATEMENTS];
    sqlite3_stmt *row; /* the last statement, if it has a row */
    int problem;       /* once there is one, nothing more is run */
};

static bool next_row(struct database *db)
{
    int result = sqlite3_step(db->row);
    if (result == SQLITE_ROW)
        return true;
    db->problem = result == SQLITE_DONE ? SQLITE_OK : result;
    sqlite3_reset(db->row);
    db->row = NULL;
    return false;
}

/* Runs a constant statement, and says whether it has a row. `types` has a letter for each argument:
 * t for a text, i for an int64_t, b for a `struct bytes`. */
static bool run(struct database *db, const char *sql, const char *types, ...)
{
    size_t slot = 0;
    while (db->statements[slot].sql && db->statements[slot].sql != sql)
        slot++;
    sqlite3_reset(db->row);
    if (!db->problem && !db->statements[slot].sql &&
        !(db->problem =
              sqlite3_prepare_v2(db->handle, sql, -1, &db->statements[slot].prepared, NULL)))
        db->statements[slot].sql = sql;
    if (db->problem)
        return false;

    va_list arguments;
    va_start(arguments, types);
    db->row = db->statements[slot].prepared;
    for (int i = 0; types[i]; i++) {
        struct bytes blob = types[i] == 'b' ? va_arg(arguments, struct bytes) : NO_BYTES;
        if (types[i] == 't')
            sqlite3_bind_text(db->row, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        else if (types[i] == 'i')
            sqlite3_bind_int64(db->row, i + 1, va_arg(arguments, int64_t));
        else
            sqlite3_bind_blob(db->row, i + 1, blob.ptr, (int)blob.len, SQLITE_STATIC);
    }
    va_end(arguments);
    return next_row(db);
}

static int64_t number_at(const struct database *db, int column)
{
    return sqlite3_column_int64(db->row, column);
}

static struct bytes bytes_in(const struct database *db, int column)
{
    const void *data = sqlite3_column_blob(db->row, column);
    return bytes_at(data, (size_t)sqlite3_column_bytes(db->row, column));
}

static bool check(struct database *db, struct error *error)
{
    sqlite3_reset(db->row);
    return !db->problem || fail(error, "%s", sqlite3_errstr(db->problem));
}

static void begin(struct database *db)
{
    run(db, "BEGIN IMMEDIATE", "");
}

/* If it fails, the ledger closes the database, which undoes the rest. */
static bool commit(struct database *db, struct error *error)
{
    run(db, "COMMIT", "");
    return check(db, error);
}

static void close_database(void *connection)
{
    struct database *db = connection;
    for (size_t i = 0; i < MOST_STATEMENTS; i++)
        sqlite3_finalize(db->statements[i].prepared);
    sqlite3_close(db->handle);
    free(db);
}

static bool prepare_database(struct database *db, struct error *error)
{
    sqlite3_busy_timeout(db->handle, BUSY_PATIENCE);
    int64_t format = run(db, "PRAGMA user_version", "") ? number_at(db, 0) : 0;
    if (format > LEDGER_FORMAT)
        return fail(error, "it is from a later release; upgrade hermes-egress");
    run(db, "PRAGMA journal_mode = WAL", "");
    run(db, "PRAGMA synchronous = NORMAL", "");
    run(db, "PRAGMA cache_size = -256", "");
    if (!db->problem && format == 0)
        db->problem = sqlite3_exec(db->handle, schema, NULL, NULL, NULL);
    return check(db, error);
}

/* A replica may not write in the state, so it keeps its own in memory. The file is made here, since
 * SQLite would let others read it. */
static void *open_database(UNUSED const struct snapshot *settings, struct error *error)
{
    const char *path = state_is_read_only() ? ":memory:" : state_path(STATE_LEDGER);
    int made =
        state_is_read_only() ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    release_fd(&made);
    struct database *db = NEW(struct database);
    db->problem =
        sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (check(db, error) && prepare_database(db, error))
        return db;
    close_database(db);
    return NULL;
}

static bool is_usable(void *connection)
{
    int has_moved = 0;
    sqlite3_file_control(((struct database *)connection)->handle, "main", SQLITE_FCNTL_HAS_MOVED,
                         &has_moved);
    return !has_moved;
}

static void renew_lease(struct database *db, const char *owner)
{
    run(db, "REPLACE INTO owners VALUES(?, ?)", "ti", owner, clock_wall() + LEDGER_LEASE);
}

/* Gives what is reserved. */
static money read_account(struct database *db, const struct posting *posting, enum account account)
{
    bool exists = run(db, "SELECT spent, reserved FROM accounts WHERE name = ?", "t",
                      posting->accounts[account].name);
    posting->claim->spent[account] = exists ? number_at(db, 0) : 0;
    return exists ? number_at(db, 1) : 0;
}

static void change_accounts(struct database *db, const struct posting *posting, money spent,
                            money reserved)
{
    for (enum account i = 0; i < ACCOUNT_COUNT; i++)
        if (run(db,
                "INSERT INTO accounts VALUES(?1, ?2, max(0, ?3), ?4) ON CONFLICT DO UPDATE SET"
                " spent = spent + ?2, reserved = max(0, reserved + ?3), expires = max(expires, ?4)"
                " RETURNING spent",
                "tiii", posting->accounts[i].name, spent, reserved,
                clock_wall() + posting->accounts[i].life)) {
            posting->claim->spent[i] = number_at(db, 0);
            next_row(db);
        }
}

static void judge_budgets(struct database *db, const struct posting *posting)
{
    struct ledger_claim *claim = posting->claim;
    for (enum account i = 0; i < ACCOUNT_COUNT && claim->outcome != CLAIM_OVER_BUDGET; i++) {
        money limit = claim->limits[i],
              reserved = limit == NO_LIMIT ? 0 : read_account(db, posting, i);
        if (limit != NO_LIMIT && claim->spent[i] + reserved >= limit) {
            claim->outcome = claim->spent[i] >= limit ? CLAIM_OVER_BUDGET : CLAIM_WAITS;
            claim->cause = i;
        }
    }
}

static int64_t last_hit(struct database *db, const struct ledger_rate *rate)
{
    return run(db, "SELECT max(number) FROM hits WHERE key = ?", "t", rate->key) ? number_at(db, 0)
                                                                                 : 0;
}

/* A rate has room once the request that lies a whole count back has left the window. */
static void judge_rates(struct database *db, struct ledger_claim *claim)
{
    for (size_t i = 0; i < claim->rate_count; i++) {
        const struct ledger_rate *rate = &claim->rates[i];
        int64_t number = last_hit(db, rate) + 1 - (int64_t)rate->rate.count;
        millis wait =
            run(db, "SELECT time FROM hits WHERE key = ? AND number = ?", "ti", rate->key, number)
                ? number_at(db, 0) + rate->rate.window - clock_wall()
                : 0;
        if (wait > claim->wait) {
            claim->outcome = CLAIM_OVER_RATE;
            claim->cause = i;
            claim->wait = wait;
        }
    }
}

static void count_hit(struct database *db, const struct ledger_rate *rate)
{
    int64_t number = last_hit(db, rate) + 1;
    run(db, "INSERT INTO hits VALUES(?, ?, ?, ?)", "tiii", rate->key, number, clock_wall(),
        clock_wall() + rate->rate.window);
    run(db, "DELETE FROM hits WHERE key = ? AND number <= ?", "ti", rate->key,
        number - (int64_t)rate->rate.count);
}

static bool admit(void *connection, const struct posting *posting, struct error *error)
{
    struct database *db = connection;
    struct ledger_claim *claim = posting->claim;
    claim->outcome = CLAIM_ADMITTED;
    claim->wait = 0;
    begin(db);
    judge_budgets(db, posting);
    if (claim->outcome == CLAIM_ADMITTED)
        judge_rates(db, claim);
    for (size_t i = 0; i < claim->rate_count && claim->outcome == CLAIM_ADMITTED; i++)
        count_hit(db, &claim->rates[i]);
    if (claim->outcome == CLAIM_ADMITTED && *claim->reservation) {
        renew_lease(db, posting->owner);
        run(db, "INSERT INTO reservations VALUES(?, ?, ?)", "ttb", claim->reservation,
            posting->owner, buf_view(&posting->record));
        change_accounts(db, posting, 0, claim->reserved);
    }
    return commit(db, error);
}

static void add_rows(struct database *db, const struct posting *posting,
                     const struct ledger_entry *entry)
{
    for (int64_t i = 0; i < GRAIN_COUNT && (entry->requests || entry->cost); i++)
        run(db,
            "INSERT INTO spend VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO "
            "UPDATE"
            " SET requests = requests + ?7, input = input + ?8, output = output + ?9, cost = cost "
            "+ ?10",
            "iitttiiiiii", i, posting->rows[i].start, posting->rows[i].holder, entry->credential,
            entry->model.text, (int64_t)entry->is_estimated, (int64_t)entry->requests,
            (int64_t)entry->input_tokens, (int64_t)entry->output_tokens, entry->cost,
            posting->rows[i].expires);
}

static bool charge(void *connection, const struct posting *posting, struct error *error)
{
    struct database *db = connection;
    struct ledger_claim *claim = posting->claim;
    struct ledger_entry entry = claim->entry;
    begin(db);
    run(db, "DELETE FROM reservations WHERE id = ?", "t", claim->reservation);
    bool was_open = sqlite3_changes(db->handle) > 0;
    if (*claim->reservation && !was_open) {
        entry.cost = entry.cost > claim->reserved ? entry.cost - claim->reserved : 0;
        entry.requests = entry.input_tokens = entry.output_tokens = 0;
    }
    claim->charged = entry.cost;
    change_accounts(db, posting, entry.cost, was_open ? -claim->reserved : 0);
    add_rows(db, posting, &entry);
    return commit(db, error);
}

static bool read_accounts(void *connection, const struct posting *posting, struct error *error)
{
    for (enum account i = 0; i < ACCOUNT_COUNT; i++)
        read_account(connection, posting, i);
    return check(connection, error);
}

static bool renew(void *connection, const char *owner, struct buf *out, struct error *error)
{
    struct database *db = connection;
    renew_lease(db, owner);
    for (bool has_row = run(db,
                            "SELECT record FROM reservations LEFT JOIN owners ON owner = name"
                            " WHERE ifnull(expires, 0) < ? LIMIT 1000",
                            "i", clock_wall());
         has_row; has_row = next_row(db))
        wire_put_bytes(out, bytes_in(db, 0));
    return check(db, error);
}

static bool prune(void *connection, struct error *error)
{
    begin(connection);
    run(connection, "DELETE FROM accounts WHERE expires < ?", "i", clock_wall());
    run(connection, "DELETE FROM owners WHERE expires < ?", "i", clock_wall());
    run(connection, "DELETE FROM hits WHERE expires < ?", "i", clock_wall());
    run(connection, "DELETE FROM spend WHERE expires BETWEEN 1 AND ?", "i", clock_wall());
    return commit(connection, error);
}

static bool read_rows(void *connection, enum grain grain, millis since, ledger_visitor *visit,
                      void *owner, struct error *error)
{
    struct database *db = connection;
    for (bool has_row =
             run(db,
                 "SELECT start, holder, credential, model, estimated, requests, input, output,"
                 " cost FROM spend WHERE grain = ? AND start >= ?",
                 "ii", (int64_t)grain, since);
         has_row; has_row = next_row(db)) {
        struct ledger_entry row = {number_at(db, 0),
                                   .is_estimated = number_at(db, 4),
                                   .requests = (uint64_t)number_at(db, 5),
                                   (uint64_t)number_at(db, 6),
                                   (uint64_t)number_at(db, 7),
                                   number_at(db, 8)};
        ledger_entry_name(&row, bytes_in(db, 1), bytes_in(db, 2), bytes_in(db, 3));
        visit(owner, &row);
    }
    return check(db, error);
}

const struct ledger_store sqlite_store = {open_database, is_usable,     admit,
                                          charge,        read_accounts, renew,
                                          prune,         read_rows,     close_database};
