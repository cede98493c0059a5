#include "export/convert.h"

#include "base/text.h"
#include "base/time.h"
#include "formats/pftrace.h"
#include "profile/facts.h"
#include "profile/frames.h"
#include "symbols/resymbolize.h"
#include "views/flame/flame.h"

#include <string.h>

static profile *add_symbols(const struct conversion *job, const profile *p, GError **error)
{
    g_ptr_array_add(job->symbols, NULL);
    profile *named = resymbolize(p, (const char *const *)job->symbols->pdata, error);

    for (guint i = 0; named && job->format != OUTPUT_FOLDED && i < named->comments->len; i++) {
        const char *comment = profile_comment(named, i);

        if (g_str_has_prefix(comment, COMMENT_WARNING_PREFIX) && !profile_find_string(p, comment))
            job->note("%s", comment + strlen(COMMENT_WARNING_PREFIX));
    }
    return named;
}

/* Symbols come before the filters, so that --function can name what they add. */
static profile *load(const struct conversion *job, char **paths, int count, GError **error)
{
    g_autoptr(profile) p = input_load_verbatim(job->in, paths, count, error);

    if (p && job->symbols) {
        g_autoptr(profile) unnamed = p;
        p = add_symbols(job, unnamed, error);
    }
    if (!p || (!output_is_pprof(job->format) && !input_prepare_to_show(job->in, p, error)) ||
        !input_apply_filters(job->in, p, error))
        return NULL;
    return g_steal_pointer(&p);
}

/* Prints the warnings, because folded stacks are the one format that cannot hold them. */
static void tell_warnings(const struct conversion *job, const profile *p)
{
    g_autoptr(GPtrArray) warnings = profile_warnings(p);

    for (guint i = 0; i < warnings->len; i++)
        job->note("%s", (const char *)g_ptr_array_index(warnings, i));
}

static void place_frames(const struct conversion *job, profile *p)
{
    if (job->moves_ops)
        profile_place_ops(p, job->op_frames);
    if (strcmp(input_group_key(job->in), LABEL_OP) != 0)
        profile_place_label(p, input_group_key(job->in));
}

static GBytes *render(const struct conversion *job, profile *p, GError **error)
{
    const char *key = input_group_key(job->in);
    bool is_grouped = strcmp(key, LABEL_OP) != 0;

    if (job->in->sample && input_sample_type(job->in, p, error) < 0)
        return NULL;
    if (job->format == OUTPUT_HTML || job->format == OUTPUT_SVG) {
        struct flame_options options = {
            .format = job->format == OUTPUT_HTML ? FLAME_HTML : FLAME_SVG,
            .sample_type = job->in->sample,
            .group_key = is_grouped ? key : NULL,
            .filters = input_filters(job->in),
            .skipped = input_skipped_time(job->in, p),
            .op_frames = job->moves_ops || is_grouped ? job->op_frames : flame_op_frames_of(p),
        };
        return flame_render(p, &options, error);
    }
    if (job->in->sample)
        profile_keep_sample_type(p, input_sample_type(job->in, p, NULL));
    place_frames(job, p);
    if (job->marks_kernel)
        profile_mark_kernel_frames(p);
    if (job->format == OUTPUT_FOLDED)
        tell_warnings(job, p);
    return output_render(p, job->format, error);
}

static bool write_trace(const struct conversion *job, profile *p, const char *output,
                        GError **error)
{
    if (!p->times)
        return fail_without_times(p, error);
    g_autoptr(destination) to = destination_open(output, error);
    g_autofree char *slot = text_duration((double)p->times->resolution);

    place_frames(job, p);
    if (p->times->resolution > MILLISECOND)
        profile_warn(p,
                     "this timeline was made from a profile, which "
                     "does not say in which order things happened within %s",
                     slot);
    return to && pftrace_write(p, NULL, to, job->note, error) &&
           destination_commit(to, false, error);
}

bool convert(const struct conversion *job, char **paths, int count, const char *output,
             GError **error)
{
    g_autoptr(profile) p = load(job, paths, count, error);

    if (p && job->format == OUTPUT_PFTRACE)
        return write_trace(job, p, output, error);
    g_autoptr(GBytes) content = p ? render(job, p, error) : NULL;
    return content && destination_save(output, content, false, error);
}
