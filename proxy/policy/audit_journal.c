#include "proxy/policy/audit_journal.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/platform.h"

enum { MOST_ENTRIES = 16384, ENTRY_SIZE = 512, LONGEST_METHOD = 16, LONGEST_NAME = 64 };

struct entry {
    uint32_t length, next_free;
    char packed[ENTRY_SIZE - 2 * sizeof(uint32_t)];
};

/* A length is set only after its bytes. Pages that are never touched take no memory. */
struct journal_file {
    uint32_t unsent_length, entries_used;
    char unsent[AUDIT_BATCH];
    struct entry entries[MOST_ENTRIES];
};

void audit_journal_open(struct audit_journal *journal, int fd)
{
    journal->file = mmap(NULL, sizeof *journal->file, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (journal->file == MAP_FAILED)
        log_fatal("cannot map the audit journal");
}

void audit_journal_close(struct audit_journal *journal)
{
    buf_free(&journal->packed);
}

static uint32_t take_entry(struct audit_journal *journal)
{
    struct journal_file *file = journal->file;
    uint32_t entry = journal->first_free;
    if (entry)
        journal->first_free = file->entries[entry - 1].next_free;
    return entry ? entry : file->entries_used < MOST_ENTRIES ? ++file->entries_used : 0;
}

static void pack_briefly(struct audit_record record, struct buf *out)
{
    record.method = bytes_first(record.method, LONGEST_METHOD);
    record.credential = bytes_first(record.credential, LONGEST_NAME);
    record.model = NO_BYTES;
    struct bytes *texts[] = {&record.path, &record.credential, &record.host};
    buf_clear(out);
    audit_pack(&record, out);
    size_t room = sizeof(struct entry){0}.packed;
    for (size_t i = 0; i < COUNT(texts) && buf_len(out) > room; i++) {
        *texts[i] = bytes_first(*texts[i], LONGEST_NAME);
        buf_clear(out);
        audit_pack(&record, out);
    }
}

void audit_journal_put(struct audit_journal *journal, uint32_t *entry,
                       const struct audit_record *record)
{
    if (!journal->file || !(*entry || (*entry = take_entry(journal))))
        return;
    struct entry *place = &journal->file->entries[*entry - 1];
    pack_briefly(*record, &journal->packed);
    place->length = 0;
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(place->packed, buf_view(&journal->packed).ptr, buf_len(&journal->packed));
    atomic_signal_fence(memory_order_seq_cst);
    place->length = (uint32_t)buf_len(&journal->packed);
}

void audit_journal_remove(struct audit_journal *journal, uint32_t entry)
{
    if (!entry)
        return;
    journal->file->entries[entry - 1].length = 0;
    journal->file->entries[entry - 1].next_free = journal->first_free;
    journal->first_free = entry;
}

void audit_journal_set_unsent(struct audit_journal *journal, struct bytes batch)
{
    struct journal_file *file = journal->file;
    if (!file || batch.len > AUDIT_BATCH)
        return;
    if (batch.len > file->unsent_length)
        memcpy(file->unsent + file->unsent_length, batch.ptr + file->unsent_length,
               batch.len - file->unsent_length);
    atomic_signal_fence(memory_order_seq_cst);
    file->unsent_length = (uint32_t)batch.len;
}

int audit_journal_create(void)
{
    AUTO_FD fd = platform_memory_file();
    return fd >= 0 && ftruncate(fd, sizeof(struct journal_file)) == 0 ? take_fd(&fd) : -1;
}

static void read_part(int fd, size_t offset, size_t size, struct buf *out)
{
    ssize_t count = pread(fd, buf_reserve(out, size + 1), size, (off_t)offset);
    buf_commit(out, count > 0 ? (size_t)count : 0);
}

/* It is read, not mapped, so nothing that the worker does can change it under us. */
void audit_journal_read(int fd, struct buf *unsent, struct buf *open)
{
    AUTO_BUF entries = {0};
    uint32_t counts[2];
    if (pread(fd, counts, sizeof counts, 0) != sizeof counts)
        return;
    read_part(fd, offsetof(struct journal_file, unsent), size_min(counts[0], AUDIT_BATCH), unsent);
    read_part(fd, offsetof(struct journal_file, entries),
              size_min(counts[1], MOST_ENTRIES) * ENTRY_SIZE, &entries);

    struct entry entry;
    for (struct bytes rest = buf_view(&entries), one; bytes_read(&rest, ENTRY_SIZE, &one);) {
        memcpy(&entry, one.ptr, sizeof entry);
        buf_add(open, bytes_at(entry.packed, size_min(entry.length, sizeof entry.packed)));
    }
}
