/* opscope report */
#include "cli/input.h"
#include "views/report.h"

#include <stdio.h>
#include <unistd.h>

#define DEFAULT_LIMIT 15

static const char introduction[] =
    "Usage: opscope report [OPTION]... FILE...\n"
    "Says which ops the time went to, and which functions. Reads pprof and folded stacks.\n"
    "\n"
    "  opscope report opscope.pb.gz\n"
    "  opscope report --op parse opscope.pb.gz           the functions inside one op\n"
    "  opscope report --function memcpy opscope.pb.gz    its ops, callers, callees and lines\n"
    "  opscope report --by handler --json go.pprof       any label can stand for ops\n";

static bool wants_colour(void)
{
    const char *refusal = g_getenv("NO_COLOR");

    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(input) in = input_new();
    bool is_json = false;
    const char *limit_text = NULL;
    const struct cli_option own[] = {
        {"limit", 'n', "ROWS", "rows in each table; 0 for all (15; with --json, all)",
         .text = &limit_text},
        {"json", 0, NULL, "write JSON", .flag = &is_json},
        {NULL},
    };
    struct cli_syntax syntax = {introduction,
                                (const struct cli_option *[]){input_options(in), own, NULL}};
    int operand = cli_parse(argc, argv, &syntax, error);
    uint64_t limit = is_json ? 0 : DEFAULT_LIMIT;

    if (operand < 0 ||
        (limit_text && !cli_parse_number("-n", limit_text, 0, INT32_MAX, &limit, error)))
        return 1;
    g_autoptr(profile) p = input_load(in, argv + operand, argc - operand, error);
    int type = p ? input_sample_type(in, p, error) : -1;
    if (type < 0)
        return 1;

    struct report_options options = {
        .sample_type = type,
        .group_key = input_group_key(in),
        .filters = input_filters(in),
        .op = input_op(in),
        .function = input_function(in),
        .unfiltered_total = input_unfiltered_total(in, type),
        .limit = limit ? (uint32_t)limit : UINT32_MAX,
    };
    g_autoptr(report) r = report_new(p, &options, error);
    g_autoptr(GString) out = g_string_new(NULL);
    if (!r)
        return 1;
    if (is_json)
        report_write_json(r, out);
    else
        report_write_text(r, &(struct page){out, cli_width(STDOUT_FILENO), wants_colour()});
    fwrite(out->str, 1, out->len, stdout);
    return 0;
}

COMMAND("report", 40, "say which ops and functions the time went to", run);
