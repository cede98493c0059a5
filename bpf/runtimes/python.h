/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Appends a thread's Python frames to a sample. A code object is copied here, while a frame keeps
 * it alive, and is afterwards referred to by a hash of that copy.
 */
#pragma once

#include "ring.h"
#include "runtimes/python_walk.h"

#define KNOWN_CODE_BITS 15
#define HASHED_BYTES 2048
#define PYTHON_FRAMES_IN_A_RUN 10 /* see STEPS_IN_A_RUN */

/* Times are in units of about a ms, and wrap. */
#define CODE_TIME(ns) ((__u32)((ns) >> 20))
/* For this long a fingerprint is taken to stand for the same code. */
#define SERIAL_TRUST 1000
/*
 * A fingerprint with no serial number is trusted for NAME_TRUST, and only after it has stood for
 * the same code for PROBATION. Code that lives so long is unlikely to be replaced at once.
 */
#define PROBATION 1000
#define NAME_TRUST 50

/* Whether user space has put anything into `pythons`. Until then that is not looked at. */
__u32 has_pythons SEC(".data.has_pythons") = 0;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PYTHONS);
    __type(key, struct python_key);
    __type(value, struct python_interpreter);
} pythons SEC(".maps");

/* All CPUs share these with no lock. One that is half written fits no fingerprint. */
struct known_code {
    __u64 check; /* the fingerprint ^ the id */
    __u64 id;
    __u32 trusted_until, same_since, sent_at;
    __u32 copied_in; /* see `this_sample` */
};

/* One value, so that a sample looks it up once. */
struct code_table {
    struct known_code entry[1 << KNOWN_CODE_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct code_table);
} known_codes SEC(".maps");

struct python_scratch {
    struct python_walk walk;
    __u64 process;   /* see python_process() */
    __u64 last_word; /* of the body, that the section may take */
    __u32 now;       /* as a CODE_TIME */
    /*
     * A random number. No code on the stack can be freed during a sample, so one copy serves all
     * the frames of a recursion. A copy for each could take longer than a tick.
     */
    __u32 this_sample;
    /* These would be local, but Linux 6.1 allows a whole chain of calls 512 bytes of stack. */
    __u64 hash;
    struct python_key key;
    struct known_code learnt;
    struct python_code_buffer code;
};

/* One for each level of `scratches`. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct python_scratch);
} python_scratches SEC(".maps");

static __always_inline int read_python(void *unused, void *to, __u32 size, __u64 address)
{
    return bpf_probe_read_user(to, size, (void *)UNTAGGED(address)) == 0;
}

static long hash_code_words(__u32 index, struct python_scratch **context)
{
    struct python_scratch *own = *context;
    const __u64 *word =
        (const __u64 *)&own->code.head.first_line + python_at_most(index, HASHED_BYTES / 32) * 4;

    own->hash = python_mix(python_mix(python_mix(python_mix(own->hash, word[0]), word[1]), word[2]),
                           word[3]);
    return 0;
}

/* Leaves the frame's code in the buffer, and sets its id; 0 if it is no code object. */
VERIFIED_ALONE int copy_python_code(struct python_scratch *own, __u64 fingerprint)
{
    if (!own)
        return 0;
    struct python_code_record *head = &own->code.head;
    enum python_copy result = python_copy_code(&own->walk, &own->code, read_python, NULL);

    head->id = head->unread = 0;
    if (result == PYTHON_PAGED_OUT) {
        head->id = python_id_from(fingerprint);
        head->unread = own->walk.last.code;
        head->name_size = head->file_size = head->lines_size = 0;
    } else if (result == PYTHON_COPIED) {
        __u64 size =
            python_at_most(python_record_size(head) - sizeof *head, sizeof own->code.bytes - 32);

        __builtin_memset(own->code.bytes + size, 0, 32);
        own->hash = 0;
        bpf_loop((__u32)(16 + python_at_most(size, HASHED_BYTES) + 31) / 32, hash_code_words, &own,
                 0);
        head->id = python_id_from(own->hash);
    }
    return 0;
}

/* Copies the frame's code, and sends it unless user space has it. Its id is left in the buffer. */
VERIFIED_ALONE int learn_python_code(struct scratch *scratch, struct python_scratch *own,
                                     struct known_code *known, __u64 fingerprint)
{
    if (!scratch || !own || !known)
        return 0;
    struct python_code_record *head = &own->code.head;
    __u32 now = own->now;

    copy_python_code(own, fingerprint);
    struct known_code *learnt = &own->learnt;
    *learnt = *known;
    if (learnt->id != head->id || learnt->check != (fingerprint ^ head->id))
        *learnt = (struct known_code){fingerprint ^ head->id, head->id, now, now,
                                      now - CODE_TIME(PYTHON_CODE_LIFE)};
    if (head->id && (__s32)(now - learnt->sent_at) >= (__s32)CODE_TIME(PYTHON_CODE_LIFE / 2)) {
        head->header = scratch->sample.header;
        head->header.kind = RECORD_PYTHON_CODE;
        head->pid = scratch->sample.pid;
        head->tid = scratch->sample.tid;
        head->exec_id = scratch->sample.stamp.exec_id;
        learnt->sent_at = now;
        if (ring_is_crowded() ||
            send(head, python_at_most((python_record_size(head) + 7) & ~7ULL, sizeof own->code),
                 head->unread ? WANTED_NOW : CAN_WAIT))
            head->id = 0;
    }
    if (!head->id)
        return 0;
    learnt->trusted_until = now + (head->unread                                    ? 0
                                   : own->walk.python.layout.version               ? SERIAL_TRUST
                                   : (__s32)(now - learnt->same_since) > PROBATION ? NAME_TRUST
                                                                                   : 0);
    learnt->copied_in = own->this_sample;
    *known = *learnt;
    return 0;
}

static __always_inline struct known_code *entry_of_code(struct code_table *known, __u64 fingerprint)
{
    return &known->entry[fingerprint >> (64 - KNOWN_CODE_BITS)];
}

/* Sets the id of the frame's code, if its fingerprint can be taken to stand for one. */
static __always_inline bool recall_python_code(struct python_scratch *own, struct code_table *known,
                                               __u64 fingerprint, __u64 *id)
{
    const struct known_code *entry = entry_of_code(known, fingerprint);

    *id = *(volatile __u64 *)&entry->id;
    return entry->check == (fingerprint ^ *id) &&
           (entry->trusted_until - own->now - 1 < SERIAL_TRUST ||
            entry->copied_in == own->this_sample);
}

static __always_inline void take_frames(struct scratch *scratch, struct python_scratch *own,
                                        struct code_table *known,
                                        const struct python_layout *layout)
{
    struct python_walk *walk = &own->walk;
    __u64 *word = body_end(scratch);
    __u64 count = 0, id;

    while (count < PYTHON_FRAMES_IN_A_RUN && python_has_frame_in_block(walk)) {
        struct python_frame frame = python_next_frame(walk, layout, read_python, NULL);

        if (!frame.code || frame.instruction > PYTHON_NO_INSTRUCTION ||
            python_ends_call(walk, layout, &frame))
            break;
        __u64 fingerprint = python_fingerprint(layout, frame.code, read_python, NULL);
        if (!fingerprint || !recall_python_code(own, known, fingerprint ^ own->process, &id))
            break;
        *word++ = PYTHON_FRAME_WORD(id, frame.instruction);
        walk->frame = frame.previous;
        count++;
        barrier_var(count);
    }
    scratch->used += count;
}

/* Appends frames for as long as they are in the block, of known code, and called from Python. */
VERIFIED_ALONE int take_usual_python_frames(struct scratch *scratch, struct python_scratch *own,
                                            struct code_table *known)
{
    if (!scratch || !own || !known || scratch->used + PYTHON_FRAMES_IN_A_RUN > own->last_word)
        return 0;
    const struct python_layout *layout = &own->walk.python.layout;

    /* The compiler is told all that it can know, so that the run has few branches. */
    if (layout->minor == 11)
        take_frames(scratch, own, known, &(const struct python_layout)PYTHON_3_11_LAYOUT);
    else if (layout->version && layout->owner && !layout->tlbc)
        take_frames(scratch, own, known,
                    &(const struct python_layout){
                        12, .previous = layout->previous, .code = layout->code,
                        .instruction = layout->instruction, .owner = layout->owner,
                        .version = layout->version, .code_size = layout->code_size});
    return 0;
}

static __always_inline __u64 python_code_id(struct scratch *scratch, struct python_scratch *own,
                                            struct code_table *known)
{
    __u64 fingerprint =
        python_fingerprint(&own->walk.python.layout, own->walk.last.code, read_python, NULL);
    __u64 id;

    if (!fingerprint)
        return 0;
    fingerprint ^= own->process;
    if (recall_python_code(own, known, fingerprint, &id))
        return id;
    learn_python_code(scratch, own, entry_of_code(known, fingerprint), fingerprint);
    return own->code.head.id;
}

/*
 * Appends the next frame and some beyond it; 1 when there is no more to append. The walk's frame is
 * then 0 unless some are missing.
 */
static __always_inline int append_python_run(struct scratch *scratch, struct python_scratch *own,
                                             struct code_table *known)
{
    if (scratch->used >= own->last_word)
        return 1;
    struct python_walk *walk = &own->walk;

    if (!python_step(walk, read_python, NULL)) {
        walk->frame = 1;
        return 1;
    }
    if (walk->last.code) {
        __u64 id = python_code_id(scratch, own, known);

        *body_end(scratch) = PYTHON_FRAME_WORD(id, walk->last.instruction);
        scratch->used++;
    }
    if (walk->last.entered_at) {
        *body_end(scratch) = PYTHON_ENTRY_WORD(walk->last.entered_at);
        scratch->used++;
    }
    if (python_has_frame_in_block(walk))
        take_usual_python_frames(scratch, own, known);
    return !walk->frame;
}

struct python_turn {
    struct scratch *scratch;
    struct python_scratch *own;
    struct code_table *known;
};

static long python_run_callback(__u32 index, struct python_turn *turn)
{
    return stop_if(append_python_run(turn->scratch, turn->own, turn->known));
}

VERIFIED_ALONE int append_python_frames(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    struct mm_struct *memory = bpf_get_current_task_btf()->mm;
    __u32 level = scratch->level;
    struct python_scratch *own = bpf_map_lookup_elem(&python_scratches, &level);
    struct code_table *known = this_cpu(&known_codes);

    if (!own || !known)
        return 0;
    own->key = (struct python_key){memory->start_code, memory->end_code, memory->start_stack};
    const struct python_interpreter *python = bpf_map_lookup_elem(&pythons, &own->key);
    if (!python)
        return 0;
    own->walk.python = *python;
    own->now = CODE_TIME(scratch->sample.header.time);
    own->this_sample = bpf_get_prandom_u32();
    own->process = python_process(scratch->sample.pid, scratch->sample.stamp.exec_id);
    open_section(scratch, SECTION_PYTHON, 0);
    own->last_word = scratch->used + (ring_is_crowded() ? 1 : MAX_PYTHON_WORDS - 1);
    if (!python_begin(&own->walk, scratch->sample.thread_pointer, read_python, NULL))
        own->walk.frame = 1;
    else if (own->walk.frame)
        bpf_loop(MAX_PYTHON_WORDS, python_run_callback, &(struct python_turn){scratch, own, known},
                 0);
    close_section(scratch);
    /* The only futexes within _PyRuntime are those of the GIL. */
    ((struct section *)body_at(scratch, scratch->section))->argument =
        (own->walk.frame ? PYTHON_IS_CUT : 0) |
        (futex_of(&scratch->saved) - python->runtime < python->runtime_size ? PYTHON_AWAITS_GIL
                                                                            : 0);
    return 0;
}

static __always_inline void append_python(struct scratch *scratch)
{
    if (has_pythons)
        append_python_frames(scratch);
}
