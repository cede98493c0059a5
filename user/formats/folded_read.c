#include "formats/folded_read.h"

#include "base/error.h"
#include "formats/folded_name.h"
#include "formats/foreign.h"
#include "formats/lines.h"
#include "formats/read_limit.h"
#include "profile/facts.h"
#include "profile/frames.h"
#include "profile/ops.h"

#include <math.h>
#include <string.h>

#define BILLION 1000000000
#define MOST_SHOWN 60
/*
 * If weights count samples, some stack has fewer than this. No timer's period in ns is this short.
 */
#define LEAST_PERIOD 10000
#define MOST_SAMPLES 100000000 /* over a day of CPU time at 997 Hz */
#define ROUNDING 0.005         /* how far a sum of rounded weights may be from their rounded sum */

struct text {
    const char *start;
    const char *end;
};

typedef struct reader {
    profile *p;
    size_t limit;
    GArray *billionths; /* uint32_t: the fraction of each sample's weight */
    interner *spellings;
    GArray *by_spelling; /* uint32_t: the location */
    GArray *stack;
    GString *line, *name, *path, *sites;
    size_t line_number;
    size_t total_line; /* of the last row that is named like a total, or 0 */
    guint total_sample;
    interner *before_counts; /* while each line ends in two counts, what comes before them */
} reader;

static void clear_reader(reader *r)
{
    profile_free(r->p);
    g_array_unref(r->billionths);
    interner_free(r->spellings);
    interner_free(r->before_counts);
    g_array_unref(r->by_spelling);
    g_array_unref(r->stack);
    g_string_free(r->line, TRUE);
    g_string_free(r->name, TRUE);
    g_string_free(r->path, TRUE);
    g_string_free(r->sites, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reader, clear_reader)

static bool check_memory(const reader *r, size_t more, GError **error)
{
    return profile_memory(r->p) + interner_memory(r->spellings) + more +
                   (r->before_counts ? interner_memory(r->before_counts) : 0) +
                   (r->billionths->len + 2 * (size_t)r->stack->len) * sizeof(uint32_t) <=
               read_limit_memory(r->limit) ||
           fail_too_much_memory(r->limit, error);
}

static bool ends_in_blank(struct text text)
{
    return folded_is_blank(g_utf8_get_char(g_utf8_prev_char(text.end)));
}

static struct text trim(struct text text)
{
    while (text.start < text.end && folded_is_blank(g_utf8_get_char(text.start)))
        text.start = g_utf8_next_char(text.start);
    while (text.start < text.end && ends_in_blank(text))
        text.end = g_utf8_prev_char(text.end);
    return text;
}

/* Returns the end of a text, short enough for a message. */
static char *excerpt(struct text text)
{
    if (g_utf8_strlen(text.start, text.end - text.start) <= MOST_SHOWN)
        return g_strndup(text.start, (gsize)(text.end - text.start));
    const char *start = g_utf8_offset_to_pointer(text.end, -MOST_SHOWN);
    return g_strdup_printf("...%.*s", (int)(text.end - start), start);
}

/* Whole numbers are exact up to 2^63; a fraction is rounded to billionths. */
static bool parse_number(const char *word, int64_t *whole, uint32_t *billionths)
{
    size_t digits = strspn(word, G_CSET_DIGITS);
    bool is_scientific = strpbrk(word, "eE") != NULL;
    char *end;
    double fraction;

    *billionths = 0;
    if (!word[digits])
        return g_ascii_string_to_signed(word, 10, 0, INT64_MAX, whole, NULL);
    double value = g_ascii_strtod(word, &end);
    if (*end || value >= 0x1p62)
        return false;
    if (is_scientific) {
        *whole = (int64_t)value;
        fraction = value - floor(value);
    } else {
        *whole = g_ascii_strtoll(word, NULL, 10);
        fraction = g_ascii_strtod(word + digits, NULL);
    }
    *billionths = (uint32_t)lround(fraction * BILLION);
    *whole += *billionths / BILLION;
    *billionths %= BILLION;
    return true;
}

/* `word` ends in a NUL. */
static bool parse_weight(const char *word, int64_t *whole, uint32_t *billionths, GError **error)
{
    const char *number = word + (*word == '+');
    bool is_numeric = (g_ascii_isdigit(*number) || (*number == '.' && number[1])) &&
                      !number[strspn(number, G_CSET_DIGITS ".eE+-")];

    if (is_numeric && parse_number(number, whole, billionths))
        return true;
    g_autofree char *shown = excerpt((struct text){word, word + strlen(word)});
    if (is_numeric && g_ascii_strtod(number, NULL) >= 0x1p62)
        return fail(error, "the weight %s is too large; use a larger unit", shown);
    if (*word == '-' && g_ascii_isdigit(word[1]))
        return fail(error, "the weight %s is negative; to compare profiles, use opscope diff",
                    shown);
    if (g_ascii_isdigit(*word) && strchr(word, ',') && !word[strspn(word, G_CSET_DIGITS ".,")])
        return fail(error,
                    "the comma in the weight %s can be read in two ways; write it like 1234.5",
                    shown);
    return fail(error, "it ends in '%s', not in a weight; a line is like 'main;parse 12'", shown);
}

static uint32_t kernel_mapping(profile *p)
{
    struct profile_mapping kernel = {.filename = profile_add_string(p, MAPPING_KERNEL_PREFIX "]"),
                                     .flags = MAPPING_HAS_FUNCTIONS};

    return p->mappings->len ? 0 : profile_add_mapping(p, &kernel);
}

static uint32_t location_of(reader *r, struct text frame)
{
    uint32_t index = interner_add(r->spellings, frame.start, (size_t)(frame.end - frame.start));

    if (index == r->by_spelling->len) {
        folded_name_unescape(g_string_assign(r->name, interner_get(r->spellings, index, NULL)));
        bool is_kernel = g_str_has_suffix(r->name->str, FRAME_KERNEL_SUFFIX) &&
                         !g_str_has_prefix(r->name->str, FRAME_OP_PREFIX);
        uint32_t location = profile_add_named_location(
            r->p, r->name->str, is_kernel ? kernel_mapping(r->p) : NO_MAPPING);
        g_array_append_val(r->by_spelling, location);
    }
    return g_array_index(r->by_spelling, uint32_t, index);
}

/* Fills r->stack, leaf first. */
static bool parse_stack(reader *r, struct text text, GError **error)
{
    g_array_set_size(r->stack, 0);
    while (text.end > text.start) {
        const char *separator = memrchr(text.start, ';', (size_t)(text.end - text.start));
        struct text frame = trim((struct text){separator ? separator + 1 : text.start, text.end});

        if (frame.start < frame.end)
            g_array_append_vals(r->stack, &(uint32_t){location_of(r, frame)}, 1);
        text.end = separator ? separator : text.start;
        if (r->stack->len % 1024 == 0 && !check_memory(r, r->line->len, error))
            return false;
    }
    return true;
}

static struct profile_label text_label(profile *p, const char *key, const char *text)
{
    string_id id = profile_add_string(p, key);

    return (struct profile_label){id, profile_add_string(p, text)};
}

/* The labels from which profile_place_ops() would make the op frames of r->stack. */
static uint32_t labels_of(reader *r)
{
    struct profile_label labels[3];
    const char *innermost = NULL;
    size_t count = 0, outside = 0, site = 0;

    g_string_truncate(r->path, 0);
    g_string_truncate(r->sites, 0);
    for (guint i = strstr(r->line->str, FRAME_OP_PREFIX) ? r->stack->len : 0; i--;) {
        uint32_t location = g_array_index(r->stack, uint32_t, i);

        if (!location_is_op(r->p, location)) {
            outside++;
            continue;
        }
        innermost = profile_location_name(r->p, location) + strlen(FRAME_OP_PREFIX);
        op_path_append(r->path, innermost);
        g_string_append_printf(r->sites, "%s%zu", r->sites->len ? ";" : "", site = outside);
    }
    if (innermost) {
        labels[count++] = text_label(r->p, LABEL_OP, innermost);
        labels[count++] = text_label(r->p, LABEL_OP_PATH, r->path->str);
    }
    if (site)
        labels[count++] = text_label(r->p, LABEL_SITES, r->sites->str);
    return profile_add_labels(r->p, labels, count);
}

/* In place: "a ""b""" becomes a "b". Anything else stays as it is. */
static void unquote_cell(char *cell)
{
    char *end = cell + (*cell == '"');

    while (*cell == '"' && *end && (*end != '"' || end[1] == '"'))
        end += 1 + (*end == '"');
    if (*cell != '"' || *end != '"' || (end[1] && end[1] != '\t'))
        return;
    for (const char *at = cell + 1; at < end; at += 1 + (*at == '"'))
        *cell++ = *at;
    memmove(cell, end + 1, strlen(end + 1) + 1);
}

/* A spreadsheet that saves two columns with a tab between them may put either in quotes. */
static void unquote_cells(GString *line)
{
    char *tab = strrchr(line->str, '\t');

    if (!tab)
        return;
    unquote_cell(tab + 1);
    unquote_cell(line->str);
    g_string_truncate(line, strlen(line->str));
}

/* "step\t1 234" and "step\t12\t30" would make a frame of the first number. */
static bool ends_in_number_cell(struct text stack)
{
    const char *tab = memrchr(stack.start, '\t', (size_t)(stack.end - stack.start));

    for (const char *at = tab; at && at < stack.end; at = g_utf8_next_char(at))
        if (!strchr(G_CSET_DIGITS ".,", *at) && !folded_is_blank(g_utf8_get_char(at)))
            return false;
    return tab != NULL;
}

static bool is_named_total(struct text stack)
{
    static const char *const names[] = {"total", "totals", "grand total", "sum"};
    size_t size = (size_t)(stack.end - stack.start);

    size -= size && stack.end[-1] == ':';
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (size == strlen(names[i]) && g_ascii_strncasecmp(stack.start, names[i], size) == 0)
            return true;
    return false;
}

/* A differential file has each stack once, so "step 1 30" and "step 2 45" are not from one. */
static void look_for_two_counts(reader *r, struct text line)
{
    size_t size = r->before_counts
                      ? folded_before_two_counts(line.start, (size_t)(line.end - line.start))
                      : 0;

    if (size == 0 || interner_add(r->before_counts, line.start, size) != r->p->samples->len)
        g_clear_pointer(&r->before_counts, interner_free);
}

static bool parse_line(reader *r, GError **error)
{
    struct text all = trim((struct text){r->line->str, r->line->str + r->line->len});
    struct text stack = all;
    uint32_t billionths;
    int64_t whole;

    if (all.start == all.end || *all.start == '#')
        return true;
    g_string_truncate(r->line, (gsize)(all.end - r->line->str));
    while (stack.start < stack.end && !ends_in_blank(stack))
        stack.end = g_utf8_prev_char(stack.end);
    if (!parse_weight(stack.end, &whole, &billionths, error))
        return false;
    /* A blank and a weight is how some programs write a sample without frames. */
    if (stack.end == r->line->str)
        return fail(error, "it has a weight but no stack; a line is like 'main;parse 12'");
    if (ends_in_number_cell(trim(stack)))
        return fail(error, "it has several numbers after a tab; keep one, with no blank in it");
    if (!parse_stack(r, stack, error))
        return false;
    look_for_two_counts(r, all);
    if (r->stack->len == 0)
        g_array_append_vals(
            r->stack, &(uint32_t){profile_add_named_location(r->p, FRAME_NONE, NO_MAPPING)}, 1);
    if (is_named_total(trim(stack))) {
        r->total_line = r->line_number;
        r->total_sample = r->p->samples->len;
    }
    uint32_t id = profile_add_stack(r->p, (const uint32_t *)r->stack->data, r->stack->len);
    *profile_add_sample(r->p, id, labels_of(r)) = whole;
    g_array_append_val(r->billionths, billionths);
    return true;
}

static bool read_line(reader *r, struct lines *lines, const char *line, size_t size, GError **error)
{
    if (!lines_copy(lines, line, size, r->line, error))
        return false;
    unquote_cells(r->line);
    r->line_number = lines->number;
    if (parse_line(r, error))
        return true;
    g_prefix_error(error, "line %zu: ", lines->number);
    return false;
}

static bool parse_lines(reader *r, GBytes *text, GError **error)
{
    struct lines lines = lines_of(text);
    const char *line;
    size_t size;

    while (lines_next(&lines, &line, &size)) {
        /* A line is copied while it is read, and its names twice more. */
        if (!check_memory(r, 3 * size, error))
            return false;
        if (read_line(r, &lines, line, size, error))
            continue;
        if (r->p->samples->len == 0)
            g_prefix_error(error, NO_KNOWN_FORMAT ": ");
        return false;
    }
    if (r->p->samples->len == 0)
        return fail(error, "it has no stacks; see whether the program that wrote it failed");
    if (r->before_counts)
        return fail(error,
                    "each line has two counts, as difffolded.pl and inferno-diff-folded write a "
                    "difference; give the two files that it was made from to opscope diff, or if "
                    "the first number is part of a name, put ';' after it");
    lines_warn(&lines, r->p);
    return true;
}

static double weight_of(const reader *r, guint sample)
{
    return (double)*profile_values(r->p, sample) +
           (double)g_array_index(r->billionths, uint32_t, sample) / BILLION;
}

/* A spreadsheet's row of totals, at the top or the bottom, would halve every share. */
static void drop_total(reader *r)
{
    guint count = r->p->samples->len;
    double others = 0;

    if (!r->total_line || count < 3 || (r->total_sample != 0 && r->total_sample != count - 1))
        return;
    for (guint i = 0; i < count; i++)
        others += i == r->total_sample ? 0 : weight_of(r, i);
    if (fabs(weight_of(r, r->total_sample) - others) >= ROUNDING * others)
        return;
    g_array_remove_index(r->p->samples, r->total_sample);
    g_array_remove_index(r->p->values, r->total_sample);
    g_array_remove_index(r->billionths, r->total_sample);
    profile_warn(r->p,
                 "line %zu was left out, as it is the total of the "
                 "others; if it is a stack, end its name with ';'",
                 r->total_line);
}

/* Nanoseconds or cycles, if taken for samples, would make any difference look certain. */
static bool could_be_counts(const profile *p)
{
    if (profile_total(p, 0) > MOST_SAMPLES)
        return false;
    for (guint i = 0; i < p->samples->len; i++)
        if (*profile_values(p, i) > 0 && *profile_values(p, i) < LEAST_PERIOD)
            return true;
    return profile_total(p, 0) == 0;
}

/* Takes the coarsest unit that loses nothing, or else the finest in which the total fits. */
static void choose_unit(reader *r)
{
    static const char *const units[] = {"count", UNIT_THOUSANDTHS, UNIT_MILLIONTHS,
                                        UNIT_BILLIONTHS};
    const uint32_t *billionths = (const uint32_t *)r->billionths->data;
    double total = (double)profile_total(r->p, 0) + r->p->samples->len;
    uint32_t step = BILLION;
    size_t unit = 0;

    for (guint i = 0; i < r->billionths->len; i++)
        for (; billionths[i] % step && total * 1000 * BILLION / step < 0x1p62; step /= 1000)
            unit++;
    for (guint i = 0; i < r->billionths->len; i++)
        *profile_values(r->p, i) =
            *profile_values(r->p, i) * (BILLION / step) + (billionths[i] + step / 2) / step;
    g_array_set_size(r->p->sample_types, 0);
    profile_add_sample_type(r->p, unit || !could_be_counts(r->p) ? TYPE_WEIGHT : TYPE_SAMPLES,
                            units[unit]);
}

profile *folded_decode(GBytes *text, size_t limit, GError **error)
{
    g_auto(reader) r = {
        .p = profile_new(),
        .limit = limit,
        .billionths = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .spellings = interner_new(),
        .before_counts = interner_new(),
        .by_spelling = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .line = g_string_new(NULL),
        .name = g_string_new(NULL),
        .path = g_string_new(NULL),
        .sites = g_string_new(NULL),
    };

    profile_add_sample_type(r.p, TYPE_SAMPLES, "count");
    if (!parse_lines(&r, text, error))
        return NULL;
    drop_total(&r);
    choose_unit(&r);
    return g_steal_pointer(&r.p);
}
