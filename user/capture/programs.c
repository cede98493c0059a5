#include "capture/programs.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/time.h"
#include "capture/features.h"
#include "capture/kernel_types.h"

#include "opscope.skel.h"
#include "step.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define RING_PER_CPU (2U << 20)
#define LEAST_RING (16U << 20)
#define LARGEST_RING (256U << 20)
#define TYPES_FILE_NAME "kernel types"

struct programs {
    struct opscope_bpf *skeleton;
    GHashTable *links; /* by the program's name */
    int types_file; /* where libbpf is to find the kernel's types, until the programs are loaded */
    struct opscope_bpf *late; /* see programs_load_late(); else NULL */
};

int programs_cpu_count(void)
{
    int count = libbpf_num_possible_cpus();

    return MAX(count, 1);
}

static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static struct settings choose_settings(const struct program_options *options)
{
    struct settings settings = {.unwind_mode = options->unwind_mode,
                                .scope = options->scope,
                                .ring_size = LEAST_RING,
                                .period = (uint64_t)options->period,
                                .code_address_mask = code_address(UINT64_MAX >> 9)};
    struct stat namespace;
    int64_t per_cpu = options->has_only_ticks
                          ? MIN(RING_PER_CPU, RING_PER_CPU * (2 * MILLISECOND) / options->period)
                          : RING_PER_CPU;

    while (settings.ring_size < LARGEST_RING &&
           settings.ring_size / per_cpu < sysconf(_SC_NPROCESSORS_ONLN))
        settings.ring_size *= 2;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != INITIAL_PID_NAMESPACE)
        settings.pid_namespace = (uint32_t)namespace.st_ino;
    return settings;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

/* NULL, with errno set, on failure. */
static struct opscope_bpf *open_skeleton(int types_file)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", types_file);
    LIBBPF_OPTS(bpf_object_open_opts, how, .btf_custom_path = path);

    kernel_types_handle_tracing();
    return types_file >= 0 ? opscope_bpf__open_opts(&how) : NULL;
}

programs *programs_open(const struct program_options *options, GError **error)
{
    libbpf_set_print(options->verbose ? print_log : NULL);
    g_auto(owned_fd) types_file = memfd_create(TYPES_FILE_NAME, MFD_CLOEXEC);
    struct opscope_bpf *skeleton = open_skeleton(types_file);
    if (!skeleton)
        return fail_null(error, "cannot open the BPF programs: %s",
                         errno == EMFILE ? TOO_MANY_FILES : g_strerror(errno));
    skeleton->rodata->settings = choose_settings(options);
    bpf_map__set_max_entries(skeleton->maps.ring, skeleton->rodata->settings.ring_size);
    bpf_map__set_max_entries(skeleton->maps.timer_tables, (uint32_t)programs_cpu_count());
    if (options->cgroup) {
        skeleton->rodata->followed_cgroup = *options->cgroup;
        bpf_program__set_autoload(skeleton->progs.on_cgroup_move, true);
    }
    programs *bpf = g_new(programs, 1);
    *bpf = (programs){skeleton, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_link),
                      g_steal_fd(&types_file)};
    return bpf;
}

void programs_free(programs *bpf)
{
    if (!bpf)
        return;
    g_auto(owned_fd) types_file = bpf->types_file;
    g_hash_table_unref(bpf->links);
    opscope_bpf__destroy(bpf->late);
    opscope_bpf__destroy(bpf->skeleton);
    g_free(bpf);
}

static struct bpf_program *program_named(const programs *bpf, const char *name)
{
    struct bpf_program *program = bpf_object__find_program_by_name(bpf->skeleton->obj, name);

    g_assert(program);
    if (bpf->late && !bpf_program__autoload(program))
        return bpf_object__find_program_by_name(bpf->late->obj, name);
    return program;
}

static struct bpf_map *map_named(const programs *bpf, const char *name)
{
    struct bpf_map *map = bpf_object__find_map_by_name(bpf->skeleton->obj, name);

    g_assert(map);
    return map;
}

void programs_want(programs *bpf, const char *name)
{
    if (!bpf)
        return;
    bpf_program__set_autoload(program_named(bpf, name), true);
    bpf_program__set_autoattach(program_named(bpf, name), false);
}

void programs_set_constant(programs *bpf, const char *name, const void *value, size_t size)
{
    if (!bpf)
        return;
    const struct btf *types = bpf_object__btf(bpf->skeleton->obj);
    const struct btf_type *section = btf__type_by_id(
        types, (uint32_t)btf__find_by_name_kind(types, ".rodata", BTF_KIND_DATASEC));
    uint32_t wanted = (uint32_t)btf__find_by_name_kind(types, name, BTF_KIND_VAR);
    const struct btf_var_secinfo *constant = btf_var_secinfos(section);
    const struct btf_var_secinfo *end = constant + btf_vlen(section);

    while (constant < end && constant->type != wanted)
        constant++;
    g_assert(constant < end && constant->size == size);
    memcpy((char *)bpf->skeleton->rodata + constant->offset, value, size);
}

void programs_size_map(programs *bpf, const char *name, uint32_t entries)
{
    if (bpf)
        bpf_map__set_max_entries(map_named(bpf, name), entries);
}

void programs_allow_nesting(programs *bpf)
{
    programs_size_map(bpf, "scratches", SCRATCH_LEVELS);
    programs_size_map(bpf, "rule_caches", SCRATCH_LEVELS);
    programs_size_map(bpf, "python_scratches", SCRATCH_LEVELS);
}

/* If the file cannot be written, as under `ulimit -f`, the kernel's own takes its place. */
static bool supply_kernel_types(struct bpf_object *object, int file)
{
    g_autoptr(kernel_types) all = kernel_types_load();

    if (!all || !kernel_types_set_targets(all, object))
        return false;
    g_autoptr(GBytes) few = kernel_types_reduce(all, bpf_object__btf(object));
    if (fd_write_all(file, g_bytes_get_data(few, NULL), g_bytes_get_size(few)))
        return true;
    g_auto(owned_fd) whole = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
    return whole >= 0 && dup3(whole, file, O_CLOEXEC) >= 0;
}

bool programs_load(programs *bpf, GError **error)
{
    struct opscope_bpf *skeleton = bpf->skeleton;
    g_auto(owned_fd) types_file = g_steal_fd(&bpf->types_file);

    if (supply_kernel_types(skeleton->obj, types_file) && opscope_bpf__load(skeleton) == 0 &&
        opscope_bpf__attach(skeleton) == 0)
        return true;
    int cause = errno;
    if (cause == EMFILE)
        return fail(error, "cannot load the BPF programs: " TOO_MANY_FILES);
    if (cause == EPERM || cause == ENOSYS)
        return fail(error,
                    "the kernel refuses BPF: %s; allow the bpf system call (seccomp, security "
                    "module, lockdown), or record from the host",
                    g_strerror(cause));
    return features_check(bpf_program__autoload(skeleton->progs.wall_switch),
                          skeleton->rodata->settings.scope >= SCOPE_CGROUP, error) &&
           fail(error, "the kernel rejects the BPF programs: %s; --verbose shows its reasons",
                g_strerror(cause));
}

/* libbpf loads an object only once, so these come from a second copy of it. */
bool programs_load_late(programs *bpf, const char *const *names, size_t count)
{
    g_auto(owned_fd) types_file = memfd_create(TYPES_FILE_NAME, MFD_CLOEXEC);
    struct opscope_bpf *late = open_skeleton(types_file);
    struct bpf_program *program;
    struct bpf_map *map, *shared = NULL;
    bool is_ready = true;

    if (!late)
        return false;
    bpf_object__for_each_program (program, late->obj)
        bpf_program__set_autoload(program, false);
    for (size_t i = 0; i < count; i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(late->obj, names[i]), true);
    bpf_object__for_each_map (map, late->obj) {
        shared = bpf_object__next_map(bpf->skeleton->obj, shared);
        is_ready = is_ready && bpf_map__reuse_fd(map, bpf_map__fd(shared)) == 0;
    }
    if (is_ready && supply_kernel_types(late->obj, types_file) && bpf_object__load(late->obj) == 0)
        bpf->late = late;
    else
        opscope_bpf__destroy(late);
    return bpf->late != NULL;
}

bool programs_attach(programs *bpf, const char *name)
{
    if (!bpf)
        return true;
    const struct bpf_program *program = program_named(bpf, name);
    struct bpf_link *link = bpf_program__attach(program);

    if (link)
        g_hash_table_insert(bpf->links, (char *)bpf_program__name(program), link);
    return link != NULL;
}

void programs_detach(programs *bpf, const char *name)
{
    if (bpf)
        g_hash_table_remove(bpf->links, name);
}

bool programs_update(programs *bpf, const char *map, const void *key, const void *value,
                     enum map_update when)
{
    static const uint64_t flags[] = {BPF_ANY, BPF_NOEXIST, BPF_EXIST};

    return !bpf || bpf_map_update_elem(programs_map_fd(bpf, map), key, value, flags[when]) == 0 ||
           errno == EEXIST;
}

void programs_delete(programs *bpf, const char *map, const void *key)
{
    if (bpf)
        bpf_map_delete_elem(programs_map_fd(bpf, map), key);
}

GArray *programs_read_each_cpu(const programs *bpf, const char *map, size_t size)
{
    GArray *values = g_array_new(FALSE, TRUE, (guint)size);

    g_array_set_size(values, (guint)programs_cpu_count());
    bpf_map_lookup_elem(programs_map_fd(bpf, map), &(uint32_t){0}, values->data);
    return values;
}

void programs_set_attach_type(programs *bpf, const char *name, int type)
{
    bpf_program__set_expected_attach_type(program_named(bpf, name), (enum bpf_attach_type)type);
}

int programs_program_fd(const programs *bpf, const char *name)
{
    return bpf_program__fd(program_named(bpf, name));
}

int programs_map_fd(const programs *bpf, const char *name)
{
    return bpf_map__fd(map_named(bpf, name));
}

GBytes *programs_iterate(programs *bpf, const char *name)
{
    g_auto(owned_fd) fd = bpf_iter_create(bpf_link__fd(g_hash_table_lookup(bpf->links, name)));
    g_autoptr(GByteArray) all = g_byte_array_new();

    /* EAGAIN: it has gone through a great many tasks that are not ours. */
    while (!fd_read_all(fd, all))
        if (errno != EAGAIN)
            return NULL;
    return g_byte_array_free_to_bytes(g_steal_pointer(&all));
}

struct counters programs_counters(const programs *bpf)
{
    g_autoptr(GArray) values = programs_read_each_cpu(bpf, "counters", sizeof(struct counters));
    const struct counters *each = (const struct counters *)values->data;
    struct counters sum = {0};

    for (guint cpu = 0; cpu < values->len; cpu++) {
        sum.taken += each[cpu].taken;
        sum.lost += each[cpu].lost;
        sum.unfollowed += each[cpu].unfollowed;
        sum.lost_switches += each[cpu].lost_switches;
        sum.untimed += each[cpu].untimed;
        sum.untracked_strays += each[cpu].untracked_strays;
        sum.ticks += each[cpu].ticks;
        sum.ticks_due += each[cpu].ticks_due;
        sum.overruns += each[cpu].overruns;
        for (int i = 0; i < MAX_EVENTS; i++) {
            sum.events[i].counted += each[cpu].events[i].counted;
            sum.events[i].lost += each[cpu].events[i].lost;
        }
    }
    return sum;
}
