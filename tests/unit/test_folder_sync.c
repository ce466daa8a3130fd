#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "sandbox-glue/link/folder_sync.h"
#include "tests/unit/unit.h"

static void make_file(int folder, const char *path, struct bytes text, off_t size)
{
    AUTO_FD fd = openat(folder, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd_write(fd, text) && ftruncate(fd, size) == 0);
}

static void *send_all(void *owner)
{
    struct sync_sender *sender = owner;
    bool is_sent = sync_send(sender, SYNC_ROUND);
    return fclose(sender->out) == 0 && is_sent ? sender : NULL;
}

/* The large file holds the sender up between its scan and the folder. */
static void a_link_put_in_after_the_scan_is_not_followed(UNUSED void **state)
{
    char top[] = "/tmp/hermes-egress-unit-XXXXXX";
    AUTO_FD outer = open(must(mkdtemp(top)), O_RDONLY | O_CLOEXEC);
    for (strv path = STRV("copy", "copy/z", "outside"); *path; path++)
        assert_int_equal(mkdirat(outer, *path, 0700), 0);
    make_file(outer, "copy/large", NO_BYTES, 4 * MIB);
    make_file(outer, "copy/z/note", BYTES("public"), 6);
    make_file(outer, "outside/note", BYTES("secret"), 6);

    int ends[2];
    pthread_t thread;
    AUTO_BUF stream = {0};
    AUTO_FD copy = openat(outer, "copy", O_RDONLY | O_CLOEXEC);
    assert_int_equal(pipe(ends), 0);
    AUTO_FD in = ends[0];
    struct sync_sender sender = {fdopen(ends[1], "w"),
                                 .roots = (struct sync_root[]){{"w", copy}, {0}}};
    assert_int_equal(pthread_create(&thread, NULL, send_all, &sender), 0);
    assert_int_equal(read(in, &(char){0}, 1), 1);

    assert_int_equal(renameat(copy, "z", outer, "moved"), 0);
    assert_int_equal(symlinkat("../outside", copy, "z"), 0);
    assert_true(fd_read(in, 8 * MIB, &stream));
    pthread_join(thread, NULL);

    assert_true(bytes_has(buf_view(&stream), "w/z/note"));
    assert_false(bytes_has(buf_view(&stream), "secret"));
    sync_sender_free(&sender);
    assert_true(folder_remove(top));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_put_in_after_the_scan_is_not_followed),
    };
    core_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
