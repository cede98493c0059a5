#include "pipeline/joiner.h"

#include "base/sum.h"
#include "base/text.h"
#include "profile/facts.h"

#include <string.h>

#define MOST_HELD (48 << 20) /* bytes */
/* Beyond so many bytes, the oldest pieces of executions that are open or kept wait no longer. */
#define MOST_LINGERING (4 << 20)
#define MOST_PARTS (1 << 18)

/* What is known of one execution. It has no padding, to be interned. */
struct outcome {
    int64_t duration;
    int64_t start;
    uint64_t tag;
    string_id op;
    uint32_t kind;
};

struct link {
    uint64_t key;
    string_id op;
    uint32_t outcome; /* its index plus 1; or one of these two */
};
#define UNASKED 0
#define MISSED_ONCE UINT32_MAX /* it may have ended just as its source was read */

struct held {
    struct piece piece;
    uint64_t count;
    struct link link[];
};

/* A row that gets some of a timed one. */
struct part {
    uint32_t row;
    uint32_t earlier; /* of the same timed row: an index plus 1 */
};

struct joiner {
    struct rows *rows;
    time_log *times;
    GByteArray *held;
    size_t lingering; /* bytes of those, after the last join */
    interner *outcomes;
    interner *part_keys; /* a timed row, then the outcomes of its executions */
    GArray *parts;
    GArray *latest_part; /* by timed row: an index plus 1 */
    int64_t unjoined;
};

joiner *joiner_new(struct rows *rows, time_log *times)
{
    joiner *j = g_new(joiner, 1);

    *j = (joiner){rows,
                  times,
                  g_byte_array_new(),
                  0,
                  interner_new(),
                  interner_new(),
                  g_array_new(FALSE, FALSE, sizeof(struct part)),
                  g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    return j;
}

void joiner_free(joiner *j)
{
    if (!j)
        return;
    g_byte_array_unref(j->held);
    interner_free(j->outcomes);
    interner_free(j->part_keys);
    g_array_unref(j->parts);
    g_array_unref(j->latest_part);
    g_free(j);
}

static void note_time(const joiner *j, uint32_t row, const struct piece *piece)
{
    if (j->times && piece->is_span)
        time_log_add_span(j->times, row, piece->type, piece->time, piece->weight);
    else if (j->times)
        time_log_add(j->times, row, piece->type, piece->time, piece->weight);
}

static uint32_t add_executions(const joiner *j, uint32_t labels, const uint32_t *outcomes,
                               size_t count)
{
    profile *p = j->rows->profile;
    g_autoptr(GString) text = executions_begin();

    for (size_t i = 0; i < count; i++) {
        const struct outcome *one = interner_get(j->outcomes, outcomes[i] - 1, NULL);

        executions_append(text, &(struct enclosing){(char *)profile_string(p, one->op), one->kind,
                                                    one->duration, one->start, one->tag});
    }
    return profile_extend_labels(p, labels, LABEL_EXECUTIONS, text->str);
}

static uint32_t *latest_part_of(const joiner *j, uint32_t row)
{
    g_array_set_size(j->latest_part, MAX(j->latest_part->len, row + 1));
    return &g_array_index(j->latest_part, uint32_t, row);
}

/* `key` is a timed row and `count` outcomes. */
static uint32_t part_row(joiner *j, const uint32_t *key, size_t count)
{
    uint32_t index = interner_add(j->part_keys, key, (count + 1) * sizeof *key);

    if (index == j->parts->len) {
        struct row_key row = rows_key(j->rows, key[0]);
        uint32_t *latest = latest_part_of(j, key[0]);

        row.labels = add_executions(j, row.labels, key + 1, count);
        row.is_timed = false;
        g_array_append_vals(j->parts, &(struct part){rows_add(j->rows, row), *latest}, 1);
        *latest = j->parts->len;
    }
    return g_array_index(j->parts, struct part, index).row;
}

/* With no links, the piece stays unjoined. Until the end, a part's values are its weights. */
static void place(joiner *j, const struct piece *piece, const struct link *links, size_t count)
{
    uint32_t key[1 + MAX_ENCLOSING] = {piece->row}, known;

    for (size_t i = 0; i < count; i++)
        key[i + 1] = links[i].outcome;
    if (j->parts->len >= MOST_PARTS &&
        !interner_find(j->part_keys, key, (count + 1) * sizeof *key, &known))
        count = 0;
    j->unjoined += !count;
    uint32_t row = part_row(j, key, count);
    add_saturating(&profile_values(j->rows->profile, row)[piece->type], piece->weight);
    note_time(j, row, piece);
}

void joiner_add(joiner *j, struct piece piece, const struct open_executions *open)
{
    size_t count = 0;

    while (count < MAX_ENCLOSING && open->key[count])
        count++;
    if (!count) {
        note_time(j, piece.row, &piece);
        return;
    }
    if (j->held->len > MOST_HELD) {
        place(j, &piece, NULL, 0);
        return;
    }
    guint at = j->held->len;
    g_byte_array_set_size(j->held, at + (guint)(sizeof(struct held) + count * sizeof(struct link)));
    struct held *held = (struct held *)(j->held->data + at);
    held->piece = piece;
    held->count = count;
    for (size_t i = 0; i < count; i++)
        held->link[i] = (struct link){open->key[i], open->op[i], UNASKED};
}

enum progress {
    JOINED,
    LINGERS, /* in an execution that is open or kept */
    MISSED,
    FORGOTTEN, /* it came so late that the log cannot tell */
};

struct round {
    const execution_log *log;
    int64_t now;
    bool is_last;
    bool is_pressed;
};

static enum progress ask(joiner *j, const struct round *round, const struct piece *piece,
                         struct link *link)
{
    struct enclosing found;

    if (link->outcome != UNASKED && link->outcome != MISSED_ONCE)
        return JOINED;
    bool is_final = execution_log_find(round->log, link->key, piece->time, round->now, &found);
    if (!is_final && !round->is_last && !round->is_pressed) {
        link->outcome = MISSED_ONCE;
        return LINGERS;
    }
    if (found.kind == ENCLOSING_UNLOGGED && link->outcome == UNASKED) {
        if (!execution_log_reaches(round->log, piece->time + (piece->is_span ? piece->weight : 0)))
            return FORGOTTEN;
        link->outcome = MISSED_ONCE;
        if (!round->is_last)
            return MISSED;
    }
    struct outcome outcome = {found.duration, found.start, found.tag, link->op, found.kind};
    link->outcome = interner_add(j->outcomes, &outcome, sizeof outcome) + 1;
    return JOINED;
}

static void join(joiner *j, struct round round)
{
    size_t excess = j->lingering > MOST_LINGERING ? j->lingering - MOST_LINGERING / 2 : 0;
    size_t kept = 0;

    j->lingering = 0;
    for (size_t at = 0, size; at < j->held->len; at += size) {
        struct held *held = (struct held *)(j->held->data + at);
        enum progress progress = JOINED;

        size = sizeof *held + held->count * sizeof *held->link;
        round.is_pressed = at < excess;
        for (size_t i = 0; i < held->count; i++) {
            enum progress of_link = ask(j, &round, &held->piece, &held->link[i]);
            progress = MAX(progress, of_link);
        }
        if (progress == JOINED || progress == FORGOTTEN) {
            place(j, &held->piece, held->link, progress == JOINED ? held->count : 0);
            continue;
        }
        j->lingering += progress == LINGERS ? size : 0;
        memmove(j->held->data + kept, held, size);
        kept += size;
    }
    g_byte_array_set_size(j->held, (guint)kept);
}

void joiner_join(joiner *j, const execution_log *log, int64_t now)
{
    join(j, (struct round){log, now});
}

#define FOR_EACH_PART(j, timed_row, part)                                                          \
    for (const struct part *part = part_at(j, *latest_part_of(j, timed_row)); part;                \
         part = part_at(j, part->earlier))

static const struct part *part_at(const joiner *j, uint32_t number)
{
    return number ? &g_array_index(j->parts, struct part, number - 1) : NULL;
}

static int64_t weight_of(const joiner *j, uint32_t row, guint type)
{
    int64_t sum = 0;

    FOR_EACH_PART (j, row, part)
        add_saturating(&sum, profile_values(j->rows->profile, part->row)[type]);
    return sum;
}

/*
 * Gives a value of `row` to rows of the same state, in proportion to the weights that the parts of
 * `model` have of another type.
 */
static void share_out(joiner *j, uint32_t row, guint type, uint32_t model, guint by)
{
    profile *p = j->rows->profile;
    int64_t left = weight_of(j, model, by);

    FOR_EACH_PART (j, model, part) {
        int64_t weight = profile_values(p, part->row)[by];
        struct row_key key = rows_key(j->rows, part->row);

        if (weight <= 0 || left <= 0)
            continue;
        key.state = rows_key(j->rows, row).state;
        uint32_t to = rows_add(j->rows, key);
        int64_t share = proportion(profile_values(p, row)[type], weight, left);
        profile_values(p, to)[type] += share - (by == type ? weight : 0);
        profile_values(p, row)[type] -= share;
        left -= weight;
    }
}

/* A value that had no pieces, such as running time, goes by the ticks at its site. */
static void settle(joiner *j, uint32_t row)
{
    struct row_key running = rows_key(j->rows, row);
    uint32_t ticked;

    running.state = THREAD_RUNNING;
    for (guint type = 0; type < j->rows->profile->sample_types->len; type++) {
        if (weight_of(j, row, type) > 0)
            share_out(j, row, type, row, type);
        else if (profile_values(j->rows->profile, row)[type] &&
                 rows_find(j->rows, running, &ticked))
            share_out(j, row, type, ticked, 0);
    }
}

void joiner_finish(joiner *j, const execution_log *log, int64_t now)
{
    profile *p = j->rows->profile;

    join(j, (struct round){log, now, .is_last = true});
    for (uint32_t row = 0; j->parts->len && row < p->samples->len; row++)
        if (rows_key(j->rows, row).is_timed)
            settle(j, row);
    if (!j->unjoined)
        return;
    g_autofree char *count = text_count(j->unjoined);
    profile_warn(p,
                 "%s samples and waits could not be matched to their timed executions, so "
                 "'opscope slow' and --slower-than miss them: there were too many to hold, "
                 "or they came too late; lower -F, or record with --interval",
                 count);
}
