#include "context/published/published.h"

#include "base/text.h"
#include "context/otel/thread_context.h"
#include "context/published/publishers.h"
#include "context/published/values.h"
#include "profile/facts.h"
#include "profile/ops.h"

#include <string.h>

#define BLOCK_HEAD offsetof(struct label_block, bytes)

struct published {
    const struct recording *in;
    publishers *publishers;
    /* Of this tally: */
    label_values *values;
    bool has_labels;
    int64_t unread; /* samples from before BPF knew where to look */
    /* Of the sample at hand: */
    process *target;
    struct label_list list;
};

static void *create(struct recording *in, GError **error)
{
    if (in->options.no_labels)
        return NULL;
    struct published *all = g_new0(struct published, 1);

    all->in = in;
    all->publishers = publishers_new(in);
    all->values = label_values_new();
    programs_set_constant(in->bpf, "reads_published", &(uint32_t){1}, sizeof(uint32_t));
    return all;
}

static void destroy(void *state)
{
    struct published *all = state;

    publishers_free(all->publishers);
    label_values_free(all->values);
    g_free(all);
}

static void prepare(void *state)
{
    publishers_prepare(((struct published *)state)->publishers);
}

static void take_change(void *state, process *target, const struct change *change)
{
    publishers_change(((struct published *)state)->publishers, target, change);
}

static int64_t look_again(void *state)
{
    return publishers_poll(((struct published *)state)->publishers);
}

static void upkeep(void *state)
{
    publishers_prune(((struct published *)state)->publishers);
}

static bool fetch_text(void *state, uint64_t address, void *text, size_t size)
{
    struct published *all = state;

    return publishers_fetch(all->publishers, all->target, address, text, size);
}

static void add_otel(struct published *all, const struct publishing *known,
                     const struct label_block *block, tally *sum)
{
    size_t before = all->list.count;

    for (int lacks_key = 0; lacks_key <= 1; lacks_key++) {
        publishers_refresh_otel(all->target, lacks_key);
        all->list.count = before;
        all->list.has_nameless = false;
        if (!otel_schema_is_known(known->otel)) {
            tally_warn(sum,
                       "OpenTelemetry's thread context cannot be read: its schema is \"%s\", "
                       "which this opscope does not know",
                       known->otel->schema);
            return;
        }
        otel_add_record(&all->list, block, known->otel);
        if (!all->list.has_nameless)
            return;
    }
}

static void add_block(struct published *all, const struct publishing *known,
                      const struct label_block *block, tally *sum)
{
    all->list.is_cut |= (block->flags & BLOCK_CUT) != 0;
    all->list.has_unreadable |= (block->flags & BLOCK_UNREADABLE) != 0;
    if (block->form != FORM_OTEL)
        label_list_add_pairs(&all->list, block, fetch_text, all);
    else if (block->size)
        add_otel(all, known, block, sum);
}

static void add_section(struct published *all, const struct publishing *known,
                        const struct section *section, tally *sum)
{
    const char *at = (const char *)(section + 1);
    struct label_block block;

    for (size_t left = (size_t)section->words * 8, size; left >= BLOCK_HEAD; left -= size) {
        memcpy(&block, at, BLOCK_HEAD);
        size = BLOCK_HEAD + ((size_t)block.size + 7) / 8 * 8;
        if (size > MIN(left, sizeof block))
            return;
        memcpy(&block, at, size);
        add_block(all, known, &block, sum);
        at += size;
    }
}

static bool read_sleeper(void *tid, uint64_t address, void *buffer, size_t size)
{
    return procfs_read_memory(GPOINTER_TO_UINT(tid), address, buffer, size);
}

/* A sleeper's memory is as it was when it stopped. One that has exited has no labels left. */
static void add_sleeper(struct published *all, const struct publishing *known,
                        const struct sample *sample)
{
    const struct sample_record *head = sample->head;
    const struct publisher *found = &known->places.found;
    struct label_block block;

    if (!sample->stack.count || procfs_live_thread(head->pid, head->tid) != head->tid)
        return;
    for (uint32_t i = 0; i < found->count; i++) {
        label_block_read(&block, &found->place[i], head->thread_pointer,
                         sample->registers ? sample->registers[REG_GOROUTINE] : 0, read_sleeper,
                         GUINT_TO_POINTER(head->tid));
        add_block(all, known, &block, sample->sum);
    }
}

static void add_to_context(struct published *all, struct sample *sample)
{
    for (size_t i = 0; i < all->list.count; i++) {
        const struct listed_label *label = &all->list.label[i];
        const struct op_name *name = label_values_take(all->values, label->key, label->value);

        if (!name)
            tally_warn(sample->sum, "labels have more than %d keys, and the rest are left out",
                       MAX_LABEL_KEYS);
        else if (!name->text)
            tally_warn(sample->sum,
                       "the label \"%s\" has more than %d values, and the rest are " OP_TOO_MANY
                       "; each profile of --interval has room for as many",
                       name->key, MAX_LABEL_VALUES);
        if (name)
            context_add(&sample->context, name, 0);
    }
    all->has_labels |= all->list.count > 0;
}

static void warn_of_gaps(const struct label_list *list, tally *sum)
{
    if (list->is_cut)
        tally_warn(sum, "a thread had more labels than a sample has room for, so some are missing");
    if (list->has_unreadable)
        tally_warn(sum, "a thread's labels were in memory that could not be read");
    if (list->has_nameless)
        tally_warn(sum, "attributes of OpenTelemetry's thread context are left out, since no "
                        "process context gave their keys");
}

static void enrich(void *state, struct sample *sample)
{
    struct published *all = state;

    if (!sample_may_have_context(sample) || sample->head->end == END_EXITING ||
        (GO_ALWAYS_HAS_TLS && !sample->head->thread_pointer))
        return;
    const struct publishing *known = publishers_for(all->publishers, sample);
    if (known && *known->places.problem)
        tally_warn(sample->sum, "%s", known->places.problem);
    const struct section *section = sample_section(sample, SECTION_PUBLISHED, NULL);
    bool has_places = known && known->places.found.count;

    all->unread += !has_places && section && section->words; /* by places that have gone since */
    if (!has_places && !(known && known->otel))
        return;
    bool is_sleeper = sample->head->flags & SAMPLE_OF_SLEEPER;
    bool is_read =
        !has_places || (section && (uint32_t)section->argument == known->places.found.id);

    all->target = sample->process;
    label_list_clear(&all->list);
    if (has_places && is_sleeper)
        add_sleeper(all, known, sample);
    else if (has_places && is_read)
        add_section(all, known, section, sample->sum);
    else
        all->unread += has_places;
    otel_add_resource(&all->list, known->otel);
    add_to_context(all, sample);
    warn_of_gaps(&all->list, sample->sum);
    sample->context.may_lack_labels =
        !(is_sleeper || is_read) || all->list.has_unreadable || all->list.is_cut;
}

/* Most Go programs have no labels, and nothing is missing from their first samples. */
static void cut(void *state, int64_t time, tally *next)
{
    struct published *all = state;
    g_autofree char *count = text_count(all->unread);

    if (all->unread && all->has_labels)
        profile_warn(tally_profile(all->in->sum),
                     "labels may be missing: they had not been "
                     "located yet in a new process (%s sample%s)",
                     count, all->unread == 1 ? "" : "s");
    all->unread = 0;
    all->has_labels = false;
    label_values_free(all->values);
    all->values = label_values_new();
}

const struct enricher published_enricher = {{create, destroy, .prepare = prepare,
                                             .change = take_change, .poll = look_again,
                                             .upkeep = upkeep, .cut = cut},
                                            enrich};
