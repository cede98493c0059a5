/* The SQLite example, which for each line of input runs one round and prints the seconds taken. */
#define main example_main
#include "../../examples/sqlite_mix.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

int main(void)
{
    sqlite3 *db = load();
    char line[8];

    while (fgets(line, sizeof line, stdin)) {
        double start = now();
        sqlite3_int64 executed = 0;

        for (const struct statement *s = statements; s < statements + STATEMENTS; s++)
            for (int run = 0; run < s->runs; run++)
                execute(db, s, executed++ * 7919);
        printf("%.9f\n", now() - start);
        fflush(stdout);
    }
    return 0;
}
