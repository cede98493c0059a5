#include "context/identity/identity.h"

#include "base/clock.h"
#include "base/error.h"
#include "context/identity/choice.h"
#include "context/identity/namer.h"
#include "context/identity/node_names.h"
#include "context/identity_records.h"
#include "profile/facts.h"

#include <errno.h>
#include <string.h>

#define FORGET_AFTER (3 * ANNOUNCEMENT_LIFE)
/* A missing name is looked for again after this long, then twice as long, and so on. */
#define FIRST_RETRY (100 * MILLISECOND)
/* BPF is told to leave out a cgroup whose names are missing only when they have had this long. */
#define NAMING_TIME (5 * SECOND)
#define KERNEL_THREADS "kernel"
#define UNKNOWN_PROGRAM "[unknown]"
#define UNREAD "the files under /var that name containers were not read in time, so "

struct cgroup {
    uint64_t id;
    char *path;
    owner names;
    struct op_name label[IDENTITY_KEYS];
    enum wish wish;
    int64_t first_told, last_told;
    int64_t retry_at; /* 0 once no name is missing */
    int64_t asked_at;
    lookup *asked;  /* while the node's files are being read */
    bool is_unread; /* they have yet to answer for the first time */
};

struct identities {
    struct recording *in;
    choice *wanted; /* NULL for all */
    GHashTable *cgroups;
    namer *namer;
    bool has_admitted, has_refused; /* since the start */
    bool has_checked_excludes;
    /* Of the sample in hand. */
    struct op_name program, service;
    char thread_name[17];
};

static void free_cgroup(void *data)
{
    struct cgroup *group = data;

    owner_clear(&group->names);
    lookup_free(group->asked);
    g_free(group->path);
    g_free(group);
}

static void destroy(void *state)
{
    struct identities *all = state;

    choice_free(all->wanted);
    g_hash_table_unref(all->cgroups);
    namer_free(all->namer);
    g_free(all);
}

/*
 * Waits, events and calls are not timer samples, so they would be counted for cgroups that have not
 * been judged yet.
 */
static bool check_choice(const struct recording_options *options, GError **error)
{
    if (options->scope < SCOPE_CGROUP)
        return fail_usage(error, "--only and --exclude choose among the services of -a or "
                                 "--cgroup; leave them out");
    return options_have_only_ticks(options) ||
           fail_usage(
               error,
               "--only and --exclude do not go with --wall, -e, --op-call or --op-usdt; name the "
               "service with --cgroup");
}

static void *create(struct recording *in, GError **error)
{
    const struct recording_options *options = &in->options;
    choice *wanted = NULL;
    uint32_t mode = IDENTITY_TELL;

    if (options->only || options->exclude) {
        if (!check_choice(options, error) ||
            !(wanted = choice_new(options->only, options->exclude, error)))
            return NULL;
        mode = IDENTITY_CHOOSE;
        if (choice_judge(wanted, &(owner){0}, NULL) == WISH_DEPENDS || options->exclude)
            mode = IDENTITY_CHOOSE_BY_PROGRAM;
        programs_size_map(in->bpf, "left_out", MAX_CGROUPS);
        if (!options->cgroup)
            programs_want(in->bpf, "on_cgroup_move");
    }
    namer *names = options->scope < SCOPE_CGROUP
                       ? NULL
                       : namer_new(options->replay || options->save_stream, error);
    if (!names) {
        choice_free(wanted);
        return NULL;
    }
    programs_set_constant(in->bpf, "identity_mode", &mode, sizeof mode);
    programs_size_map(in->bpf, "cgroups_told", MAX_CGROUPS);
    programs_size_map(in->bpf, "cgroup_drafts", SCRATCH_LEVELS + 1);

    struct identities *all = g_new(struct identities, 1);
    *all =
        (struct identities){in,
                            wanted,
                            g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_cgroup),
                            names,
                            .program = {LABEL_PROGRAM},
                            .service = {LABEL_SERVICE}};
    return all;
}

static bool attach(void *state, GError **error)
{
    struct identities *all = state;

    return !all->wanted || all->in->options.cgroup ||
           programs_attach(all->in->bpf, "on_cgroup_move") ||
           fail(error, "cannot watch processes move between cgroups: %s", g_strerror(errno));
}

static void apply_names(const struct identities *all, struct cgroup *group)
{
    for (int key = 0; key < IDENTITY_KEYS; key++)
        group->label[key] = (struct op_name){(char *)identity_keys[key], group->names.value[key]};
    group->wish = all->wanted ? choice_judge(all->wanted, &group->names, NULL) : WISH_YES;
}

static void look_for_names(const struct identities *all, struct cgroup *group, int64_t now)
{
    bool is_whole;

    if (!group->asked && group->retry_at && now >= group->retry_at &&
        (group->asked = namer_ask(all->namer, group->path)))
        group->asked_at = now;
    if (!group->asked || !lookup_take(group->asked, &group->names, &is_whole))
        return;
    g_clear_pointer(&group->asked, lookup_free);
    group->is_unread = false;
    group->retry_at =
        is_whole ? 0 : now + CLAMP(now - group->first_told, FIRST_RETRY, ANNOUNCEMENT_LIFE);
    apply_names(all, group);
}

static bool take_announcement(void *state, const struct record_header *record, size_t size)
{
    const struct cgroup_record *told = (const struct cgroup_record *)record;
    const size_t head = offsetof(struct cgroup_record, names);
    struct identities *all = state;

    if (record->kind != RECORD_CGROUP || size < head || size > sizeof *told)
        return false;
    struct cgroup *group = g_hash_table_lookup(all->cgroups, &told->id);
    if (!group) {
        group = g_new(struct cgroup, 1);
        *group = (struct cgroup){told->id, g_malloc0(size - head + 1),
                                 .first_told = (int64_t)record->time};
        memcpy(group->path, told->names, size - head);
        for (size_t i = 0; i < size - head; i++)
            if (!group->path[i])
                group->path[i] = '/';
        group->is_unread = !owner_from_path(group->path, &group->names);
        group->retry_at = group->is_unread ? group->first_told : 0;
        apply_names(all, group);
        look_for_names(all, group, group->first_told);
        g_hash_table_insert(all->cgroups, &group->id, group);
    }
    group->last_told = (int64_t)record->time;
    return true;
}

static struct cgroup_member member_of(const struct sample *sample)
{
    const struct section *section = sample_section(sample, SECTION_CGROUP, NULL);
    struct cgroup_member member = {0};

    if (section)
        memcpy(&member, section + 1, MIN((size_t)section->words * 8, sizeof member));
    return member;
}

/* Returns NULL if the record with the cgroup's path was lost. */
static struct cgroup *find_cgroup(struct identities *all, const struct sample *sample, uint64_t id)
{
    struct cgroup *group = g_hash_table_lookup(all->cgroups, &id);

    if (group && group->retry_at)
        look_for_names(all, group, (int64_t)sample->head->header.time);
    return group;
}

static const char *executable_of(const struct sample *sample)
{
    const char *path = sample->process->executable;
    const char *slash = path ? strrchr(path, '/') : NULL;

    return slash && slash[1] ? slash + 1 : NULL;
}

/* Borrowed until the next sample. */
static const char *program_of(struct identities *all, const struct sample *sample)
{
    const struct sample_record *head = sample->head;

    if (executable_of(sample))
        return executable_of(sample);
    if (head->flags & SAMPLE_NO_MEMORY && head->end != END_NOT_STARTED)
        return KERNEL_THREADS;
    /* The kernel names the main thread after the program. */
    memcpy(all->thread_name, head->thread_name, sizeof head->thread_name);
    return head->pid == head->tid && *all->thread_name ? all->thread_name : UNKNOWN_PROGRAM;
}

static void leave_out(const struct identities *all, struct cgroup_member member)
{
    programs_update(all->in->bpf, "left_out", &member, &(uint32_t){0}, MAP_ANY);
}

static bool is_wanted(struct identities *all, const struct sample *sample)
{
    struct cgroup_member member = member_of(sample);
    const struct cgroup *group = find_cgroup(all, sample, member.cgroup);

    all->in->unjudged_samples += !group;
    if (group && !all->has_checked_excludes)
        choice_note_sample(all->wanted, &group->names, program_of(all, sample));
    if (!group || group->wish == WISH_YES)
        return group != NULL;
    if (choice_judge(all->wanted, &group->names, program_of(all, sample)) == WISH_YES)
        return true;
    if (group->is_unread)
        tally_warn(all->in->sum, UNREAD "samples were left out that may have been wanted");
    if (group->is_unread || group->asked ||
        (group->retry_at && group->asked_at - group->first_told < NAMING_TIME))
        return false;
    /* In an exec, BPF and the tracker may speak of different programs. */
    bool is_sure = (sample->head->flags & SAMPLE_NO_MEMORY) ||
                   (sample->is_mapped && sample->stack.count && !sample->kernel_count);
    if (group->wish == WISH_NO)
        leave_out(all, (struct cgroup_member){member.cgroup});
    else if (member.run && (is_sure || sample->head->view))
        leave_out(all, member);
    return false;
}

static bool admit(void *state, struct sample *sample)
{
    struct identities *all = state;
    bool is_admitted = !all->wanted || is_wanted(all, sample);

    *(is_admitted ? &all->has_admitted : &all->has_refused) = true;
    return is_admitted;
}

/* These come first, so a program's own label of the same key takes their place. */
static void enrich(void *state, struct sample *sample)
{
    struct identities *all = state;
    uint64_t id = member_of(sample).cgroup;
    const struct cgroup *group = find_cgroup(all, sample, id);

    all->program.text = all->service.text = (char *)program_of(all, sample);
    context_add(&sample->context, &all->program, 0);
    if (!group || !group->names.value[KEY_SERVICE])
        context_add(&sample->context, &all->service, 0);
    for (int key = 0; group && key < IDENTITY_KEYS; key++)
        if (group->label[key].text)
            context_add(&sample->context, &group->label[key], 0);
    if (id && !group)
        tally_warn(sample->sum, "a cgroup's name was lost to a full ring buffer, so the service is "
                                "the program");
    if (group && group->is_unread)
        tally_warn(sample->sum, UNREAD "a container or pod goes by its id");
    else if (group && group->names.value[KEY_POD_UID] && !group->names.value[KEY_POD])
        tally_warn(sample->sum, "a pod's name is not in " POD_LOGS "; in a container, mount that "
                                "directory and " CONTAINER_LOGS);
}

/* A cgroup that was left out while it lacked a name is then judged again, as the name may come. */
static gboolean forget_if_silent(void *id, void *data, void *state)
{
    const struct identities *all = state;
    const struct cgroup *group = data;

    if (all->in->source->state.time - group->last_told <= FORGET_AFTER)
        return false;
    if (all->wanted && group->retry_at)
        programs_delete(all->in->bpf, "left_out", &(struct cgroup_member){group->id});
    return true;
}

static void upkeep(void *state)
{
    struct identities *all = state;

    namer_renew_patience(all->namer);
    g_hash_table_foreach_remove(all->cgroups, forget_if_silent, all);
}

/* This warns only once, since an agent may exclude a service that seldom runs. */
static void check_excludes(struct identities *all)
{
    g_autofree char *unmatched = choice_unmatched_excludes(all->wanted);

    all->has_checked_excludes = true;
    if (unmatched)
        profile_warn(tally_profile(all->in->sum),
                     "no sample has matched %s so far; 'opscope "
                     "doctor -p PID' shows a process's service",
                     unmatched);
}

static void cut(void *state, int64_t time, tally *next)
{
    struct identities *all = state;

    if (all->has_refused && !all->has_admitted)
        profile_warn(tally_profile(all->in->sum),
                     "--only and --exclude have left out all that "
                     "ran; a recording without them lists the services");
    if (all->wanted && all->has_admitted && !all->has_checked_excludes)
        check_excludes(all);
}

const struct enricher identity_enricher = {
    {create, destroy, attach, .record = take_announcement, .upkeep = upkeep, .cut = cut},
    enrich,
    admit};
