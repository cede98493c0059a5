#include "process/files.h"

#include "base/clock.h"
#include "base/fd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Unused files stay open up to this many: the next short-lived process will want them again. */
#define KEPT_FILES 256

struct files {
    GHashTable *code;       /* by device and inode, which cannot be reused while we hold the file */
    GHashTable *registries; /* likewise */
    elf_file *vdso;
};

files *files_new(void)
{
    files *cache = g_new0(files, 1);

    cache->code =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)elf_file_unref);
    cache->registries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)registry_unref);
    return cache;
}

void files_free(files *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->code);
    g_hash_table_unref(cache->registries);
    elf_file_unref(cache->vdso);
    g_free(cache);
}

static char *identity(uint64_t device, uint64_t inode)
{
    return g_strdup_printf("%" PRIx64 ":%" PRIx64, device, inode);
}

/* Every 64-bit process on this kernel has the same vDSO as we do. */
static elf_file *copy_vdso(void)
{
    g_autoptr(GArray) maps = procfs_maps((uint32_t)getpid());

    for (guint i = 0; maps && i < maps->len; i++) {
        const struct map_entry *entry = &g_array_index(maps, struct map_entry, i);
        if (strcmp(entry->path, VDSO_PATH) != 0)
            continue;
        g_auto(owned_fd) fd = memfd_create("vdso", MFD_CLOEXEC);
        if (fd >= 0 && fd_write_all(fd, (const void *)entry->start, entry->end - entry->start))
            return elf_file_new(g_steal_fd(&fd), VDSO_PATH, NULL);
    }
    return NULL;
}

/* The mapping may have been split since, or replaced: look for what is left of it. */
static int open_through_maps(uint32_t tid, const struct map_entry *wanted)
{
    g_autoptr(GArray) maps = procfs_maps(tid);

    for (guint i = 0; maps && i < maps->len; i++) {
        const struct map_entry *entry = &g_array_index(maps, struct map_entry, i);
        if (entry->inode == wanted->inode && entry->device == wanted->device)
            return procfs_open_mapped(tid, entry->start, entry->end);
    }
    return -1;
}

static int open_through_process(uint32_t tid, const struct map_entry *entry)
{
    g_auto(owned_fd) fd = procfs_open_mapped(tid, entry->start, entry->end);
    struct stat status;

    /* The device is no help: stat and maps disagree about it on overlayfs and btrfs. */
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == entry->inode)
        return g_steal_fd(&fd);
    return open_through_maps(tid, entry);
}

/* Once the mapping is gone the path is only a hint, taken if it leads to the same file. */
static int open_through_path(uint32_t tid, const struct map_entry *entry)
{
    g_autofree char *inside = g_strdup_printf("/proc/%u/root%s", tid, entry->path);
    g_auto(owned_fd) fd = open(tid ? inside : entry->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0 || status.st_ino != entry->inode ||
        status.st_dev != entry->device)
        return -1;
    return fd_reopen_regular(g_steal_fd(&fd));
}

/* The same inode may hold another build by now, copied over the first or made after deleting it. */
static bool was_written_since(int fd, int64_t time)
{
    struct stat status;

    return fstat(fd, &status) != 0 ||
           (status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec > time &&
            status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec > time &&
            status.st_mtim.tv_sec <= clock_now(CLOCK_REALTIME) / SECOND);
}

elf_file *files_open_code(files *cache, uint32_t tid, const struct map_entry *entry,
                          int64_t mapped_at, bool *opened)
{
    *opened = true;
    if (strcmp(entry->path, VDSO_PATH) == 0 && entry->start > UINT32_MAX) {
        if (!cache->vdso)
            cache->vdso = copy_vdso();
        return elf_file_ref(cache->vdso);
    }
    if (entry->inode == 0)
        return NULL;

    g_autofree char *key = identity(entry->device, entry->inode);
    elf_file *file = g_hash_table_lookup(cache->code, key);
    if (file && !elf_file_was_rewritten(file))
        return elf_file_ref(file);

    g_auto(owned_fd) fd = tid ? open_through_process(tid, entry) : -1;
    if (fd < 0)
        fd = open_through_path(tid, entry);
    *opened = fd >= 0;
    file = *opened ? elf_file_new(g_steal_fd(&fd), entry->path, NULL) : NULL;
    if (!file)
        return NULL;
    g_hash_table_replace(cache->code, g_steal_pointer(&key), file);
    *opened = !was_written_since(elf_file_fd(file), mapped_at);
    return *opened ? elf_file_ref(file) : NULL;
}

registry *files_open_registry(files *cache, uint32_t tid, uint64_t start, uint64_t size)
{
    g_auto(owned_fd) fd = procfs_open_mapped(tid, start, start + size);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    g_autofree char *key = identity(status.st_dev, status.st_ino);
    registry *names = g_hash_table_lookup(cache->registries, key);
    if (!names && (names = registry_new(g_steal_fd(&fd))))
        g_hash_table_insert(cache->registries, g_steal_pointer(&key), names);
    return registry_ref(names);
}

static gboolean is_unused_code(void *key, void *file, void *is_crowded)
{
    struct stat status;

    /* Holding a deleted file would keep its disk space taken. */
    return !elf_file_is_shared(file) &&
           (is_crowded || fstat(elf_file_fd(file), &status) != 0 || status.st_nlink == 0);
}

static gboolean is_unused_registry(void *key, void *names, void *unused)
{
    return !registry_is_shared(names);
}

void files_prune(files *cache)
{
    g_hash_table_foreach_remove(cache->code, is_unused_code,
                                GINT_TO_POINTER(g_hash_table_size(cache->code) > KEPT_FILES));
    g_hash_table_foreach_remove(cache->registries, is_unused_registry, NULL);
}
