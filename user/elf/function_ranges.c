#include "elf/function_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define MAX_PADDING 64
/* Of unwind data, and of the ranges made from it. */
#define MAX_TABLE_SIZE (128 << 20)
#define MAX_RANGES (1 << 22)

struct range {
    uint64_t start;
    uint64_t end;
};

struct function_ranges {
    GArray *ranges; /* sorted */
};

struct bytes {
    const uint8_t *at;
    const uint8_t *end;
};

/* Reads a value in one of the fixed-size encodings, which are all that toolchains use for these. */
static bool read_encoded(struct bytes *from, uint8_t encoding, uint64_t *value)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];

    if (size == 0 || (size_t)(from->end - from->at) < size)
        return false;
    *value = 0;
    memcpy(value, from->at, size);
    from->at += size;
    if ((encoding & DW_EH_PE_signed) && size < 8 && *value >> (8 * size - 1))
        *value |= UINT64_MAX << 8 * size;
    return true;
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    uint64_t skipped;

    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    struct bytes data = {cie->augmentation_data,
                         cie->augmentation_data + cie->augmentation_data_size};
    for (const char *letter = cie->augmentation + 1; *letter && data.at < data.end; letter++) {
        if (*letter == 'R')
            return *data.at;
        if (*letter == 'L')
            data.at++;
        else if (*letter == 'P' && !read_encoded(&data, *data.at++, &skipped))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

static void add_entries(GArray *ranges, const elf_file *file, Elf_Data *data, uint64_t data_vaddr,
                        bool is_eh_frame)
{
    const unsigned char *ident = elf_file_header(file)->e_ident;
    Dwarf_CFI_Entry entry, cie;
    Dwarf_Off next = 0;
    Dwarf_Off after_cie;

    if (!data || !data->d_buf)
        return;
    for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, is_eh_frame, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry) || entry.fde.CIE_pointer >= data->d_size ||
            dwarf_next_cfi(ident, data, is_eh_frame, entry.fde.CIE_pointer, &after_cie, &cie) !=
                0 ||
            !dwarf_cfi_cie_p(&cie))
            continue;
        uint8_t encoding = address_encoding(&cie.cie);
        struct bytes fde = {entry.fde.start, entry.fde.end};
        struct range range;
        if (!read_encoded(&fde, encoding, &range.start) ||
            !read_encoded(&fde, encoding, &range.end))
            continue;
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            range.start += data_vaddr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        range.end += range.start;
        if (range.start && range.end > range.start && ranges->len < MAX_RANGES)
            g_array_append_val(ranges, range);
    }
}

static void add_section(GArray *ranges, const elf_file *file, Elf *elf, bool is_eh_frame)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section = elf_find_section(elf, is_eh_frame ? ".eh_frame" : ".debug_frame", &header);

    if (!section || header.sh_size > MAX_TABLE_SIZE)
        return;
    if ((header.sh_flags & SHF_COMPRESSED) &&
        (!gelf_getchdr(section, &packed) || packed.ch_size > MAX_TABLE_SIZE ||
         elf_compress(section, 0, 0) < 0))
        return;
    add_entries(ranges, file, elf_getdata(section, NULL), header.sh_addr, is_eh_frame);
}

/* With no section headers, .eh_frame is found through its index, and runs to a terminator. */
static void add_segment(GArray *ranges, const elf_file *file, Elf *elf)
{
    const Elf64_Phdr *index = elf_file_segment(file, PT_GNU_EH_FRAME);
    uint8_t head[12];
    struct bytes pointer = {head + 4, head + sizeof head};
    uint64_t vaddr, file_offset;

    if (!index || !elf || !elf_file_read(file, index->p_vaddr, head, sizeof head) ||
        !read_encoded(&pointer, head[1], &vaddr))
        return;
    if ((head[1] & 0x70) == DW_EH_PE_pcrel)
        vaddr += index->p_vaddr + 4;
    uint64_t size = elf_file_bytes_from(file, vaddr, &file_offset);
    if (size == 0)
        return;
    size = MIN(size, MAX_TABLE_SIZE);
    add_entries(ranges, file, elf_getdata_rawchunk(elf, (int64_t)file_offset, size, ELF_T_BYTE),
                vaddr, true);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

function_ranges *function_ranges_new(const elf_file *file)
{
    function_ranges *result = g_new(function_ranges, 1);
    g_autoptr(Elf) elf = elf_file_begin(file);

    result->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    add_section(result->ranges, file, elf, true);
    if (result->ranges->len == 0)
        add_segment(result->ranges, file, elf);
    add_section(result->ranges, file, elf, false);
    g_array_sort(result->ranges, compare_ranges);
    return result;
}

void function_ranges_free(function_ranges *ranges)
{
    if (ranges)
        g_array_unref(ranges->ranges);
    g_free(ranges);
}

size_t function_ranges_count(const function_ranges *ranges)
{
    return ranges->ranges->len;
}

uint64_t function_ranges_missing(const function_ranges *ranges, uint64_t vaddr, uint64_t size)
{
    uint64_t end = vaddr + size;
    uint64_t missing = 0;

    for (guint i = 0; vaddr < end; i++) {
        struct range next = i < ranges->ranges->len ? g_array_index(ranges->ranges, struct range, i)
                                                    : (struct range){end, end};
        uint64_t gap = CLAMP(next.start, vaddr, end) - vaddr;
        missing += gap >= MAX_PADDING ? gap : 0;
        vaddr = MAX(vaddr, next.end);
    }
    return missing;
}

bool function_ranges_find(const function_ranges *ranges, uint64_t vaddr, uint64_t *start)
{
    guint low = 0;

    for (guint high = ranges->ranges->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(ranges->ranges, struct range, middle).start <= vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    struct range before =
        low ? g_array_index(ranges->ranges, struct range, low - 1) : (struct range){0, 0};
    *start = vaddr < before.end ? before.start : before.end;
    return vaddr < before.end;
}
