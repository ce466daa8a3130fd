/* A Unix socket gets its mode without a change to the umask, which all threads share. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "proxy/net/sockets.h"
#include "unit.h"

enum { OUR_MASK = 027 };

static mode_t mask_at_bind;

/* Takes the place of libc's, to see what another thread would see at that moment. */
int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    mask_at_bind = umask(0);
    umask(mask_at_bind);
    return (int)syscall(SYS_bind, fd, address.__sockaddr__, size);
}

static void a_socket_has_its_mode_and_the_umask_never_changes(UNUSED void **state)
{
    char folder[] = "/tmp/hermes-egress-unit-XXXXXX";
    AUTO_STRING *path = path_join(must(mkdtemp(folder)), "socket");
    umask(OUR_MASK);

    for (const mode_t *mode = (const mode_t[]){0600, 0666, 0}; *mode; mode++) {
        struct stat status;
        AUTO_FD fd = socket_listen_unix(path, SOCK_STREAM, *mode);
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 0777, *mode);
        assert_int_equal(mask_at_bind, OUR_MASK);
    }
    folder_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_socket_has_its_mode_and_the_umask_never_changes),
    };
    core_init();
    return cmocka_run_group_tests_name("sockets", tests, NULL, NULL);
}
