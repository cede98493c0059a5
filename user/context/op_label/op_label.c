#include "context/op_label/op_label.h"

#include "base/error.h"
#include "profile/facts.h"
#include "profile/filter.h"
#include "profile/ops.h"

#include <string.h>

#define MAX_OP_LABELS 4
#define RENAMED_PREFIX "user."

struct op_labels {
    const struct recording *in;
    guint count;
    struct {
        const char *key;
        struct op_name op; /* of the sample at hand */
        bool was_seen;
    } of[MAX_OP_LABELS];
};

static void *create(struct recording *in, GError **error)
{
    const GPtrArray *keys = in->options.op_labels;
    struct op_labels all = {in};

    if (!keys)
        return NULL;
    if (keys->len > MAX_OP_LABELS) {
        (void)fail_usage(error, "--op-label can be given at most %d times", MAX_OP_LABELS);
        return NULL;
    }
    for (; all.count < keys->len; all.count++) {
        const char *key = keys->pdata[all.count];
        bool is_renamed = g_str_has_prefix(key, RENAMED_PREFIX) &&
                          label_key_is_reserved(key + strlen(RENAMED_PREFIX));

        if (!*key) {
            (void)fail_usage(error, "--op-label needs a label's key; `opscope doctor -p PID` "
                                    "lists those of a process");
            return NULL;
        }
        all.of[all.count].key = is_renamed ? key + strlen(RENAMED_PREFIX) : key;
    }
    return g_memdup2(&all, sizeof all);
}

static const struct op_name *find_label(const struct context *open, const char *key)
{
    for (size_t i = open->count; i-- > 0;)
        if (open->entry[i].name && g_strcmp0(open->entry[i].name->key, key) == 0)
            return open->entry[i].name;
    return NULL;
}

static void enrich(void *state, struct sample *sample)
{
    struct op_labels *all = state;
    struct context *open = &sample->context;
    bool is_unknown = false;

    for (guint i = all->count; i-- > 0 && open->count < MAX_OPEN;) {
        const struct op_name *label = find_label(open, all->of[i].key);

        if (!label && (!open->may_lack_labels || is_unknown))
            continue;
        is_unknown = !label;
        all->of[i].op.text = label ? label->text : OP_UNKNOWN;
        all->of[i].was_seen |= label != NULL;
        memmove(open->entry + 1, open->entry, open->count++ * sizeof *open->entry);
        open->entry[0] = (struct open_name){&all->of[i].op};
    }
}

static void cut(void *state, int64_t time, tally *next)
{
    const struct op_labels *all = state;
    profile *p = tally_profile(all->in->sum);

    for (guint i = 0; p->samples->len && i < all->count; i++) {
        g_autofree char *keys = all->of[i].was_seen ? NULL : profile_describe_keys(p);

        if (keys)
            profile_warn(p,
                         "--op-label '%s': no source gave a sample "
                         "that label; labels in the profile: %s",
                         all->of[i].key, keys);
    }
}

const struct enricher op_label_enricher = {{create, g_free, .cut = cut}, enrich};
