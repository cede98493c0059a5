/*
 * A mix of SQL statements on the system's stock libsqlite3, one op a statement.
 *
 * All of them run through sqlite3_step() and the same bytecode loop, so no stack says which
 * statement is the slow one.
 *
 *     sqlite_mix [SECONDS]
 */
#include <opscope.h>

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct statement {
    const char *name;
    int runs; /* in each round */
    const char *sql;
    sqlite3_stmt *prepared;
    opscope_id op;
};

static const char schema[] =
    "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);"
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT);"
    "CREATE INDEX orders_by_customer ON orders(customer);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)"
    " INSERT INTO customers SELECT i, 'customer ' || i, i % 12 FROM n;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
    " INSERT INTO orders SELECT i, 1 + i * 7919 % 2000, i % 997, hex(randomblob(24)) FROM n;";

static struct statement statements[] = {
    {"look up an order", 2000, "SELECT * FROM orders WHERE id = 1 + ?1 % 20000"},
    {"a customer's orders", 400,
     "SELECT * FROM orders WHERE customer = 1 + ?1 % 2000 ORDER BY amount"},
    {"update an amount", 500, "UPDATE orders SET amount = amount + 1 WHERE id = 1 + ?1 % 20000"},
    {"search the notes", 2, "SELECT count(*) FROM orders WHERE note LIKE '%' || (?1 % 999) || '%'"},
    {"revenue by region", 2,
     "SELECT region, sum(amount) FROM orders JOIN customers ON customers.id = customer"
     " WHERE amount > ?1 % 10 GROUP BY region ORDER BY 2"},
};
#define STATEMENTS (sizeof statements / sizeof *statements)

static void check(sqlite3 *db, int status)
{
    if (status != SQLITE_OK) {
        fprintf(stderr, "sqlite_mix: %s\n", sqlite3_errmsg(db));
        exit(1);
    }
}

static sqlite3 *load(void)
{
    OPSCOPE_NAMED("load the data");
    sqlite3 *db;
    int status = sqlite3_open(":memory:", &db);

    check(db, status);
    check(db, sqlite3_exec(db, schema, NULL, NULL, NULL));
    for (struct statement *s = statements; s < statements + STATEMENTS; s++) {
        check(db, sqlite3_prepare_v2(db, s->sql, -1, &s->prepared, NULL));
        s->op = opscope_register(s->name);
    }
    return db;
}

static void execute(sqlite3 *db, const struct statement *s, sqlite3_int64 parameter)
{
    OPSCOPE_COUNTED(s->op);

    sqlite3_bind_int64(s->prepared, 1, parameter);
    while (sqlite3_step(s->prepared) == SQLITE_ROW)
        continue;
    check(db, sqlite3_reset(s->prepared));
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    double deadline = now() + (argc > 1 ? strtod(argv[1], NULL) : 5);
    sqlite3 *db = load();
    sqlite3_int64 executed = 0;

    while (now() < deadline)
        for (const struct statement *s = statements; s < statements + STATEMENTS; s++)
            for (int run = 0; run < s->runs; run++)
                execute(db, s, executed++ * 7919);
    printf("ran %lld statements\n", executed);
    for (const struct statement *s = statements; s < statements + STATEMENTS; s++)
        sqlite3_finalize(s->prepared);
    return sqlite3_close(db) != SQLITE_OK;
}
