#include "capture/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

struct kernel_types {
    GBytes *file;
    const char *names;
    const char *records;
    uint32_t *offsets; /* in `records`, by id, from 1 */
    uint32_t count;    /* with void, whose id is 0 */
    GArray *roots;     /* the ids of those that is_root() holds for, which are a small part */
};

/* The size of a type's record and the data that follows it; 0 for an unknown kind. */
static size_t record_size(const struct btf_type *type)
{
    static const struct {
        uint8_t fixed, each;
    } tails[] = {
        [BTF_KIND_INT] = {sizeof(uint32_t)},
        [BTF_KIND_ARRAY] = {sizeof(struct btf_array)},
        [BTF_KIND_STRUCT] = {0, sizeof(struct btf_member)},
        [BTF_KIND_UNION] = {0, sizeof(struct btf_member)},
        [BTF_KIND_ENUM] = {0, sizeof(struct btf_enum)},
        [BTF_KIND_FUNC_PROTO] = {0, sizeof(struct btf_param)},
        [BTF_KIND_VAR] = {sizeof(struct btf_var)},
        [BTF_KIND_DATASEC] = {0, sizeof(struct btf_var_secinfo)},
        [BTF_KIND_DECL_TAG] = {sizeof(uint32_t)},
        [BTF_KIND_ENUM64] = {0, 3 * sizeof(uint32_t)},
    };
    unsigned kind = btf_kind(type);

    return kind < G_N_ELEMENTS(tails)
               ? sizeof *type + tails[kind].fixed + (size_t)btf_vlen(type) * tails[kind].each
               : 0;
}

/* The file can be mapped from Linux 6.16 on. */
static GBytes *read_file(void)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(KERNEL_TYPES_PATH, FALSE, NULL);
    char *bytes;
    gsize size;

    if (mapped)
        return g_mapped_file_get_bytes(mapped);
    return g_file_get_contents(KERNEL_TYPES_PATH, &bytes, &size, NULL)
               ? g_bytes_new_take(bytes, size)
               : NULL;
}

/* Whether a CO-RE relocation can start from this type. */
static bool is_root(const struct btf_type *type)
{
    return type->name_off &&
           (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static const struct btf_type *type_at(const kernel_types *all, uint32_t id)
{
    return (const struct btf_type *)(all->records + all->offsets[id]);
}

static bool index_types(kernel_types *all)
{
    size_t size;
    const struct btf_header *header = g_bytes_get_data(all->file, &size);

    if (size < sizeof *header || header->magic != BTF_MAGIC ||
        (size_t)header->hdr_len + header->type_off + header->type_len > size ||
        (size_t)header->hdr_len + header->str_off + header->str_len > size)
        return false;
    size_t at = 0;

    all->records = (const char *)header + header->hdr_len + header->type_off;
    all->names = (const char *)header + header->hdr_len + header->str_off;
    all->offsets = g_new(uint32_t, header->type_len / sizeof(struct btf_type) + 1);
    for (all->count = 1; at + sizeof(struct btf_type) <= header->type_len; at += size) {
        const struct btf_type *type = (const struct btf_type *)(all->records + at);

        if (!(size = record_size(type)))
            return false;
        if (is_root(type))
            g_array_append_val(all->roots, all->count);
        all->offsets[all->count++] = (uint32_t)at;
    }
    return at == header->type_len;
}

kernel_types *kernel_types_load(void)
{
    g_autoptr(kernel_types) all = g_new(kernel_types, 1);

    *all = (kernel_types){read_file(), .roots = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    if (all->file && index_types(all))
        return g_steal_pointer(&all);
    if (all->file)
        errno = EBADMSG;
    return NULL;
}

void kernel_types_free(kernel_types *all)
{
    if (!all)
        return;
    g_bytes_unref(all->file);
    g_free(all->offsets);
    g_array_unref(all->roots);
    g_free(all);
}

/* What follows three underscores only tells our variants of one type apart. */
static GHashTable *list_names(const struct btf *own)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
        const struct btf_type *type = btf__type_by_id(own, id);
        const char *name = btf__name_by_offset(own, type->name_off);
        const char *variant = strstr(name, "___");

        if (is_root(type))
            g_hash_table_add(names,
                             g_strndup(name, variant ? (size_t)(variant - name) : strlen(name)));
    }
    return names;
}

struct selection {
    const kernel_types *all;
    GArray *old_ids; /* in the order of their new ones, from 1 */
    GHashTable *new_ids;
    GString *names;
};

static uint32_t select_type(struct selection *chosen, uint32_t id)
{
    if (id && !g_hash_table_contains(chosen->new_ids, GUINT_TO_POINTER(id))) {
        g_array_append_val(chosen->old_ids, id);
        g_hash_table_insert(chosen->new_ids, GUINT_TO_POINTER(id),
                            GUINT_TO_POINTER(chosen->old_ids->len));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(chosen->new_ids, GUINT_TO_POINTER(id)));
}

static void select_name(struct selection *chosen, uint32_t *offset)
{
    const char *name = chosen->all->names + *offset;

    *offset = *name ? (uint32_t)chosen->names->len : 0;
    if (*name)
        g_string_append_len(chosen->names, name, (gssize)strlen(name) + 1);
}

/* Gives a type's copy the new numbers of its names and its parts. */
static void select_parts(struct selection *chosen, struct btf_type *copy)
{
    select_name(chosen, &copy->name_off);
    if (btf_is_composite(copy)) {
        for (int i = 0; i < (int)btf_vlen(copy); i++) {
            select_name(chosen, &btf_members(copy)[i].name_off);
            btf_members(copy)[i].type = select_type(chosen, btf_members(copy)[i].type);
        }
    } else if (btf_is_any_enum(copy)) {
        /* Each value starts with its name, and takes three words if it has 64 bits. */
        for (size_t i = 0; i < btf_vlen(copy); i++)
            select_name(chosen, (uint32_t *)(copy + 1) + i * (btf_is_enum(copy) ? 2 : 3));
    } else if (btf_is_array(copy)) {
        btf_array(copy)->type = select_type(chosen, btf_array(copy)->type);
        btf_array(copy)->index_type = select_type(chosen, btf_array(copy)->index_type);
    } else if (btf_is_typedef(copy) || btf_is_mod(copy)) {
        bool is_function = copy->type && btf_is_func_proto(type_at(chosen->all, copy->type));

        copy->type = is_function ? 0 : select_type(chosen, copy->type);
    } else if (btf_is_ptr(copy)) {
        copy->type = 0;
    }
}

GBytes *kernel_types_reduce(const kernel_types *all, const struct btf *own)
{
    g_autoptr(GHashTable) wanted = list_names(own);
    g_autoptr(GArray) old_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) new_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) names = g_string_new_len("", 1);
    struct selection chosen = {all, old_ids, new_ids, names};
    GByteArray *few = g_byte_array_new();

    for (guint i = 0; i < all->roots->len; i++) {
        uint32_t id = g_array_index(all->roots, uint32_t, i);

        if (g_hash_table_contains(wanted, all->names + type_at(all, id)->name_off))
            select_type(&chosen, id);
    }
    for (guint i = 0; i < old_ids->len; i++) {
        const struct btf_type *type = type_at(all, g_array_index(old_ids, uint32_t, i));
        guint at = few->len;

        g_byte_array_append(few, (const guint8 *)type, (guint)record_size(type));
        select_parts(&chosen, (struct btf_type *)(few->data + at));
    }
    struct btf_header header = {BTF_MAGIC,
                                BTF_VERSION,
                                .hdr_len = sizeof header,
                                .type_len = few->len,
                                .str_off = few->len,
                                .str_len = (uint32_t)names->len};
    g_byte_array_prepend(few, (const guint8 *)&header, sizeof header);
    return g_byte_array_free_to_bytes(
        g_byte_array_append(few, (const guint8 *)names->str, header.str_len));
}

/*
 * libbpf reads the kernel's BTF for any tracing program that has no descriptor of a program to
 * attach to, and has no call that takes an id. So the id travels in the place of that descriptor.
 */
static int pass_target(struct bpf_program *program, struct bpf_prog_load_opts *options, long unused)
{
    options->attach_btf_id = options->attach_prog_fd;
    options->attach_prog_fd = 0;
    return 0;
}

static bool is_iterator(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
}

static int attach(const struct bpf_program *program, long unused, struct bpf_link **link)
{
    *link = is_iterator(program) ? bpf_program__attach_iter(program, NULL)
                                 : bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

static void *register_handlers(void *unused)
{
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = pass_target,
                .prog_attach_fn = attach);

    libbpf_register_prog_handler("tp_btf+", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, &handler);
    libbpf_register_prog_handler("iter+", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, &handler);
    return NULL;
}

void kernel_types_handle_tracing(void)
{
    static GOnce once = G_ONCE_INIT;

    g_once(&once, register_handlers, NULL);
}

/* 0, with errno set, if there is none. */
static int find_type(const kernel_types *all, const char *name, unsigned kind)
{
    for (guint id = 1; id < all->count; id++) {
        const struct btf_type *type = type_at(all, id);

        if (btf_kind(type) == kind && strcmp(all->names + type->name_off, name) == 0)
            return (int)id;
    }
    errno = ESRCH;
    return 0;
}

bool kernel_types_set_targets(const kernel_types *all, struct bpf_object *object)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, object) {
        if (!bpf_program__autoload(program) || bpf_program__type(program) != BPF_PROG_TYPE_TRACING)
            continue;
        g_autofree char *name =
            g_strconcat(is_iterator(program) ? "bpf_iter_" : "btf_trace_",
                        strchr(bpf_program__section_name(program), '/') + 1, NULL);
        int id = find_type(all, name, is_iterator(program) ? BTF_KIND_FUNC : BTF_KIND_TYPEDEF);

        if (!id || bpf_program__set_attach_target(program, id, NULL) != 0)
            return false;
    }
    return true;
}
