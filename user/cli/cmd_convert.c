/* opscope convert */
#include "cli/input_options.h"
#include "export/convert.h"
#include "formats/destination.h"

#include <unistd.h>

static const char introduction[] =
    "Usage: opscope convert [OPTION]... FILE... -o OUT\n"
    "Merges and filters profiles, and writes the result in the format of OUT's extension:\n"
    ".pb.gz or .pprof, .pb, .folded, .html, .svg or .pftrace.\n"
    "\n"
    "  opscope convert host1.pb.gz host2.pb.gz -o all.pb.gz\n"
    "  opscope convert opscope.pb.gz --op parse -o parse.folded\n"
    "  opscope convert stripped.pb.gz --symbols debug/ -o named.pb.gz\n";

static bool plan_output(const GPtrArray *paths, const char *name, const char **path,
                        enum output_format *format, GError **error)
{
    if (!paths)
        return fail_usage(error, "name one output with -o; - is standard output");
    if (!output_take_one(paths, path, error) ||
        !output_choose_recording_format(*path, name, OUTPUT_PPROF_GZIP, format, error))
        return false;
    if (destination_descriptor(*path) == STDOUT_FILENO && output_is_pprof(*format) &&
        isatty(STDOUT_FILENO))
        return fail(error, "standard output is a terminal; redirect it, or add --format folded");
    return destination_check(*path, error);
}

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(input) in = input_new();
    g_autoptr(GPtrArray) paths = NULL;
    g_autoptr(GPtrArray) symbols = NULL;
    struct conversion job = {in, cli_note};
    const char *path = NULL, *format = NULL, *op_frames = NULL;
    const struct cli_option own[] = {
        {"output", 'o', "FILE", "where to write; - is standard output", .list = &paths},
        {"format", 0, "NAME", "the output format (default: by the file's extension)",
         .text = &format},
        {"op-frames", 0, "WHERE", "rebuild the op frames: root, site (call sites) or none",
         .text = &op_frames},
        {"mark-kernel", 0, NULL, "in folded stacks, add _[k] to kernel frames",
         .flag = &job.marks_kernel},
        {"symbols", 0, "DIR", "name frames from the debug files in DIR; may be repeated",
         .list = &symbols},
        {NULL},
    };
    struct cli_syntax syntax = {introduction,
                                (const struct cli_option *[]){own, input_options(in), NULL}};
    int operand = cli_parse(argc, argv, &syntax, error);

    if (operand < 0 || (op_frames && !op_frames_parse(op_frames, &job.op_frames, error)) ||
        !plan_output(paths, format, &path, &job.format, error))
        return 1;
    if (job.marks_kernel && job.format != OUTPUT_FOLDED)
        return fail_usage(error, "--mark-kernel is for folded stacks; the other formats know which "
                                 "frames are the kernel's");
    job.symbols = symbols;
    job.moves_ops = op_frames != NULL;
    return convert(&job, argv + operand, argc - operand, path, error) ? 0 : 1;
}

COMMAND("convert", 70, "merge and filter profiles, or change their format", run);
