/* opscope report */
#include "base/text.h"
#include "cli/input_options.h"
#include "cli/table_options.h"
#include "views/report/json.h"
#include "views/report/text.h"

#include <stdio.h>

static const char introduction[] =
    "Usage: opscope report [OPTION]... FILE...\n"
    "Says which ops the time went to, and which functions.\n"
    "Reads pprof, folded stacks and the text of perf script.\n"
    "\n"
    "  opscope report opscope.pb.gz\n"
    "  opscope report --op parse opscope.pb.gz           the functions inside one op\n"
    "  opscope report --function memcpy opscope.pb.gz    its ops, callers, callees and lines\n"
    "  opscope report --timeline opscope.pb.gz           ops over time\n"
    "  opscope report --from 20s --to 20.3s profiles/    what ran in that time range\n"
    "  opscope report --by handler --json go.pprof       group by a label instead of by op\n";

static void append_word(GString *words, const char *option, const char *value)
{
    g_autofree char *word = value ? text_shell_word(value) : NULL;

    if (word)
        g_string_append_printf(words, "%s%s", option, word);
}

static char *files_as_typed(char **paths, int count)
{
    GString *words = g_string_new(NULL);

    for (int i = 0; i < count; i++) {
        g_string_append(words, i ? " " : "");
        append_word(words, paths[i][0] == '-' && paths[i][1] ? "./" : "", paths[i]);
    }
    return g_string_free(words, FALSE);
}

static char *kept_options(const input *in)
{
    g_autofree char *filters = filter_describe(&in->filter);
    GString *words = g_string_append(g_string_new(*filters ? " " : ""), filters);

    append_word(words, " --sample ", in->sample);
    append_word(words, " --by ", in->filter.op_key);
    append_word(words, " --max-size ", in->max_size);
    if (in->only_python)
        g_string_append(words, " --python");
    return g_string_free(words, FALSE);
}

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(input) in = input_new();
    g_autoptr(GPtrArray) source_folders = NULL;
    bool is_json = false, has_timeline = false;
    const char *limit_text = NULL;
    const struct cli_option own[] = {
        {"limit", 'n', "ROWS", ROW_LIMIT_HELP, .text = &limit_text},
        {"timeline", 0, NULL, "show ops over time", .flag = &has_timeline},
        {"source", 0, "DIR", "look in DIR for the source text of --function",
         .list = &source_folders},
        {"json", 0, NULL, "write JSON", .flag = &is_json},
        {NULL},
    };
    struct cli_syntax syntax = {introduction,
                                (const struct cli_option *[]){input_options(in), own, NULL}};
    int operand = cli_parse(argc, argv, &syntax, error);
    uint32_t limit;

    if (operand < 0 || !table_options_parse_limit(limit_text, is_json, &limit, error))
        return 1;
    g_autoptr(profile) p = input_load(in, argv + operand, argc - operand, error);
    int type = p ? input_sample_type(in, p, error) : -1;
    if (type < 0)
        return 1;

    g_autofree char *files = files_as_typed(argv + operand, argc - operand);
    g_autofree char *kept = kept_options(in);
    struct report_options options = {
        .sample_type = type,
        .group_key = input_group_key(in),
        .filters = input_filters(in),
        .op = input_op(in),
        .function = input_function(in),
        .unfiltered_total = input_unfiltered_total(in, type),
        .limit = limit,
        .range = input_range(in),
        .start = in->start,
        .has_timeline = has_timeline,
        .files = files,
        .kept_options = kept,
        .max_size = in->max_size,
        .source_folders = source_folders,
    };
    g_autoptr(report) r = report_new(p, &options, error);
    g_autoptr(GString) out = g_string_new(NULL);
    struct page page = table_options_page(out);
    if (!r)
        return 1;
    if (is_json)
        report_write_json(r, out);
    else
        report_write_text(r, &page);
    fwrite(out->str, 1, out->len, stdout);
    return 0;
}

COMMAND("report", 40, "say which ops and functions the time went to", run);
