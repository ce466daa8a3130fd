/* What a remote sandbox sends back: nothing is written outside the folder, not even through a link
 * that leads out of it, and the folder grows no further than its limits.
 *
 * Each part of the input is one record: its kind, and then its payload. */
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "fuzz.h"
#include "sandbox-glue/link/folder_sync.h"

enum { ROOM_BYTES = 40, ROOM_ENTRIES = 6, FIXTURES = 4 };

static int64_t bytes_found, entries_found, entries_outside;

static int count(const char *path, const struct stat *status, UNUSED int kind,
                 UNUSED struct FTW *walk)
{
    bytes_found += S_ISDIR(status->st_mode) ? 0 : status->st_size;
    entries_outside += !strstr(path, "/copy/");
    entries_found++;
    return 0;
}

static void encode(struct bytes input, struct buf *out)
{
    while (input.len) {
        struct bytes part = take_part(&input);
        uint16_t kind = (uint16_t)take_options(&part);
        struct sync_header header = {kind, 07777, .length = (uint32_t)part.len};
        buf_add(out, bytes_at(&header, sizeof header));
        buf_add(out, part);
    }
}

void fuzz(struct bytes input)
{
    char top[] = "/tmp/hermes-egress-fuzz-XXXXXX";
    AUTO_BUF stream = {0};
    AUTO_FD outer = open(must(mkdtemp(top)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(mkdirat(outer, "copy", 0700) == 0 && mkdirat(outer, "outside", 0700) == 0 &&
            symlinkat("../outside", outer, "copy/out") == 0);
    AUTO_FD copy = openat(outer, "copy", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    encode(input, &stream);
    buf_add_byte(&stream, 0);
    const struct sync_root roots[] = {{"w", copy}, {0}};
    struct sync_receiver receiver = {must(fmemopen(stream.data, buf_len(&stream), "r")), roots,
                                     .rooms = {{ROOM_BYTES, ROOM_ENTRIES}}};
    while (sync_receive(&receiver))
        ;
    fclose(receiver.in);

    bytes_found = entries_found = entries_outside = 0;
    nftw(top, count, 8, FTW_PHYS);
    require(entries_outside == FIXTURES - 1);
    require(bytes_found <= ROOM_BYTES + (int64_t)strlen("../outside") &&
            entries_found <= FIXTURES + ROOM_ENTRIES);
    require(folder_remove(top));
}
